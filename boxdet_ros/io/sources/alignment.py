"""Whether depth that bears another frame's name is in fact aligned to colour already."""

import math
import re

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.frame import Frame

_STEP = 0.02  # of the range: more than a sensor's noise
# At half size: a pixel's neighbours, the widest hole beside an edge that is filled, and a little beyond that.
_AROUND, _SHADOW, _PAST_SHADOW = (np.ones((side, side), np.uint8) for side in (3, 15, 19))
_PRINT = np.ones((5, 5), np.uint8)
_MIN_EDGE_PX = 50
_SURE, _RECHECK = 3.0, 30


def named_aligned(topic: str) -> bool:
    """Whether a depth topic's name says that the driver aligns it to colour."""
    return bool(re.search("depth_to_(colou?r|rgb)", topic))


def same_view(a: Camera, b: Camera) -> bool:
    """Whether two cameras differ only in resolution and distortion."""
    shares = [(c.fx / c.width, c.fy / c.height, (c.cx + 0.5) / c.width, (c.cy + 0.5) / c.height) for c in (a, b)]
    return bool(np.allclose(shares[0], shares[1], rtol=0, atol=1 / min(a.height, b.height)))


def is_nominal(camera: Camera) -> bool:
    """Whether a calibration is a simulator's or a driver's default. Two sensors may share that, but no measured one."""
    offsets = (camera.cx - camera.width / 2, camera.cy - camera.height / 2)
    return all(offset in (-0.5, 0, 0.5) for offset in offsets)


def _contrast_at_steps(contrast: Array, frame: Frame) -> float:
    """The mean of `contrast` (H/2, W/2) along the near side of depth's steps; 0 if there are too few."""
    depth = np.ascontiguousarray(frame.depth[::2, ::2])
    filled, steps = np.where(depth > 0, depth, cv2.dilate(depth, _SHADOW)), depth > 0
    # On a slope the farthest and the nearest neighbour cancel. The wider look rules out the rim of a filled hole.
    for window in (_AROUND, _PAST_SHADOW):
        nearest = cv2.erode(filled, window, borderValue=(0.0,))  # registering leaves a hole along the image's side
        steps &= cv2.dilate(filled, window) + nearest > depth * (2 + _STEP)
    return float(contrast[steps].mean()) if np.count_nonzero(steps) >= _MIN_EDGE_PX else 0.0


class Alignment:
    """Gathers over a stream which reading of its depth puts depth's edges on colour's."""

    def __init__(self) -> None:
        self._for_registering, self._frames = 0.0, 0

    @property
    def needs_registering(self) -> bool:
        """The verdict so far."""
        return self._for_registering > 0

    def in_doubt(self) -> bool:
        """Ask once a frame. A driver can be switched over, so even a sure verdict is checked now and then."""
        self._frames += 1
        return abs(self._for_registering) < _SURE or self._frames % _RECHECK == 0

    def weigh(self, as_it_is: Frame, registered: Frame) -> None:
        """Take the evidence of one pair, read both ways."""
        small = np.ascontiguousarray(as_it_is.color[::2, ::2])
        # A closing wipes out dark print, and an opening light print; the outline of a thing outlasts both.
        plain = cv2.morphologyEx(cv2.morphologyEx(small, cv2.MORPH_CLOSE, _PRINT), cv2.MORPH_OPEN, _PRINT)
        contrast = cv2.morphologyEx(plain, cv2.MORPH_GRADIENT, _AROUND).max(axis=2)
        before, after = (_contrast_at_steps(contrast, frame) for frame in (as_it_is, registered))
        if before and after:
            evidence = self._for_registering + math.log(after / before)
            self._for_registering = min(max(evidence, -_SURE), _SURE)
