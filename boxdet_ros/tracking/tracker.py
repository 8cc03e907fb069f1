"""Ids that hold from frame to frame, and sizes fused over views. A box that is not seen is never published."""

import copy
import itertools
from dataclasses import dataclass, replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.solids import as_solids, carried
from boxdet_ros.core.transform import invert
from boxdet_ros.scene.evidence import face_states
from boxdet_ros.scene.space import Space
from boxdet_ros.tracking.axes import settle_axes
from boxdet_ros.tracking.claims import Claims
from boxdet_ros.tracking.fusion import Edge, fuse_edge
from boxdet_ros.tracking.matching import match
from boxdet_ros.tracking.picks import Picks
from boxdet_ros.tracking.stills import Stall
from boxdet_ros.tracking.vanished import pose_of
from boxdet_ros.tracking.views import RecentViews

_DROPOUT_NS, _DROPOUT_FRAMES = 1_000_000_000, 3  # a track ends once it has gone unseen for both
_SWAP_NS = 2_000_000_000  # unwatched for longer, a carton may have been swapped for one with the same face
_MEMORY_NS = 30_000_000_000  # and after this, even its id is in doubt
_REWIND_NS = 1_000_000_000  # a frame that is older by less merely came late
_GONE = 0.5  # of a face, seen through


@dataclass(frozen=True)
class _Track:
    """`solid` (5, 3) is in the fixed frame; `face_sigma` (3, 2) and `edges` follow its axes."""

    id: str
    solid: Array
    face_sigma: Array
    edges: list[Edge]
    main_face: int
    tolerance: float
    stamp_ns: int
    missed: int = 0

    def unseen_ns(self, now: int) -> int:
        """Stamps that stand still tell no time, so then it may have been a while."""
        return abs(now - self.stamp_ns) or _SWAP_NS

    def lives(self, now: int) -> bool:
        """Whether a box may still continue it."""
        return self.unseen_ns(now) < (_MEMORY_NS if self.missed < _DROPOUT_FRAMES else _DROPOUT_NS)


class Tracker:
    """Follows boxes in the fixed frame, or in the camera's if there is none."""

    def __init__(self) -> None:
        self._ids, self._stamp_ns = itertools.count(1), 0
        self.reset()

    def reset(self) -> None:
        """Forget every box, view and learned size. Ids are not used again."""
        self._tracks: list[_Track] = []
        self._views, self.picks, self.stall, self.claims = RecentViews(), Picks(), Stall(), Claims()

    def at(self, frame: Frame) -> "Tracker":
        """A copy to take this frame with, which leaves this one as it is. Time that has gone back resets it."""
        other = copy.copy(self)
        other._views, other.picks, other.claims = copy.copy(self._views), copy.copy(self.picks), copy.copy(self.claims)
        if frame.header.stamp_ns < self._stamp_ns - _REWIND_NS:
            other.reset()
        return other

    def knowing(self, claims: Claims) -> "Tracker":
        """A copy with other claims."""
        other = copy.copy(self)
        other.claims = claims
        return other

    def update(self, boxes: list[Box], frame: Frame, up: Array | None) -> Space:
        """Give each box (in the camera frame) its id, steady axes and fused size. Returns what is known of space."""
        now, pose = frame.header.stamp_ns, pose_of(frame)
        self._stamp_ns, space = now, self._views.space(frame)
        tracks = [track for track in self._tracks if track.lives(now)]
        known = carried(np.array([track.solid for track in tracks]).reshape(-1, 5, 3), invert(pose))
        seconds = np.array([track.unseen_ns(now) / 1e9 for track in tracks])
        matches, claimed = match(boxes, known, np.array([track.face_sigma for track in tracks]), seconds)

        stamps = []
        for i, box in enumerate(boxes):
            track, rotation = (tracks[matches[i]], known[matches[i], :3].T) if i in matches else (None, None)
            box.id = track.id if track else str(next(self._ids))
            shown = _fuse(box, track, rotation, space, now) if track and rotation is not None else [now] * 3
            before = box.rotation
            settle_axes(box, up, rotation)
            stamps.append([shown[axis] for axis in _like_axes(box.rotation, before)])

        solids = as_solids(boxes)
        # A track ends, too, where another box now stands in its place.
        local = np.einsum("bij,tbj->tbi", solids[:, :3], known[:, None, 3] - solids[:, 3])
        claimed |= set(np.flatnonzero((np.abs(local) < solids[:, 4]).all(axis=2).any(axis=1)).tolist())
        rows = [j for j in range(len(tracks)) if j not in claimed]
        faces, margins = (
            np.array([tracks[j].main_face for j in rows], int),
            np.array([2 * tracks[j].tolerance for j in rows]),
        )
        gone = face_states(space.view, known[rows], faces, margins).free > _GONE
        self._tracks = [
            replace(tracks[j], missed=tracks[j].missed + 1) for j, ends in zip(rows, gone, strict=True) if not ends
        ]
        for box, solid, shown in zip(boxes, carried(solids, pose), stamps, strict=True):
            edges = map(Edge, box.size.tolist(), map(max, box.face_sigma.tolist()), box.size_source, shown)
            self._tracks.append(
                _Track(box.id, solid, box.face_sigma.copy(), list(edges), box.main_face, box.tolerance, now)
            )
        return space


def _like_axes(rotation: Array, other: Array) -> list[int]:
    """For each axis of a (3, 3) rotation, the nearest axis of another."""
    axes: list[int] = np.abs(rotation.T @ other).argmax(axis=1).tolist()
    return axes


def _fuse(box: Box, track: _Track, rotation: Array, space: Space, now: int) -> list[int]:
    """Fuse the box with its track, whose axes are `rotation`. Returns when each of its edges was last shown."""
    axes = _like_axes(box.rotation, rotation)
    if track.unseen_ns(now) >= _SWAP_NS or len(set(axes)) < 3:
        return [now] * 3
    return [fuse_edge(box, axis, track.edges[other], space.view, now) for axis, other in enumerate(axes)]
