"""How well a fitted cuboid explains the depth and the RoI."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.geometry.pixels import (
    BEHIND, IN_FRONT, ON, Roi, combine, dot, grown, median, moved, nearest_pixel, overshoot, pixels_a_metre, probe, project,
    row, scaled,
)

_GRID = 11


@compiled
def survey_face(depth: Array, k: Pinhole, tolerance: float, axes: Array, bounds: Array, face: int) -> tuple[float, float, float, float, float]:
    """Shares of a face that are seen, and seen through; corners seen through (0 to 4); bulge and roughness in metres."""
    a, sign = face // 2, 2.0 * (face % 2) - 1
    b, c, normal, offset = (a + 1) % 3, (a + 2) % 3, scaled(row(axes, a), sign), sign * bounds[a, face % 2]
    along_b, along_c = row(axes, b), row(axes, c)
    centre = combine(normal, offset, along_b, (bounds[b, 0] + bounds[b, 1]) / 2, along_c, (bounds[c, 0] + bounds[c, 1]) / 2)
    reach_b = max(0.0, bounds[b, 1] - bounds[b, 0] - 4 / pixels_a_metre(k, centre, along_b, along_c))
    reach_c = max(0.0, bounds[c, 1] - bounds[c, 0] - 4 / pixels_a_metre(k, centre, along_c, along_b))
    seen, through, corners, rough = 0, 0, 0.0, np.empty(_GRID * _GRID)
    # Sums for a parabola along each axis: count, height, square, square squared, height times square.
    sums = np.zeros((2, 5))
    for n in range(_GRID * _GRID):
        s, t = (n % _GRID + 0.5) / _GRID - 0.5, (n // _GRID + 0.5) / _GRID - 0.5
        u, v = nearest_pixel(k, moved(moved(centre, along_b, reach_b * s), along_c, reach_c * t))
        state, height = probe(depth, k, u, v, normal, offset, 2 * tolerance)
        through += state == BEHIND
        if min(abs(s), abs(t)) > 0.42 and state not in (ON, IN_FRONT):
            corners += 1.0 if state == BEHIND else 0.6
        if state == ON:
            rough[seen] = abs(height)
            seen += 1
            for axis, square in enumerate((4 * s * s, 4 * t * t)):
                for column, value in enumerate((1.0, height, square, square * square, height * square)):
                    sums[axis, column] += value
    bulge = 0.0
    for axis in range(2):
        count, height, square = sums[axis, 0], sums[axis, 1], sums[axis, 2]
        bend = (height * square - count * sums[axis, 4]) / (count * sums[axis, 3] - square * square + 1e-9)
        bulge = bend if abs(bend) > abs(bulge) else bulge
    return seen / _GRID**2, through / _GRID**2, corners, bulge, 1.48 * median(rough, seen)


@compiled
def survey_roi(k: Pinhole, roi: Roi, samples: Array, tolerance: float, axes: Array, bounds: Array) -> tuple[float, float, float, float]:
    """Of the RoI's weight, the shares on the cuboid and seen through it; and how far it falls short of the RoI, and overshoots."""
    on, through, total = 0.0, 0.0, 1e-9
    for n in range(len(samples)):
        if samples[n, 3] > 0:
            near, far, outside = 0.0, math.inf, -math.inf
            for axis in range(3):
                place = dot(row(axes, axis), row(samples, n))
                low, high = bounds[axis, 0] / place, bounds[axis, 1] / place
                near, far = max(near, min(low, high)), min(far, max(low, high))
                outside = max(outside, bounds[axis, 0] - place, place - bounds[axis, 1])
            total += samples[n, 3]
            if abs(outside) < 1.5 * tolerance:
                on += samples[n, 3]
            elif near <= far and near < 1:
                through += samples[n, 3]
    box = (math.inf, math.inf, -math.inf, -math.inf)
    for n in range(8):
        u, v = project(k, combine(row(axes, 0), bounds[0, n % 2], row(axes, 1), bounds[1, n // 2 % 2], row(axes, 2), bounds[2, 1 - n // 4]))
        box = grown(box, u, v)
        if n == 3:
            over = max(overshoot(box, roi))
    return on / total, through / (on + through + 1e-9), -min(overshoot(box, roi)), over
