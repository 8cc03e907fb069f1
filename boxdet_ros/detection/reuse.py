"""While a stream shows the same scene, its regions are the same, and the network need not run."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame

_SAMPLES = 320  # across the image; each cell is the mean of three by three
_COLOUR, _DEPTH = 12, 0.012  # of 255; of the distance
_AGE_NS = (1_000_000, 250_000_000)  # frames that are closer together than the first carry no real times


class _Look(NamedTuple):
    stamp_ns: int
    color: Array
    depth: Array
    found: Detections


def _thumbnails(frame: Frame) -> tuple[Array, Array]:
    size = (_SAMPLES, max(3, _SAMPLES * frame.camera.height // frame.camera.width))
    color, depth = (cv2.resize(image, size, interpolation=cv2.INTER_NEAREST) for image in (frame.color, frame.depth))
    return cv2.blur(color, (3, 3)), depth


class Reuse:
    """Call it with each frame in turn. Boxes are still fitted to every frame's own depth."""

    def __init__(self, detect: Callable[[Frame], Detections]) -> None:
        self._detect = detect
        self._last: _Look | None = None
        self._key: object = None

    def __call__(self, frame: Frame, key: object = None) -> Detections:
        """Detections that were made under another `key` are not used again."""
        now, last, key = frame.header.stamp_ns, self._last, (key, frame.camera)
        color, depth = _thumbnails(frame)
        recent = last is not None and key == self._key and _AGE_NS[0] < now - last.stamp_ns < _AGE_NS[1]
        if last and recent and cv2.norm(color, last.color, cv2.NORM_INF) <= _COLOUR:
            moved = cv2.absdiff(depth, last.depth) > _DEPTH * depth
            if not cv2.erode((moved & (depth * last.depth > 0)).view(np.uint8), np.ones((5, 5), np.uint8)).any():
                return last.found
        self._last, self._key = _Look(now, color, depth, found := self._detect(frame)), key
        return found
