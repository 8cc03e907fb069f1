"""Ids that hold from frame to frame, and sizes fused over views. A box that is not seen is never published."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.transform import invert
from boxdet_ros.tracking.axes import settle_axes

_MEMORY_NS, _MEMORY_FRAMES = 1_000_000_000, 3  # a track ends once it has gone unseen for both
_MAX_LIFT = 0.035  # along the seen face's normal; further back is the carton that lay beneath
_MAX_SLIDE = 0.9  # along the face, in half sides; a neighbour is at 2
_PARALLEL = math.cos(math.radians(20))
_NEW_SHARE = (
    0.3  # of a measurement in the running size; errors repeat from frame to frame, so averaging more gains little
)


@dataclass
class _Track:
    box: Box  # in the fixed frame
    stamp_ns: int
    missed: int = 0


def _candidates(boxes: list[Box], known: list[Box]) -> list[tuple[int, int]]:
    """Pairs of a box and a known box that has a face where the box's main face is, nearest first."""
    if not (boxes and known):
        return []
    centres, normals = (
        np.array([box.face_centre(box.main_face) for box in boxes]),
        np.array([box.normal(box.main_face) for box in boxes]),
    )
    rotations, halves = np.array([box.rotation for box in known]), np.array([box.size / 2 for box in known])[:, None]
    local, facing = (centres - np.array([box.position for box in known])[:, None]) @ rotations, normals @ rotations
    along_normal = np.abs(facing) > _PARALLEL
    miss = np.where(
        along_normal, np.abs(local * np.sign(facing) - halves) / _MAX_LIFT, np.abs(local) / (_MAX_SLIDE * halves)
    )
    cost = np.where(along_normal.any(axis=2), miss.max(axis=2), np.inf)
    tracks, found = np.nonzero(cost < 1)
    return [(int(found[n]), int(tracks[n])) for n in np.argsort(cost[tracks, found], kind="stable")]


def _fuse(box: Box, earlier: Box) -> bool:
    """Give each edge the better of what is seen now and what was known. False if the two cannot be one carton."""
    matching = np.abs(box.rotation.T @ earlier.rotation).argmax(axis=1).tolist()
    if len(set(matching)) < 3:
        return False
    sizes, sigmas = box.size.tolist(), box.face_sigma.max(axis=1).tolist()
    known = list(zip(earlier.size[matching].tolist(), earlier.face_sigma[matching].max(axis=1).tolist(), strict=True))
    for axis, (size, sigma) in enumerate(known):
        if axis != box.main_face // 2 and abs(size - sizes[axis]) > 0.25 * size + 4 * (sigma + sigmas[axis]):
            return False
    for axis, (size, sigma) in enumerate(known):
        source = earlier.size_source[matching[axis]]
        if source == box.size_source[axis] == "measured":
            if abs(size - sizes[axis]) < 4 * (sigma + sigmas[axis]):
                share = _NEW_SHARE / sigmas[axis] ** 2 / (_NEW_SHARE / sigmas[axis] ** 2 + (1 - _NEW_SHARE) / sigma**2)
                box.resize(axis, size + share * (sizes[axis] - size), min(sigma, sigmas[axis]), source)
        elif box.size_source[axis] != "measured" and sigma < sigmas[axis] / 2:
            box.resize(axis, size, sigma, source)
    return True


class Tracker:
    """Follows boxes in the fixed frame, or in the camera's if there is none."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = itertools.count(1)
        self._stamp_ns = 0

    def reset(self) -> None:
        """Forget every box. Their ids are not used again."""
        self._tracks = []

    def update(self, boxes: list[Box], stamp_ns: int, fixed_from_camera: Array | None, up: Array | None) -> None:
        """Give each box (in the camera frame) its id, steady axes and fused size."""
        if stamp_ns < self._stamp_ns:
            self.reset()
        self._stamp_ns = stamp_ns
        tracks = [
            track for track in self._tracks if track.missed < _MEMORY_FRAMES or stamp_ns - track.stamp_ns < _MEMORY_NS
        ]
        known = [track.box for track in tracks]
        if fixed_from_camera is not None:
            camera_from_fixed = invert(fixed_from_camera)
            known = [box.moved(camera_from_fixed) for box in known]
        earlier: dict[int, Box] = {}
        unmatched = dict(enumerate(tracks))
        for i, track in _candidates(boxes, known):
            if i not in earlier and track in unmatched and _fuse(boxes[i], known[track]):
                earlier[i] = known[track]
                del unmatched[track]
        for i, box in enumerate(boxes):
            box.id = earlier[i].id if i in earlier else str(next(self._ids))
            settle_axes(box, up, earlier[i].rotation if i in earlier else None)
        self._tracks = [
            _Track(box if fixed_from_camera is None else box.moved(fixed_from_camera), stamp_ns) for box in boxes
        ]
        self._tracks += [_Track(track.box, track.stamp_ns, track.missed + 1) for track in unmatched.values()]
