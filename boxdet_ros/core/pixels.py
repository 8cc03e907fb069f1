"""Compiled primitives: small vectors, the pinhole, and the contrast between two pixels."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline

Vector = tuple[float, float, float]
_EDGE_CONTRAST = 0.09  # half-way between the grain of cardboard and the line between two cartons


@compiled_inline
def dot(a: Vector, b: Vector) -> float:
    """Scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled_inline
def cross(a: Vector, b: Vector) -> Vector:
    """Vector product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled_inline
def scaled(a: Vector, factor: float) -> Vector:
    """`a * factor`."""
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled_inline
def moved(a: Vector, direction: Vector, distance: float) -> Vector:
    """`a + direction * distance`."""
    return a[0] + direction[0] * distance, a[1] + direction[1] * distance, a[2] + direction[2] * distance


@compiled_inline
def unit(a: Vector) -> Vector:
    """`a` at length 1."""
    return scaled(a, 1 / math.sqrt(dot(a, a)))


@compiled_inline
def row(matrix: Array, i: int) -> Vector:
    """The first three numbers of a row."""
    return float(matrix[i, 0]), float(matrix[i, 1]), float(matrix[i, 2])


@compiled_inline
def set_row(matrix: Array, i: int, a: Vector) -> None:
    """Store a vector in a row."""
    matrix[i, 0], matrix[i, 1], matrix[i, 2] = a


@compiled_inline
def combine(a: Vector, along_a: float, b: Vector, along_b: float, c: Vector, along_c: float) -> Vector:
    """The point with these coordinates on three axes."""
    return moved(moved(scaled(a, along_a), b, along_b), c, along_c)


@compiled_inline
def ray(k: Pinhole, u: float, v: float) -> Vector:
    """The point at Z = 1 that a pixel sees."""
    return (u - k[2]) / k[0], (v - k[3]) / k[1], 1.0


@compiled_inline
def project(k: Pinhole, point: Vector) -> tuple[float, float]:
    """The pixel that sees a point. A point behind the camera lands far off the image."""
    inverse = 1 / max(point[2], 1e-6)
    return k[0] * point[0] * inverse + k[2], k[1] * point[1] * inverse + k[3]


@compiled_inline
def nearest_pixel(k: Pinhole, point: Vector) -> tuple[int, int]:
    """Column and row of the pixel that sees a point."""
    u, v = project(k, point)
    return int(u + 1024.5) - 1024, int(v + 1024.5) - 1024  # a cheaper floor, right for all pixels near the image


@compiled_inline
def colour_at(color: Array, u: int, v: int) -> Vector:
    """RGB of the nearest pixel inside the image."""
    u, v = min(max(u, 0), color.shape[1] - 1), min(max(v, 0), color.shape[0] - 1)
    line, column = np.uintp(v), np.uintp(u)  # unsigned, so that Numba leaves out its test for negative indices
    return float(color[line, column, 0]), float(color[line, column, 1]), float(color[line, column, 2])


@compiled_inline
def contrast(a: Vector, b: Vector) -> float:
    """Change of colour relative to brightness, so the same in light and shade. Negative when `b` is the darker."""
    sum_a, sum_b = a[0] + a[1] + a[2], b[0] + b[1] + b[2]
    change = abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2])
    return math.copysign(change / (0.5 * (sum_a + sum_b) + 45), sum_b - sum_a)


@compiled_inline
def edge_evidence(step: float) -> float:
    """A contrast as 0 to 1. It saturates, so that black print counts for no more than a faint carton edge."""
    return step * step / (step * step + _EDGE_CONTRAST * _EDGE_CONTRAST)


@compiled
def quantile(values: Array, count: int, share: float) -> float:
    """A quantile of `values[:count]`, which are reordered; 0 of none. Quickselect, with nothing allocated."""
    low, high, middle = 0, count - 1, int(count * share)
    while low < high:
        pivot, i, j = values[middle], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < middle else low), (j if middle < i else high)
    return float(values[middle]) if count else 0.0
