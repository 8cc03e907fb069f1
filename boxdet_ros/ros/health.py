"""What the node has seen and done lately, and why it is silent if it is. No ROS in here."""

import statistics
import time
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from boxdet_ros.core.result import Result

OK, WARN, ERROR, STALE = range(4)
OUTPUT_FRAME = "output_frame"
_SILENCE_S = 2.0
_STUCK_S = 3.0  # on one frame, whose result is by then of no use to a robot
_KEPT = 60
_MAX_LOSS = 0.15


class Topic(NamedTuple):
    """An image subscription's state."""

    name: str
    published: bool
    reliable: bool


def _rate(times: Sequence[float], now: float) -> float:
    recent = [moment for moment in times if now - moment < 2 * _SILENCE_S]
    return (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 and recent[-1] > recent[0] else 0.0


class Health:
    """Written by the subscriptions and the worker, read by the diagnostics timer."""

    def __init__(self, max_skew: float) -> None:
        self.max_skew, self.started = max_skew, time.monotonic()
        self.arrivals: tuple[deque[float], ...] = (deque(maxlen=_KEPT), deque(maxlen=_KEPT))
        self.stamps: tuple[deque[int], ...] = (deque(maxlen=_KEPT), deque(maxlen=_KEPT))
        self.pairs: deque[float] = deque(maxlen=_KEPT)
        self.outputs: deque[float] = deque(maxlen=_KEPT)
        self.skew, self.age, self.skipped, self.failed, self.late = 0.0, 0.0, 0, 0, 0
        self.camera_frame = ""
        self.busy_since: float | None = None
        self.last: Result | None = None

    def saw_image(self, channel: int, stamp_ns: int) -> None:
        """Channel 0 is colour and 1 depth."""
        self.arrivals[channel].append(time.monotonic())
        self.stamps[channel].append(stamp_ns)

    def saw_pair(self, skew: float, camera_frame: str) -> None:
        """`skew` is in seconds."""
        self.pairs.append(time.monotonic())
        self.skew, self.camera_frame = skew, camera_frame

    def saw_result(self, result: Result, age: float) -> None:
        """`age` is the seconds from the image's stamp to now."""
        self.last, self.age, self.failed = result, age, self.failed + (result.status != "ok")
        if result.status == "ok":
            self.outputs.append(time.monotonic())

    def _quiet(self, times: Sequence[float], now: float) -> bool:
        return now - (times[-1] if times else self.started) > _SILENCE_S

    def _lost(self, channel: int) -> float:
        """The share of images missing, from the gaps between stamps."""
        gaps = sorted(after - before for before, after in pairwise(self.stamps[channel]) if after > before)
        if len(gaps) < 10:
            return 0.0
        return 1 - len(gaps) / sum(min(max(round(gap / gaps[len(gaps) // 10]), 1), 10) for gap in gaps)

    def verdict(self, topics: Sequence[Topic], image_topics: Sequence[str]) -> tuple[int, str]:
        """A diagnostic level and its cause. `image_topics` are those that have a publisher."""
        now, busy_since = time.monotonic(), self.busy_since
        if busy_since is not None and now - busy_since > _STUCK_S:
            return ERROR, f"the pipeline is stuck: it has been on one frame for {now - busy_since:.0f} s"
        for topic, arrivals in zip(topics, self.arrivals, strict=True):
            if self._quiet(arrivals, now):
                others = f"it has no publisher. Image topics that exist: {', '.join(image_topics) or 'none'}"
                return (
                    STALE if arrivals else ERROR,
                    f"no images on {topic.name}: {'its publisher is silent' if topic.published else others}",
                )
        if self._quiet(self.pairs, now) and all(self.stamps):
            skew = abs(self.stamps[0][-1] - self.stamps[1][-1]) / 1e9
            return ERROR, f"colour and depth do not pair: their skew is {skew:.2f} s, and max_skew is {self.max_skew} s"
        if not self.pairs:
            return WARN, "waiting for the first frame"
        if self.last is not None and self.last.status != "ok":
            return ERROR, f"{self.last.status}: {self.last.message}"
        for channel, topic in enumerate(topics):
            if not topic.reliable and self._lost(channel) > _MAX_LOSS:
                return (
                    WARN,
                    f"the transport drops images on {topic.name}; start the camera with the DDS profile "
                    "config/fastdds_shm.xml",
                )
        return OK, "ok"

    def figures(self) -> dict[str, str]:
        """Rates, skew, age, drops and stage times."""
        now, timing = time.monotonic(), self.last.timing_ms if self.last else {}
        rates = {"color": self.arrivals[0], "depth": self.arrivals[1], "pair": self.pairs, "output": self.outputs}
        return {
            **{f"{name}_rate_hz": f"{_rate(list(times), now):.1f}" for name, times in rates.items()},
            "skew_ms": f"{1e3 * self.skew:.1f}",
            "age_ms": f"{1e3 * self.age:.0f}",
            "dropped_by_transport": f"{statistics.fmean(self._lost(channel) for channel in (0, 1)):.0%}",
            "dropped_while_busy": str(self.skipped),
            "dropped_as_late": str(self.late),
            "failed_frames": str(self.failed),
            **{f"{stage}_ms": f"{ms:.1f}" for stage, ms in timing.items()},
        }
