"""A TF tree for replay without ROS."""

import bisect
import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.transform import invert, rigid
from boxdet_ros.io.sources.streams import frame_of, stamp_ns

_MEMORY_NS = 10_000_000_000  # as in tf2


def _numbers(transform: Any) -> Array:
    t, q = transform.translation, transform.rotation
    return np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])


def _matrix(numbers: Array) -> Array:
    if not (np.isfinite(numbers).all() and numbers[3:].any()):
        raise FrameError("no_transform", f"a transform is not valid: {numbers.tolist()}")
    return rigid(Rotation.from_quat(numbers[3:]).as_matrix(), numbers[:3])


def transform_matrix(transform: Any) -> Array:
    """A geometry_msgs/Transform as (4, 4)."""
    return _matrix(_numbers(transform))


class TransformTree:
    """Interpolates between stamps and, like tf2, never extrapolates."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, Array] = {}
        self._moving: dict[str, list[tuple[int, Array]]] = {}

    def clear(self) -> None:
        """Forget all but the static transforms."""
        self._moving.clear()

    def add(self, stamped: Any, static: bool) -> None:
        """Take a geometry_msgs/TransformStamped."""
        child, stamp = stamped.child_frame_id.lstrip("/"), stamp_ns(stamped)
        self._parents[child] = frame_of(stamped)
        if static:
            self._static[child] = _numbers(stamped.transform)
            return
        history = self._moving.setdefault(child, [])
        bisect.insort(history, (stamp, _numbers(stamped.transform)), key=lambda entry: entry[0])
        del history[: bisect.bisect(history, stamp - _MEMORY_NS, key=lambda entry: entry[0])]

    def _parent_from(self, child: str, stamp: int) -> Array:
        if child in self._static:
            return _matrix(self._static[child])
        history = self._moving.get(child, [])
        after = bisect.bisect_left(history, stamp, key=lambda entry: entry[0])
        if after == len(history) or (after == 0 and history[0][0] != stamp):
            raise FrameError("no_transform", f"{self._parents[child]} to {child} is not known at {stamp / 1e9:.3f} s")
        (start, first), (end, second) = history[max(after - 1, 0)], history[after]
        share = (stamp - start) / max(end - start, 1)
        # Transforms come many times a second, so blending quaternions is as good as a slerp.
        second = np.concatenate([second[:3], math.copysign(1, first[3:] @ second[3:]) * second[3:]])
        return _matrix(first + share * (second - first))

    def _lineage(self, frame: str) -> list[str]:
        frames = [frame]
        while frames[-1] in self._parents and self._parents[frames[-1]] not in frames:
            frames.append(self._parents[frames[-1]])
        return frames

    def lookup(self, target: str, source: str, stamp: int) -> Array:
        """`target_from_source` (4, 4) at a time."""
        lineages, chains = (self._lineage(target), self._lineage(source)), [np.eye(4), np.eye(4)]
        try:
            shared = next((frame for frame in lineages[0] if frame in lineages[1]), None)
            if shared is None:
                raise FrameError(
                    "no_transform",
                    "TF does not join them (it has: "
                    f"{', '.join(sorted({*self._parents, *self._parents.values()})) or 'no frames'})",
                )
            for end, lineage in enumerate(lineages):
                for frame in lineage[: lineage.index(shared)]:
                    chains[end] = self._parent_from(frame, stamp) @ chains[end]
        except FrameError as error:
            raise FrameError("no_transform", f"there is no transform from {source} to {target}: {error}") from error
        return invert(chains[0]) @ chains[1]
