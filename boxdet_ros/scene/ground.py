"""Which way is up, and the large plane that the boxes stand on."""

import math
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.reasons import Reason
from boxdet_ros.fit.plane import dominant_plane, plane_tolerance
from boxdet_ros.scene.cloud import Cloud

_PLANES = 3
_MIN_SHARE = 0.05  # of the valid depth
_ROUGH, _EXACT = math.cos(math.radians(35)), math.cos(math.radians(8))
_TYPICAL_NOISE = 0.001  # at 1 m; it grows with Z squared
_STANDS_ON = 0.03
_STANDS_ON_PALLET = 0.18


@dataclass(frozen=True)
class Ground:
    """`up` (3,) in the camera frame, None if ambiguous. The floor, if one is in view, is the plane `up . p = level`."""

    up: Array | None
    level: float | None


def _large_planes(cloud: Cloud, boxes: list[Box]) -> list[tuple[Array, float]]:
    """Normals and offsets of the large planes that have the boxes in front of them, largest first."""
    points, free = cloud.points[1::3, 1::3], cloud.owners[1::3, 1::3] < 0
    valid = points[..., 2] > 0
    if not (valid & free).any():
        return []
    samples, z = np.dstack([points, valid & free]).reshape(-1, 4), float(np.median(points[valid & free, 2]))
    faces, planes = np.array([box.face_centre(box.main_face) for box in boxes]).reshape(-1, 3), []
    for _ in range(_PLANES):
        normal, offset, members = dominant_plane(samples, points.shape[1], plane_tolerance(_TYPICAL_NOISE * z * z, z))
        if len(members) < _MIN_SHARE * valid.sum():
            break
        samples[members, 3] = 0
        if not boxes or np.median(faces @ normal) - offset > 0.01:
            planes.append((np.array(normal), offset))
    return planes


def _carrying_plane(planes: list[tuple[Array, float]], boxes: list[Box]) -> Array | None:
    """The normal of the one plane that the boxes can be standing on."""
    square = [plane for plane in planes if np.median([np.abs(plane[0] @ box.rotation).max() for box in boxes]) > _EXACT]
    corners = np.concatenate([box.corners for box in boxes])
    tests = [
        [normal for normal, offset in square if np.abs(corners @ normal - offset).min() < reach]
        for reach in (_STANDS_ON, _STANDS_ON_PALLET)
    ]
    # A lone plane behind boxes that run off the image may as well be the wall behind a stack.
    if not any(Reason.CUT_BY_BORDER in box.reasons for box in boxes):
        tests.append([normal for normal, _ in square])
    normals = next((found for found in tests if found), [])
    return normals[0] if normals and all(normal @ normals[0] > _EXACT for normal in normals) else None


def find_ground(cloud: Cloud, boxes: list[Box], gravity_up: Array | None, rough_up: Array | None) -> Ground:
    """Up comes from TF; else from a plane or the boxes near the rough up; else from what the boxes stand on."""
    planes, up = _large_planes(cloud, boxes), gravity_up
    if up is None and rough_up is not None:
        rough = rough_up / np.linalg.norm(rough_up)
        tops = [top for box in boxes if (top := box.normal(box.face_towards(rough))) @ rough > _ROUGH]
        up = next(
            (normal for normal, _ in planes if normal @ rough > _ROUGH), np.median(tops, axis=0) if tops else rough
        )
        up = up / np.linalg.norm(up)
    elif up is None:
        up = _carrying_plane(planes, boxes) if boxes else next((normal for normal, _ in planes), None)
    return Ground(up, next((offset for normal, offset in planes if up is not None and normal @ up > _EXACT), None))
