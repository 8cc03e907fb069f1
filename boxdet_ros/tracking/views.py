"""Recent views from other places, which show space that is hidden now."""

import math
from typing import NamedTuple

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.transform import invert
from boxdet_ros.scene.space import Space, View

_RECENT_NS = 5_000_000_000  # after this, anything may have been put there
_APART = 0.1  # views from nearer each other show the same
_MAX_VIEWS = 8


class _Kept(NamedTuple):
    view: View
    fixed_from_camera: Array
    stamp_ns: int


class RecentViews:
    """Keeps views only while there is a fixed frame to place them in."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []

    def space(self, frame: Frame) -> Space:
        """What is known of space at this frame, which is then kept in its turn."""
        view, pose, now = View.of(frame), frame.fixed_from_camera, frame.header.stamp_ns
        if pose is None:
            return Space(view)
        self._kept = [kept for kept in self._kept if 0 < now - kept.stamp_ns < _RECENT_NS][:_MAX_VIEWS]
        space = Space(view, [(kept.view, invert(kept.fixed_from_camera) @ pose) for kept in self._kept])
        # The newest view gives way to this one, until it is far enough from the one before it.
        places = [kept.fixed_from_camera[:3, 3] for kept in self._kept[:2]]
        repeats = len(places) == 2 and math.dist(*places) < _APART
        self._kept = [_Kept(view, pose, now), *self._kept[repeats:]]
        return space
