"""The joint fit: robust Gauss-Newton on three angles and six faces, over depth and lines of sight to edges."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled_inline, compiled_part
from boxdet_ros.core.pixels import Vector, cross, dot, moved, row, scaled, set_row, unit
from boxdet_ros.fit.marks import CREASE, CUT, HIDDEN, UNDRAWN, Marks
from boxdet_ros.fit.model import (
    FAR_FACE,
    MAIN_FACE,
    Cuboid,
    above,
    facing,
    nearest_face,
    outward,
    pass_edge,
    to_camera,
    to_local,
    within,
)
from boxdet_ros.fit.plane import Plane

NO_FACE = -1
# Errors of neighbouring readings go together, so all of a kind count for only this many.
_DEPTH_READINGS, _MARK_READINGS = 50.0, 24.0
MIN_FACING = 0.25  # depth on a face that is seen more obliquely is mostly flying pixels
_MARK_NOISE_CELLS = 0.35
_ROUNDING_PX = 2.5  # depth this near an edge belongs to neither face
_LOOSE_ANGLE, _LOOSE_FACE = 0.2, 0.05  # what is not observed stays, to within this


class Readings(NamedTuple):
    """Each `vector` (N, 3) is a point on `face` if its `end` is `NO_FACE`, else a line of sight to the edge where the
    two meet. `sigma` is in metres, and `weight` is 0 for one that is not used.
    """

    vector: Array
    face: Array
    end: Array
    sigma: Array
    weight: Array


@compiled_part
def no_readings(count: int) -> Readings:
    """Room for this many."""
    return Readings(
        np.zeros((count, 3)), np.full(count, MAIN_FACE), np.full(count, NO_FACE), np.ones(count), np.zeros(count)
    )


@compiled_part
def read_depth(cuboid: Cuboid, points: Array, plane: Plane, pixel: float, readings: Readings, start: int) -> None:
    """Give each point to the face that it is nearest to. `pixel` is the size of one there."""
    on_main, weight = math.hypot(plane.noise, 0.0005), min(1.0, _DEPTH_READINGS / len(points))
    on_side = math.hypot(on_main, 0.7 * pixel)
    for n in range(len(points)):
        face, _, other = nearest_face(cuboid, to_local(cuboid, row(points, n)))
        set_row(readings.vector, start + n, row(points, n))
        readings.face[start + n], readings.sigma[start + n] = face, on_main if face == MAIN_FACE else on_side
        clear = other < -_ROUNDING_PX * pixel and (face == MAIN_FACE or facing(cuboid, face) > MIN_FACING)
        readings.weight[start + n] = clear * weight


@compiled_inline
def _distance(cuboid: Cuboid, face: int, end: int, sight: Vector) -> float:
    """From a line of sight to an edge, which has ends."""
    (miss, point), along = pass_edge(cuboid, face, end, sight), 2 * (3 - face // 2 - end // 2)
    return abs(miss) + max(0.0, above(cuboid, along, point), above(cuboid, along + 1, point))


@compiled_part
def read_marks(cuboid: Cuboid, marks: Marks, cell: float, readings: Readings) -> None:
    """Give each mark to the nearest edge that it can be on."""
    for n in range(len(marks.kind)):
        sight, kind, best = to_local(cuboid, row(marks.sight, n)), marks.kind[n], math.inf
        for side in range(4):
            shown, gap = outward(side) * cuboid.faces[side] < 0, _distance(cuboid, MAIN_FACE, side, sight)
            if gap < best and (marks.on_main[n] or shown == (kind == CREASE)):
                best, readings.face[n], readings.end[n] = gap, MAIN_FACE, side
            for end in range(FAR_FACE + 1 if shown and not marks.on_main[n] else 0):
                gap = math.inf if end // 2 == side // 2 else _distance(cuboid, side, end, sight)
                if gap < best:
                    best, readings.face[n], readings.end[n] = gap, side, end
        set_row(readings.vector, n, row(marks.sight, n))
        readings.sigma[n] = _MARK_NOISE_CELLS * cell
        trust = 0.02 if kind == CUT else 0.3 if kind in (HIDDEN, UNDRAWN) else 1.0
        readings.weight[n] = trust * min(1.0, _MARK_READINGS / len(marks.kind))


@compiled_part
def _invert(matrix: Array) -> None:
    """In place, of a positive definite matrix. NumPy's would take longer to compile than the rest of this file."""
    for p in range(len(matrix)):
        pivot, matrix[p, p] = matrix[p, p], 1.0
        for j in range(len(matrix)):
            matrix[p, j] /= pivot
        for i in range(len(matrix)):
            if i != p:
                factor, matrix[i, p] = matrix[i, p], 0.0
                for j in range(len(matrix)):
                    matrix[i, j] -= factor * matrix[p, j]


@compiled_inline
def _pull(normal: Array, right: Array, face: int, slope: float, turn: Vector, weight: float, miss: float) -> None:
    """Add a reading's terms for one face."""
    line = 3 + face
    set_row(normal, line, moved(row(normal, line), turn, weight * slope))
    normal[line, line] += weight * slope * slope
    right[line] += weight * slope * miss


@compiled_part
def improve(cuboid: Cuboid, readings: Readings, softness: float) -> Array:
    """One step, in place. A reading that misses by `softness` sigmas counts for a quarter.

    Returns the (9, 9) covariance of turns about the camera's axes, and of the faces.
    """
    normal, right, centre = np.zeros((9, 9)), np.zeros(9), within(cuboid, 0.5, 0.5, 0.5)
    pivot, by_x = to_camera(cuboid, centre), (0.0, 0.0, 0.0)
    by_y = by_z = by_miss = by_x
    for n in range(len(readings.face)):
        if readings.weight[n] == 0:
            continue
        face, end, seen = readings.face[n], readings.end[n], row(readings.vector, n)
        push, level, by_face, by_end = row(cuboid.axes, face >> 1), cuboid.faces[face], 1.0, 0.0
        a = dot(push, seen)
        miss, reach = a - level, level / a
        if end != NO_FACE:
            other, edge = row(cuboid.axes, end >> 1), cuboid.faces[end]
            b = dot(other, seen)
            inverse = 1 / math.sqrt(a * a + b * b)
            miss, reach = (b * level - a * edge) * inverse, (a * level + b * edge) * inverse * inverse
            by_face, by_end = -b * inverse, a * inverse
            push = moved(scaled(push, by_face), other, by_end)
        turn, sigma = cross(moved(scaled(seen, reach), pivot, -1.0), push), readings.sigma[n]
        weight = readings.weight[n] * (sigma / (sigma * sigma + (miss / softness) ** 2)) ** 2
        if weight > 0 and math.isfinite(reach):
            by_x, by_y = moved(by_x, turn, weight * turn[0]), moved(by_y, turn, weight * turn[1])
            by_z, by_miss = moved(by_z, turn, weight * turn[2]), moved(by_miss, turn, weight * miss)
            _pull(normal, right, face, by_face, turn, weight, miss)
            if end != NO_FACE:
                _pull(normal, right, end, by_end, turn, weight, miss)
                normal[3 + max(face, end), 3 + min(face, end)] += weight * by_face * by_end
    for i, turns in enumerate((by_x, by_y, by_z)):
        set_row(normal, i, turns)
        right[i] = by_miss[i]
    for i in range(9):
        normal[i, i] += 1 / (_LOOSE_ANGLE if i < 3 else _LOOSE_FACE) ** 2
        for j in range(i):
            normal[j, i] = normal[i, j]
    _invert(normal)
    change = np.zeros(9)
    for i in range(9):
        for j in range(9):
            change[i] += normal[i, j] * right[j]

    x, z, turn = row(cuboid.axes, 0), row(cuboid.axes, 2), (change[0], change[1], change[2])
    z = unit(moved(z, cross(turn, z), 1.0))
    y = unit(cross(z, moved(x, cross(turn, x), 1.0)))
    for axis, direction in enumerate((cross(y, z), y, z)):
        set_row(cuboid.axes, axis, direction)
        shift = dot(direction, pivot) - centre[axis]
        cuboid.faces[2 * axis + 1] += change[4 + 2 * axis] + shift
        cuboid.faces[2 * axis] = min(
            cuboid.faces[2 * axis] + change[3 + 2 * axis] + shift, cuboid.faces[2 * axis + 1] - 0.001
        )
    return normal
