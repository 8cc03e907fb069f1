"""The thread that runs the pipeline, always on the newest pair."""

import math
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cv_bridge import CvBridge

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.io.sources.framing import Framer, Lookup
from boxdet_ros.io.sources.images import image_array, is_packed
from boxdet_ros.io.sources.streams import Pair
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.ros.health import Health

_TF_POLL_S, _STOP_S = 0.002, 3.0
_BRIDGED = ("rgb8", "bgr8", "rgba8", "bgra8", "mono8", "mono16", "16UC1", "32FC1")


class Job(NamedTuple):
    """A pair, and what the node's clock and the steady clock read when it arrived."""

    pair: Pair
    clock_ns: int
    arrived: float


def internal_error(pair: Pair, error: Exception) -> Result:
    """Log a fault of ours that is being handled. One odd frame must not take the robot's eyes away."""
    traceback.print_exc()
    return Result.failed(pair.header, FrameError("internal_error", repr(error)))


class Worker(threading.Thread):
    """A pair that arrives while another is waiting replaces it. `done` is called on this thread."""

    def __init__(
        self, pipeline: Pipeline, lookup: Lookup, health: Health, done: Callable[[Job, Result, Frame | None], None]
    ) -> None:
        super().__init__(name="boxdet", daemon=True)
        self._pipeline, self._health, self._done, self._bridge = pipeline, health, done, CvBridge()
        self._framer = Framer(pipeline.settings, lookup, self._pixels)
        self._wake = threading.Condition()
        self._waiting: Job | None = None
        self._stopping, self._working, self._may_start = False, threading.Lock(), threading.Event()
        self._may_start.set()

    def submit(self, job: Job) -> bool:
        """Returns whether that displaced an older pair."""
        with self._wake:
            displaced, self._waiting = self._waiting is not None, job
            self._wake.notify()
        return displaced

    def configure(self, settings: Settings, skus: Sequence[Sku]) -> None:
        """Between two frames; every result that is published after this follows the new settings."""
        self._may_start.clear()
        try:
            if not self._working.acquire(timeout=_STOP_S + self._pipeline.settings.tf_timeout):
                raise BoxdetError("a frame is stuck in the pipeline; see /diagnostics")
            try:
                self._pipeline.configure(settings, skus)
                self._framer.settings = settings
            finally:
                self._working.release()
        finally:
            self._may_start.set()

    def stop(self) -> None:
        """Finish the current frame, unless it is stuck, and end."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self.join(_STOP_S)

    def _pixels(self, image: Any) -> Array:
        # cv_bridge misreads rows whose padding is not a whole number of pixels, and older ones lack some encodings.
        pixels: Array = (
            self._bridge.imgmsg_to_cv2(image, "passthrough")
            if image.encoding in _BRIDGED and is_packed(image)
            else image_array(image)
        )
        return pixels

    def run(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._stopping or self._waiting is not None)
                job, self._waiting = self._waiting, None
            if self._stopping or job is None:
                return
            self._may_start.wait()  # a busy worker would otherwise always win the lock
            with self._working:
                self._done(job, *self._process(job.pair))
            self._health.busy_since = None

    def _frame(self, pair: Pair) -> Frame | Result:
        """Waits for TF on the steady clock, since simulated time may stand still."""
        start = time.monotonic()
        while True:
            self._health.busy_since = now = time.monotonic()
            if (outcome := self._framer.attempt(pair, math.inf if self._stopping else now - start)) is not None:
                return outcome
            time.sleep(_TF_POLL_S)

    def _process(self, pair: Pair) -> tuple[Result, Frame | None]:
        try:
            frame = self._frame(pair)
            if isinstance(frame, Result):
                return frame, None
            result = self._pipeline(frame)
            return result, frame if result.status == "ok" else None
        except FrameError as error:
            return Result.failed(pair.header, error), None
        except Exception as error:
            return internal_error(pair, error), None
