"""Which way is up, and the large plane that the boxes stand on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array, median
from boxdet_ros.core.box import Box
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.surface import Surface
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.planes import Plane, large_planes

DECK_HEIGHTS = (0.10, 0.17)  # of pallets
_PLANES = 3
_MIN_SHARE = 0.05  # of the valid depth
_ROUGH, _EXACT = math.cos(math.radians(35)), math.cos(math.radians(8))
_BEHIND = 0.01  # a plane no further than this behind the boxes' faces is made of cartons
_ONE_FLOOR = 0.06
_STANDS_ON = 0.03
_OVERHANG = 0.05
_STANDS_ON_PALLET = 0.18


@dataclass(frozen=True)
class Ground:
    """`up` (3,) in the camera frame, None if ambiguous.

    Of the large `planes` that no box lies on, largest first, `floor` is the lowest level one. The `support` of
    a station, or of a `carrier`, is the plane `up . p = support`.
    """

    up: Array | None
    floor: Plane | None
    planes: Sequence[Plane]
    support: float | None = None
    carrier: Surface | None = None

    def drop(self, top: Array) -> float | None:
        """From a (3,) point down to the support, if it lies over that."""
        if self.up is None or self.support is None or (self.carrier and not self.carrier.covers(top, _OVERHANG)):
            return None
        return float(self.up @ top) - self.support

    @property
    def level(self) -> float | None:
        """The floor is the plane `up . p = level`."""
        return None if self.floor is None else self.floor.offset


def _carrying_plane(planes: list[Plane], boxes: list[Box]) -> Array | None:
    """The normal of the one plane that the boxes can be standing on."""
    rotations = np.array([box.rotation for box in boxes])
    square = [plane for plane in planes if median(np.abs(plane.normal @ rotations).max(axis=1)) > _EXACT]
    corners = np.concatenate([box.corners for box in boxes])
    tests = [
        [plane.normal for plane in square if np.abs(corners @ plane.normal - plane.offset).min() < reach]
        for reach in (_STANDS_ON, _STANDS_ON_PALLET)
    ]
    # A lone plane behind boxes that run off the image may as well be the wall behind a stack.
    if not any(Reason.CUT_BY_BORDER in box.reasons for box in boxes):
        tests.append([plane.normal for plane in square])
    normals = next((found for found in tests if found), [])
    return normals[0] if normals and all(normal @ normals[0] > _EXACT for normal in normals) else None


def find_ground(cloud: Cloud, boxes: list[Box], gravity_up: Array | None, rough_up: Array | None) -> Ground:
    """Up comes from TF; else from a plane or the boxes near the rough up; else from what the boxes stand on."""
    found = large_planes(cloud.points[1::3, 1::3], cloud.owners[1::3, 1::3] < 0, _PLANES, _MIN_SHARE)
    faces = np.array([box.face_centre(box.main_face) for box in boxes])
    planes = [plane for plane in found if not boxes or median(faces @ plane.normal) - plane.offset > _BEHIND]
    up = gravity_up
    if up is None and rough_up is not None:
        rough = rough_up / np.linalg.norm(rough_up)
        up = next((plane.normal for plane in planes if plane.normal @ rough > _ROUGH), None)
        if up is None:
            tops = [top for box in boxes if (top := box.normal(box.face_towards(rough))) @ rough > _ROUGH]
            up = median(tops) if tops else rough
            up = up / np.linalg.norm(up)
    elif up is None:
        up = _carrying_plane(planes, boxes) if boxes else next((plane.normal for plane in planes), None)
    level = [plane for plane in planes if up is not None and plane.normal @ up > _EXACT]
    lowest = min((plane.offset for plane in level), default=0.0)
    # A warped floor comes in pieces, of which the largest is the best known.
    return Ground(up, next((plane for plane in level if plane.offset < lowest + _ONE_FLOOR), None), found)
