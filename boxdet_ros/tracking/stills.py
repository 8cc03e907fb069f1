"""Several frames of a still scene as one, with less noise."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.frame import Frame
from boxdet_ros.tracking.vanished import pose_of

_STILL = 0.001  # metres and radians
_SAME_DEPTH, _SAME_COLOUR = 0.006, 14  # share of the distance; of 255
_KEPT = 4
_UNSTAMPED_NS, _PAUSE_NS = (
    1_000_000,
    1_000_000_000,
)  # frames that are closer together than the first carry no real times


class Stall:
    """The frames since a pick was last offered. A stream that stays stalled is tried again once a second."""

    def __init__(self) -> None:
        self._frames: list[Frame] = []
        self._failed_ns: int | None = None

    def best_of(self, frame: Frame) -> Frame | None:
        """A frame with no pick, fused with those before it; None if it is too soon for another try."""
        self._frames = [frame, *self._frames[: _KEPT - 1]]
        if self._failed_ns is not None and _UNSTAMPED_NS < frame.header.stamp_ns - self._failed_ns < _PAUSE_NS:
            return None
        self._failed_ns = frame.header.stamp_ns
        return fused(frame, self._frames[1:])

    def succeeded(self) -> None:
        """The try gave a pick, so the next frame gets one too."""
        self._failed_ns = None


def fused(frame: Frame, earlier: Sequence[Frame]) -> Frame:
    """Each pixel is the mean of its value now and of those earlier ones that agree with it, so nothing stale enters."""
    earlier = [
        each
        for each in earlier
        if each.camera == frame.camera and np.abs(pose_of(each) - pose_of(frame)).max() < _STILL
    ]
    if not earlier:
        return frame
    depth, color = frame.depth.copy(), frame.color.copy()
    for count, each in enumerate(earlier, 2):
        same = cv2.compare(cv2.absdiff(each.depth, frame.depth), frame.depth * np.float32(_SAME_DEPTH), cv2.CMP_LT)
        cv2.accumulateWeighted(each.depth, depth, 1 / count, same)
        same = cv2.inRange(cv2.absdiff(each.color, frame.color), (0,) * 3, (_SAME_COLOUR,) * 3)  # type: ignore[call-overload]
        cv2.copyTo(cv2.addWeighted(color, 1 - 1 / count, each.color, 1 / count, 0), same, color)
    return replace(frame, color=color, depth=depth)
