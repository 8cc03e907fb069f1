"""A TF tree for replay without ROS."""

import bisect
import math
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.transform import invert, rigid
from boxdet_ros.io.sources.streams import frame_of, stamp_ns

MEMORY_S = 20  # beyond the longest that an image waits for its partner
_UNIT_TOLERANCE = 0.01  # tf2 ignores a quaternion whose square is further from 1


def _numbers(transform: Any) -> Array:
    t, q = transform.translation, transform.rotation
    return np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])


def _rotation(numbers: Array) -> Any:
    from scipy.spatial.transform import Rotation  # a fifth of the start, which frames with no TF are spared

    return Rotation.from_quat(numbers[3:])


def _matrix(numbers: Array) -> Array:
    if not np.isfinite(numbers).all():
        raise FrameError("no_transform", f"a transform is not valid: {numbers.tolist()}")
    return rigid(_rotation(numbers).as_matrix(), numbers[:3])


def transform_matrix(transform: Any) -> Array:
    """A geometry_msgs/Transform as (4, 4)."""
    return _matrix(_numbers(transform))


class TransformTree:
    """Interpolates between stamps as tf2 does: it never extrapolates, and time 0 means the latest."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, Array] = {}
        self._moving: dict[str, list[tuple[int, Array]]] = {}

    def clear(self) -> None:
        """Forget all but the static transforms."""
        self._moving.clear()

    def add(self, stamped: Any, static: bool) -> None:
        """Take a geometry_msgs/TransformStamped."""
        child, stamp, numbers = stamped.child_frame_id.lstrip("/"), stamp_ns(stamped), _numbers(stamped.transform)
        sound = np.isfinite(numbers).all() and abs(math.hypot(*numbers[3:]) - 1) < _UNIT_TOLERANCE / 2
        if not (sound and child and frame_of(stamped)) or child == frame_of(stamped):
            return
        self._parents[child] = frame_of(stamped)
        if static:
            self._static[child] = numbers
            self._moving.pop(child, None)
            return
        self._static.pop(child, None)
        history = self._moving.setdefault(child, [])
        bisect.insort(history, (stamp, numbers), key=lambda entry: entry[0])
        del history[: bisect.bisect(history, stamp - MEMORY_S * 10**9, key=lambda entry: entry[0])]

    def _parent_from(self, child: str, stamp: int) -> Array:
        if child in self._static:
            return _matrix(self._static[child])
        history = self._moving.get(child, [])
        after = bisect.bisect_left(history, stamp, key=lambda entry: entry[0])
        if after == len(history) or (after == 0 and history[0][0] != stamp):
            raise FrameError("no_transform", f"{self._parents[child]} to {child} is not known at {stamp / 1e9:.3f} s")
        (start, first), (end, second) = history[max(after - 1, 0)], history[after]
        share = (stamp - start) / max(end - start, 1)
        earlier, later = _rotation(first), _rotation(second)
        turn = (earlier.inv() * later).as_rotvec()
        rotation = (earlier * earlier.from_rotvec(share * turn)).as_matrix()
        return rigid(rotation, first[:3] + share * (second[:3] - first[:3]))

    def lineage(self, frame: str) -> list[str]:
        """A frame, its parent, and so on to the root."""
        frames = [frame]
        while frames[-1] in self._parents and self._parents[frames[-1]] not in frames:
            frames.append(self._parents[frames[-1]])
        return frames

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        """`target_from_source` (4, 4) at a time."""
        lineages, chains = (self.lineage(target), self.lineage(source)), [np.eye(4), np.eye(4)]
        try:
            shared = next((frame for frame in lineages[0] if frame in lineages[1]), None)
            if shared is None:
                raise FrameError(
                    "no_transform",
                    "TF does not join them (it has: "
                    f"{', '.join(sorted({*self._parents, *self._parents.values()})) or 'no frames'})",
                )
            paths = [lineage[: lineage.index(shared)] for lineage in lineages]
            ends = [history[-1][0] for path in paths for frame in path if (history := self._moving.get(frame))]
            stamp = stamp or min(ends, default=0)
            for end, path in enumerate(paths):
                for frame in path:
                    chains[end] = self._parent_from(frame, stamp) @ chains[end]
        except FrameError as error:
            raise FrameError("no_transform", f"there is no transform from {source} to {target}: {error}") from error
        return invert(chains[0]) @ chains[1]
