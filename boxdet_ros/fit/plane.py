"""Depth samples of a region, and the plane that most of them lie on."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled, compiled_inline, compiled_part
from boxdet_ros.core.pixels import Vector, combine, cross, dot, moved, quantile, row, scaled, set_row, unit
from boxdet_ros.fit.model import label_at, point_at

Window = tuple[int, int, int, int]  # x1, y1, x2, y2 in cells
MIN_SAMPLES = 12
_SAMPLES = 500
_TRIES, _JUDGES = 96, 96
_NARROW = 0.6  # of the tolerance, for votes, so that a plane across two faces does not outvote either
_NOISE_LAG_PX = 4  # further apart than the blotches of stereo depth are wide


class Plane(NamedTuple):
    """`normal . p = offset`, with the normal towards the camera. `noise` is the spread of its points about it, and
    `tolerance` how far one may stray. `z` is the median of all the region's points.
    """

    normal: Vector
    offset: float
    noise: float
    tolerance: float
    z: float


@compiled_inline
def plane_tolerance(noise: float, z: float) -> float:
    """Sensor noise, plus the slow warp of depth cameras and card."""
    return 2.5 * noise + 0.001 + 0.002 * z


@compiled
def sample_region(depth: Array, k: Pinhole, regions: Regions, number: int, window: Window) -> tuple[Array, float]:
    """(N, 3) points spread over a region, clear of its outline; and the noise of their Z."""
    (across, down), cells = regions.cell_px, 0
    for j in range(window[1], window[3]):
        for i in range(window[0], window[2]):
            cells += regions.labels[j, i] == number
    step = max(1.0, math.sqrt(cells * across * down / _SAMPLES))
    points, bends, count, bent = np.empty((2 * _SAMPLES, 3)), np.empty(2 * _SAMPLES), 0, 0
    for j in range(int((window[3] - window[1]) * down / step)):
        v = regions.origin_px[1] + window[1] * down + (j + 0.5) * step
        shift = j * 0.618 - int(j * 0.618)  # so that a narrow face cannot fall between two columns
        for i in range(int((window[2] - window[0]) * across / step)):
            u = regions.origin_px[0] + window[0] * across + (i + shift) * step
            if (
                count == len(points)
                or label_at(regions, u - across, v) != number
                or label_at(regions, u + across, v) != number
            ):
                continue
            point = point_at(depth, k, u, v)
            if point[2] > 0 and label_at(regions, u, v - down) == number == label_at(regions, u, v + down):
                set_row(points, count, point)
                left, right = point_at(depth, k, u - _NOISE_LAG_PX, v)[2], point_at(depth, k, u + _NOISE_LAG_PX, v)[2]
                bends[bent] = abs(left + right - 2 * point[2])
                count, bent = count + 1, bent + (min(left, right) > 0)
    # Some bends straddle an edge, so this takes a low quantile: that of a normal law is at 1.28 sigma.
    return points[:count], quantile(bends, bent, 0.4) / 1.28


@compiled_inline
def solve_plane(x: Vector, y: Vector, z: Vector, right: Vector) -> tuple[Vector, float]:
    """Normal and offset, from the normal equations of inverse depth over lines of sight, where the noise lies."""
    solution = combine(cross(y, z), right[0], cross(z, x), right[1], cross(x, y), right[2])
    return scaled(unit(solution), -1.0), -dot(x, cross(y, z)) / math.sqrt(dot(solution, solution))


@compiled_part
def _through(points: Array, normal: Vector, offset: float, reach: float) -> tuple[Vector, float]:
    """The plane through the points near another."""
    x = y = z = right = (0.0, 0.0, 0.0)
    for n in range(len(points)):
        point = row(points, n)
        weight = max(0.0, 1 - ((dot(normal, point) - offset) / reach) ** 2) ** 2
        sight = scaled(point, 1 / point[2])
        x, y, z = moved(x, sight, weight * sight[0]), moved(y, sight, weight * sight[1]), moved(z, sight, weight)
        right = moved(right, sight, weight / point[2])
    return solve_plane(x, y, z, right) if dot(x, cross(y, z)) > 1e-12 else (normal, offset)


@compiled
def main_plane(points: Array, grain: float) -> Plane:
    """The plane with most of (N, 3) points, whose Z has the noise `grain`."""
    count, scratch = len(points), points[:, 2].copy()
    z = quantile(scratch, count, 0.5)
    reach, best, normal, offset, seed = plane_tolerance(0.8 * grain, z), -1.0, (0.0, 0.0, -1.0), -z, 1
    for _ in range(_TRIES):
        seed = (seed * 1103515245 + 12345) % (1 << 45)
        a = row(points, (seed >> 9) % count)
        trial = cross(
            moved(row(points, (seed >> 21) % count), a, -1.0), moved(row(points, (seed >> 33) % count), a, -1.0)
        )
        if dot(trial, trial) > 0:
            trial, votes = unit(trial), 0.0
            level = dot(trial, a)
            for n in range(0, count, 1 + count // _JUDGES):
                votes += max(0.0, 1 - ((dot(trial, row(points, n)) - level) / (_NARROW * reach)) ** 2)
            # A plane that the camera sees edge-on is one of flying pixels.
            if votes > best and abs(level) > 0.15 * z:
                best, normal, offset = votes, scaled(trial, -math.copysign(1, level)), -abs(level)
    for _ in range(3):
        normal, offset = _through(points, normal, offset, 1.5 * reach)
    near = 0
    for n in range(count):
        scratch[near] = abs(dot(normal, row(points, n)) - offset)
        near += scratch[near] < 1.5 * reach
    noise = 1.48 * quantile(scratch, near, 0.5)
    return Plane(normal, offset, noise, plane_tolerance(noise, z), z)
