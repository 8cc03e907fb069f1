"""Joint least squares over all faces and edges in view: three angles and six face offsets, with their covariance."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import (
    NO_DEPTH,
    Vector,
    combine,
    cross,
    dot,
    is_facing,
    median,
    moved,
    nearest_pixel,
    pixels_a_metre,
    probe,
    ray,
    row,
    scaled,
    set_row,
    unit,
)
from boxdet_ros.fit.edges import STATIONS, trace_edge

MAIN_FACE, HIDDEN_FACE = 5, 4
_MAIN_GRID, _SIDE_GRID = 13, 8
_RIM_PX = 3.0  # depth cameras round off this much of a face
_MIN_FACING = 0.3  # on a face seen more obliquely, a pixel's shift of the depth image outweighs its depth
_MIN_FACE_POINTS = 16
# Errors are shared between neighbours, so a face or an edge counts as only this many independent readings.
_FACE_READINGS, _EDGE_READINGS = 25.0, 4.0
_MAX_READINGS = _MAIN_GRID**2 + 2 * _SIDE_GRID**2 + 10 * STATIONS
# Columns of a reading: a point (depth) or a ray (edge), then these. END is -1 for depth.
_FACE, _END, _SIGMA, _WEIGHT = 3, 4, 5, 6


@compiled
def _read_face(
    depth: Array,
    k: Pinhole,
    noise: float,
    tolerance: float,
    axes: Array,
    bounds: Array,
    face: int,
    readings: Array,
    count: int,
) -> int:
    """Append the depth points of one face. Returns the new count, unchanged if too little of the face is seen."""
    a, grid = face // 2, _MAIN_GRID if face == MAIN_FACE else _SIDE_GRID
    b, c, sign = (a + 1) % 3, (a + 2) % 3, 2.0 * (face % 2) - 1
    normal, offset = scaled(row(axes, a), sign), sign * bounds[a, face % 2]
    centre = combine(
        normal, offset, row(axes, b), (bounds[b, 0] + bounds[b, 1]) / 2, row(axes, c), (bounds[c, 0] + bounds[c, 1]) / 2
    )
    facing = -offset / math.sqrt(dot(centre, centre))
    reach_b = bounds[b, 1] - bounds[b, 0] - 2 * _RIM_PX / pixels_a_metre(k, centre, row(axes, b), row(axes, c))
    reach_c = bounds[c, 1] - bounds[c, 0] - 2 * _RIM_PX / pixels_a_metre(k, centre, row(axes, c), row(axes, b))
    if min(reach_b, reach_c) <= 0 or (face != MAIN_FACE and facing < _MIN_FACING):
        return count
    pixel, heights, found = centre[2] / k[0], np.empty(grid * grid), count
    for n in range(grid * grid):
        point = moved(
            moved(centre, row(axes, b), reach_b * (n % grid / (grid - 1) - 0.5)),
            row(axes, c),
            reach_c * (n // grid / (grid - 1) - 0.5),
        )
        u, v = nearest_pixel(k, point)
        state, height = probe(depth, k, u, v, normal, offset, tolerance)
        if state < NO_DEPTH and abs(height) < 2 * tolerance + (0 if face == MAIN_FACE else 4 * pixel):
            set_row(readings, found, scaled(ray(k, float(u), float(v)), float(depth[v, u])))
            heights[found - count] = height
            found += 1
    if found - count < _MIN_FACE_POINTS:
        return count
    bounds[a, face % 2] += sign * median(heights, found - count)
    for n in range(count, found):
        readings[n, _FACE], readings[n, _END] = face, -1
        readings[n, _SIGMA] = math.sqrt((noise * facing) ** 2 + 0.25 * (1 - facing**2) * pixel**2 + 0.0005**2)
        readings[n, _WEIGHT] = _FACE_READINGS / grid**2
    return found


@compiled_inline
def _local(axes: Array, vector: Vector) -> Vector:
    return dot(row(axes, 0), vector), dot(row(axes, 1), vector), dot(row(axes, 2), vector)


@compiled
def _step(readings: Array, count: int, softness: float, axes: Array, bounds: Array) -> Array:
    """One robust Gauss-Newton step, in place.

    Returns the (9, 9) covariance of turns about the centre and of the faces.
    """
    normal, right, slope = np.zeros((9, 9)), np.zeros(9), np.zeros(5)
    centre = ((bounds[0, 0] + bounds[0, 1]) / 2, (bounds[1, 0] + bounds[1, 1]) / 2, (bounds[2, 0] + bounds[2, 1]) / 2)
    for i in range(9):
        normal[i, i] = 25.0 if i < 3 else 400.0  # what is not observed stays, to within 0.2 rad and 5 cm
    push = np.zeros((1, 3))
    for n in range(count):
        face, end, seen = int(readings[n, _FACE]), int(readings[n, _END]), _local(axes, row(readings, n))
        a, at_face = face // 2, bounds[face // 2, face % 2]
        push[0, 0] = push[0, 1] = push[0, 2] = 0.0
        if end < 0:
            end, slope[4] = face, 0.0
            push[0, a], miss, along_ray = 1.0, seen[a] - at_face, at_face / seen[a]
        else:
            b, at_end = end // 2, bounds[end // 2, end % 2]
            length = math.sqrt(seen[a] ** 2 + seen[b] ** 2)
            push[0, a], push[0, b] = -seen[b] / length, seen[a] / length
            miss, along_ray = (
                -(push[0, a] * at_face + push[0, b] * at_end),
                (seen[a] * at_face + seen[b] * at_end) / length**2,
            )
            slope[4] = push[0, b]
        slope[0], slope[1], slope[2] = cross(moved(scaled(seen, along_ray), centre, -1.0), row(push, 0))
        slope[3], sigma, columns = push[0, a], readings[n, _SIGMA], (0, 1, 2, 3 + face, 3 + end)
        weight = readings[n, _WEIGHT] / sigma**2 / (1 + (miss / (softness * sigma)) ** 2) ** 2
        for i in range(5):
            right[columns[i]] += weight * slope[i] * miss
            for j in range(5):
                normal[columns[i], columns[j]] += weight * slope[i] * slope[j]
    covariance, change = np.linalg.inv(normal).T, np.zeros(9)
    for i in range(9):
        for j in range(9):
            change[i] += covariance[i, j] * right[j]

    x, y, z = row(axes, 0), row(axes, 1), row(axes, 2)
    pivot, turn = combine(x, centre[0], y, centre[1], z, centre[2]), combine(x, change[0], y, change[1], z, change[2])
    z = unit(moved(z, cross(turn, z), 1.0))
    y = unit(cross(z, moved(x, cross(turn, x), 1.0)))
    set_row(axes, 0, cross(y, z))
    set_row(axes, 1, y)
    set_row(axes, 2, z)
    for face in range(6):
        bounds[face // 2, face % 2] += change[3 + face] + dot(row(axes, face // 2), pivot) - centre[face // 2]
    return covariance


@compiled
def refine(
    depth: Array,
    color: Array,
    k: Pinhole,
    noise: float,
    tolerance: float,
    axes: Array,
    bounds: Array,
    first: bool,
    foot_is_edge: bool,
    reports: Array,
) -> tuple[Array, int]:
    """Read all faces and edges in view and fit the cuboid to them, in place. Returns the covariance and a bit for each
    face with depth.

    `reports` (4, 6) gets the main face's edges. The far edge of the sides is read only if `foot_is_edge`.
    """
    readings, count = np.empty((_MAX_READINGS, 7)), 0
    has_depth = np.zeros(6, np.bool_)
    for face in range(6):
        if is_facing(bounds, face // 2, face % 2):
            found = _read_face(depth, k, noise, tolerance, axes, bounds, face, readings, count)
            has_depth[face], count = found > count, found
    pixels, unused = np.empty((STATIONS, 2)), np.empty(6)
    for face in range(6):
        for end in range(5):
            if (
                face // 2 == end // 2
                or not (face == MAIN_FACE or has_depth[face])
                or (end == HIDDEN_FACE and not foot_is_edge)
            ):
                continue
            if face != MAIN_FACE and is_facing(bounds, end // 2, end % 2):
                continue
            report = reports[end] if face == MAIN_FACE else unused
            found, noise_px = trace_edge(
                depth, color, k, tolerance, axes, bounds, face, end, 3 if first else 1, pixels, report
            )
            # Two planes fix the edge between them, and do so even if colour and depth are slightly misregistered.
            if has_depth[end]:
                continue
            z = combine(row(axes, 0), bounds[0, 0], row(axes, 1), bounds[1, 0], row(axes, 2), bounds[2, 1])[2]
            for n in range(min(found, _MAX_READINGS - count)):
                set_row(readings, count, ray(k, pixels[n, 0], pixels[n, 1]))
                readings[count, _FACE], readings[count, _END] = face, end
                readings[count, _SIGMA], readings[count, _WEIGHT] = noise_px * z / k[0], _EDGE_READINGS / STATIONS
                count += 1
    _step(readings, count, 20.0 if first else 10.0, axes, bounds)
    _step(readings, count, 6.0, axes, bounds)
    return _step(readings, count, 4.0, axes, bounds), sum([1 << face for face in range(6) if has_depth[face]])
