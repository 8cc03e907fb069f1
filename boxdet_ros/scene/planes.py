"""The large planes in a grid of points."""

from typing import NamedTuple, TypeVar

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import Vector, cross, dot, moved, row, scaled
from boxdet_ros.fit.plane import plane_tolerance, solve_plane

Length = TypeVar("Length", float, Array)
_SEEDS = 5  # along each side of the grid
_EDGE_ON = 0.15  # a plane that passes this near the camera, over its range, is a seed across a step in depth
_TYPICAL_NOISE = 0.001  # at 1 m; it grows with Z squared


class Plane(NamedTuple):
    """`normal . p = offset`, facing the camera. It holds `points` (N, 3), which are this `share` of the valid depth."""

    normal: Array
    offset: float
    points: Array
    share: float


def typical_tolerance(z: Length) -> Length:
    """How far a point at this Z may lie off its plane, where the noise has not been measured."""
    return plane_tolerance(_TYPICAL_NOISE * z * z, z)  # type: ignore[arg-type, return-value]


@compiled_inline
def _fit(points: Array, members: Array, count: int) -> tuple[Vector, float]:
    """A zero normal if there is no plane."""
    first, second, third, right = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for n in range(count):
        inverse = 1 / points[members[n], 2]
        r = scaled(row(points, members[n]), inverse)
        first, second, third = moved(first, r, r[0]), moved(second, r, r[1]), moved(third, r, 1.0)
        right = moved(right, r, inverse)
    determinant = dot(first, cross(second, third))
    if count < 5 or determinant < 1e-14 * count**3:
        return (0.0, 0.0, 0.0), -1.0
    return solve_plane(first, second, third, right)


@compiled_inline
def _inliers(points: Array, usable: Array, normal: Vector, offset: float, tolerance: float, members: Array) -> int:
    count = 0
    for n in range(len(points)):
        members[count] = n
        count += usable[n] & (abs(dot(normal, row(points, n)) - offset) < tolerance)
    return count


@compiled
def _largest(points: Array, usable: Array, columns: int, tolerance: float) -> tuple[Vector, float, Array]:
    """The plane that holds the most points, from spread seeds; and their indices."""
    rows, members = len(points) // columns, np.empty(len(points), np.int64)
    reach_i, reach_j = max(1, columns // 12), max(1, rows // 12)
    best, normal, offset = 0, (0.0, 0.0, 0.0), -1.0
    for seed in range(_SEEDS * _SEEDS):
        i, j = (2 * (seed % _SEEDS) + 1) * columns // (2 * _SEEDS), (2 * (seed // _SEEDS) + 1) * rows // (2 * _SEEDS)
        if abs(dot(normal, row(points, j * columns + i)) - offset) < 0.5 * tolerance:
            continue
        count = 0
        for near_j in range(max(0, j - reach_j), min(rows, j + reach_j + 1)):
            for near_i in range(max(0, i - reach_i), min(columns, i + reach_i + 1)):
                if usable[near_j * columns + near_i]:
                    members[count] = near_j * columns + near_i
                    count += 1
        for _ in range(3):
            trial, trial_offset = _fit(points, members, count)
            if count < 5 or abs(trial_offset) < _EDGE_ON * points[members[0], 2]:
                break
            count = _inliers(points, usable, trial, trial_offset, tolerance, members)
            if count > best:
                best, normal, offset = count, trial, trial_offset
            if count < 0.4 * best:
                break
    return normal, offset, members[: _inliers(points, usable, normal, offset, tolerance, members)]


def large_planes(grid: Array, usable: Array, count: int, min_share: float) -> list[Plane]:
    """Up to `count` planes, largest first, among the `usable` (rows, columns) points of `grid` (rows, columns, 3)."""
    points = np.ascontiguousarray(grid, np.float64).reshape(-1, 3)
    valid = points[:, 2] > 0
    left, total = valid & usable.ravel(), np.count_nonzero(valid)
    planes: list[Plane] = []
    depths = np.sort(points[left, 2])
    while len(planes) < count and np.count_nonzero(left) > min_share * total:
        tolerance = typical_tolerance(float(depths[len(depths) // 2]))
        normal, offset, members = _largest(points, left, grid.shape[1], tolerance)
        if len(members) < min_share * total:
            break
        left[members] = False
        planes.append(Plane(np.array(normal), offset, points[members], len(members) / total))
    return planes
