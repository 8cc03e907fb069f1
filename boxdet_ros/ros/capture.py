"""The `boxes/capture` service."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.io.outputs.record import record_json
from boxdet_ros.io.sources.streams import stamp_ns
from boxdet_ros.ros.worker import Job

_POLL_S = 0.005
# A stamp further from our clock than this comes from another clock, as in a bag without simulated time.
_OTHER_CLOCK_S = 15.0


def _taken_ns(job: Job) -> int:
    return min(map(stamp_ns, job.pair))


def _lag_s(job: Job) -> float | None:
    """How long before its arrival a pair was taken, if its stamps can say."""
    lag = (job.clock_ns - _taken_ns(job)) / 1e9
    return lag if abs(lag) < _OTHER_CLOCK_S else None


@dataclass(eq=False)
class _Call:
    clock_ns: int
    made: float
    result: Result | None = None
    answered: Future = field(default_factory=Future)

    def is_after(self, job: Job) -> bool:
        """Whether a pair was taken after the call. If its stamp cannot say, its arrival does."""
        comparable = _lag_s(job) is not None and job.clock_ns >= self.clock_ns
        return job.arrived > self.made and (_taken_ns(job) >= self.clock_ns or not comparable)


class Capture:
    """Answers each call with the record of the first usable frame taken after it, or else with the cause.

    No such frame can arrive before the camera's lag has passed, so the timeout counts from then.
    """

    def __init__(self, node: Node, timeout: float, cause: Callable[[], str]) -> None:
        self._node, self.timeout, self._cause = node, timeout, cause
        self._calls: list[_Call] = []
        self._lag = 0.0
        self._timer = node.create_timer(_POLL_S, self._settle, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._timer.cancel()
        node.create_service(Trigger, "boxes/capture", self._serve, callback_group=ReentrantCallbackGroup())

    def _open(self, job: Job) -> list[_Call]:
        return [
            call
            for call in tuple(self._calls)
            if call.is_after(job) and not (call.result and call.result.status == "ok")
        ]

    def notice(self, job: Job) -> None:
        """Call this with every pair."""
        self._lag = max(_lag_s(job) or 0.0, 0.0)

    def wants(self, job: Job) -> bool:
        """Whether a call is waiting for a pair such as this."""
        return bool(self._open(job))

    def offer(self, job: Job, result: Result) -> None:
        """Take a frame's result, from any thread."""
        for call in self._open(job):
            call.result = result

    def _settle(self) -> None:
        for call in tuple(self._calls):
            overdue = time.monotonic() - call.made > self.timeout + self._lag
            if (call.result and call.result.status == "ok") or overdue:
                self._calls.remove(call)
                call.answered.set_result(None)
        if not self._calls:
            self._timer.cancel()

    async def _serve(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        call = _Call(self._node.get_clock().now().nanoseconds, time.monotonic())
        self._calls.append(call)
        self._timer.reset()
        await call.answered
        cause = f"no fresh frame within {self.timeout:g} s, after the stamps' lag of {self._lag:.1f} s; {self._cause()}"
        result = call.result or Result.failed(Header(), FrameError("timeout", cause))
        response.success, response.message = result.status == "ok", record_json(result)
        return response
