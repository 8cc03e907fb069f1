"""Tests of points and cuboids against cuboids.

A solid is (5, 3): three axes, centre, half sizes, in the camera frame.
"""

import math
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import Vector, combine, cross, dot, moved, project, row


def as_solids(boxes: Sequence[Box]) -> Array:
    """(N, 5, 3) solids of boxes."""
    solids = np.empty((len(boxes), 5, 3))
    if boxes:
        solids[:, :3] = np.array([box.rotation for box in boxes]).swapaxes(1, 2)
        solids[:, 3], solids[:, 4] = [box.position for box in boxes], np.array([box.size for box in boxes]) / 2
    return solids


def carried(solids: Array, transform: Array) -> Array:
    """(N, 5, 3) solids in another frame, given `other_from_own` (4, 4)."""
    solids = solids.copy()
    solids[:, :4] = solids[:, :4] @ transform[:3, :3].T
    solids[:, 3] += transform[:3, 3]
    return solids


@compiled
def part_of(solids: Array, i: int, low: Vector, high: Vector) -> Array:
    """(1, 5, 3) the solid between two corners given in the coordinates of solid `i`."""
    part = solids[i : i + 1].copy()
    for axis in range(3):
        part[0, 4, axis] = (high[axis] - low[axis]) / 2
        for column in range(3):
            part[0, 3, column] += solids[i, axis, column] * (high[axis] + low[axis]) / 2
    return part


@compiled_inline
def outside_by(solids: Array, i: int, point: Vector) -> float:
    """Metres by which a point is outside solid `i`, along its worst axis; negative inside."""
    x, y, z = point[0] - solids[i, 3, 0], point[1] - solids[i, 3, 1], point[2] - solids[i, 3, 2]
    worst = -1e9
    for axis in range(3):
        worst = max(
            worst, abs(solids[i, axis, 0] * x + solids[i, axis, 1] * y + solids[i, axis, 2] * z) - solids[i, 4, axis]
        )
    return worst


@compiled
def window(solid: Array, k: Pinhole, margin: float, height: int, width: int) -> tuple[int, int, int, int]:
    """Pixels x1, y1, x2, y2 that can see a (5, 3) solid grown by `margin`, within the image."""
    box = (math.inf, math.inf, -math.inf, -math.inf)
    for n in range(8):
        a, b, c = (
            (solid[4, 0] + margin) * (n % 2 * 2 - 1),
            (solid[4, 1] + margin) * (n // 2 % 2 * 2 - 1),
            (solid[4, 2] + margin) * (n // 4 * 2 - 1),
        )
        u, v = project(k, moved(combine(row(solid, 0), a, row(solid, 1), b, row(solid, 2), c), row(solid, 3), 1.0))
        box = min(box[0], u), min(box[1], v), max(box[2], u), max(box[3], v)
    return (
        int(min(max(box[0], 0), width)),
        int(min(max(box[1], 0), height)),
        int(max(min(box[2] + 1, width), 0)),
        int(max(min(box[3] + 1, height), 0)),
    )


@compiled_inline
def _reach(solid: Array, direction: Vector) -> float:
    reach = 0.0
    for axis in range(3):
        reach += solid[4, axis] * abs(dot(row(solid, axis), direction))
    return reach


@compiled
def touching(part: Array, solids: Array, margin: float) -> list[int]:
    """Which solids come within `margin` of a (1, 5, 3) solid; with a negative margin, which sink that far into it."""
    found, own = [], part[0]
    for i in range(len(solids)):
        other = solids[i]
        apart = moved(row(other, 3), row(own, 3), -1.0)
        for n in range(15):
            axis = (
                row(own, n) if n < 3 else row(other, n - 3) if n < 6 else cross(row(own, n % 3), row(other, n // 3 - 2))
            )
            length = math.sqrt(dot(axis, axis))
            if length > 0.1 and abs(dot(apart, axis)) > _reach(own, axis) + _reach(other, axis) + margin * length:
                break
        else:
            found.append(i)
    return found
