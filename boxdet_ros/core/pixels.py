"""Compiled primitives: small vectors, the pinhole, and what one pixel says about a plane.

Throughout the fit, a cuboid is `axes` (3, 3), whose rows are its axes in the camera frame, and `bounds` (3, 2), the
coordinates of its low and high faces along them, measured from the camera. Axis 2 is the normal of the main face, the
one that fills most of the RoI, and points at the camera: `bounds[2, 1]` is that face and `bounds[2, 0]` the hidden one.
"""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline

Vector = tuple[float, float, float]
Roi = tuple[float, float, float, float]  # x1, y1, x2, y2, with pixel centres at whole numbers
# A rotated RoI: the cosine and sine of its angle, and its bounds in an image that is turned back by that angle.
Turned = tuple[float, float, Roi]

# Where a pixel's depth lies with respect to a plane.
ON, BEHIND, IN_FRONT, OCCLUDING, NO_DEPTH, OFF_IMAGE = range(6)
_MIN_OCCLUDER = 0.03  # further in front than this; cartons in one wall stand out from each other by less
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
def project_inside(depth: Array, k: Pinhole, point: Vector) -> tuple[float, float]:
    """`project`, held to the image as an RoI is."""
    u, v = project(k, point)
    return min(max(u, -0.5), depth.shape[1] - 0.5), min(max(v, -0.5), depth.shape[0] - 0.5)


@compiled_inline
def nearest_pixel(k: Pinhole, point: Vector) -> tuple[int, int]:
    """Column and row of the pixel that sees a point."""
    u, v = project(k, point)
    return int(u + 1024.5) - 1024, int(v + 1024.5) - 1024  # a cheaper floor, right for all pixels near the image


@compiled_inline
def pixels_a_metre(k: Pinhole, point: Vector, across: Vector, along: Vector) -> float:
    """How fast a line through `point` in the direction `along` moves sideways in the image when it shifts `across`."""
    u, v = project(k, point)
    across_u, across_v = project(k, moved(point, across, 1e-3))
    along_u, along_v = project(k, moved(point, along, 1e-3))
    area = (across_u - u) * (along_v - v) - (across_v - v) * (along_u - u)
    return 1e3 * abs(area) / (math.hypot(along_u - u, along_v - v) + 1e-12) + 1e-6


@compiled_inline
def probe(
    depth: Array, k: Pinhole, u: int, v: int, normal: Vector, offset: float, tolerance: float
) -> tuple[int, float]:
    """A pixel's state, and its height in metres over the plane `normal . p = offset`, whose normal faces the camera."""
    if not (0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]):
        return OFF_IMAGE, 0.0
    z = depth[np.uintp(v), np.uintp(u)]
    if z <= 0:
        return NO_DEPTH, 0.0
    height = z * dot(normal, ray(k, float(u), float(v))) - offset
    if height > tolerance:
        return (OCCLUDING if height > tolerance + _MIN_OCCLUDER else IN_FRONT), height
    return (BEHIND if height < -tolerance else ON), height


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


@compiled_inline
def median(values: Array, count: int) -> float:
    """The middle `quantile`."""
    return quantile(values, count, 0.5)


@compiled
def scan(
    depth: Array,
    color: Array,
    k: Pinhole,
    start: Vector,
    step: Vector,
    normal: Vector,
    tolerance: float,
    states: Array,
    edges: Array,
) -> None:
    """Walk a line on a plane, filling each step's depth state and colour-edge evidence."""
    offset = dot(normal, start)
    u, v = nearest_pixel(k, start)
    before = here = colour_at(color, u, v)
    for i in range(len(states)):
        states[i] = probe(depth, k, u, v, normal, offset, tolerance)[0]
        u, v = nearest_pixel(k, moved(start, step, i + 1.0))
        after = colour_at(color, u, v)
        edges[i] = edge_evidence(contrast(before, after))
        before, here = here, after


@compiled_inline
def roi_noise_px(roi: Roi) -> tuple[float, float]:
    """How far a detector's RoI sides typically stray, across and down."""
    return 1.5 + 0.025 * (roi[2] - roi[0]), 1.5 + 0.025 * (roi[3] - roi[1])


@compiled_inline
def grown(box: Roi, u: float, v: float) -> Roi:
    """Bounds that also hold the pixel."""
    return min(box[0], u), min(box[1], v), max(box[2], u), max(box[3], v)


@compiled_inline
def turned_back(turned: Turned, u: float, v: float) -> tuple[float, float]:
    """A pixel in the axes of a rotated RoI."""
    return turned[0] * u + turned[1] * v, turned[0] * v - turned[1] * u


@compiled_inline
def overshoot(box: Roi, roi: Roi) -> Roi:
    """How far each side of `box` reaches past the RoI's, in units of RoI noise."""
    across, down = roi_noise_px(roi)
    return (roi[0] - box[0]) / across, (roi[1] - box[1]) / down, (box[2] - roi[2]) / across, (box[3] - roi[3]) / down


@compiled_inline
def is_facing(bounds: Array, axis: int, side: int) -> bool:
    """Whether the camera is on the outer side of a face."""
    return bool((2 * side - 1) * bounds[axis, side] < 0)
