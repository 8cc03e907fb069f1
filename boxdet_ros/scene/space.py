"""The one model of space: free, occupied or unknown. Loads, clearance, remembered sizes and leftovers all read it.

Space in front of a depth reading is free, and space behind one is unknown. So is space along a ray with no reading,
unless the hole is an ordinary one: a speck, or a shadow in which colour shows the surface beside it running on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import Vector, colour_at, combine, contrast, dot, moved, nearest_pixel, ray, row, scaled
from boxdet_ros.core.solids import outside_by, window

# What a view says of a point. BLIND is a hole that may be a thing; VOID is one with no end, as where the room runs out
# of the sensor's range.
FREE, SURFACE, HIDDEN, OUTSIDE, HOLE, BLIND, VOID = range(7)

OBSTACLE_M2 = 0.0004  # a 2 cm square; less than this is noise
EDGE_PX = 3.0  # depth cameras fatten, round and misplace an edge by this much
_SPECK, _SPECK_PX = 0.025, 8  # a hole narrower than either is a dropout, or the rim of a step
_WIDEST_SHADOW = 0.12  # behind a carton, from a projector up to 25 cm beside the lens
_WIDEST_THING = 0.5
_SAME_COLOUR = 0.25  # contrast across one surface, with its grain and shading
_SPACING = 0.008  # of the pixels in which an obstacle is looked for
_LATTICE, _MAX_STEPS = 0.012, 20  # spacing of the points at which a volume is read, and their most along an edge
_WAYS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (1, -1), (-1, 1))


class View(NamedTuple):
    """A frame, as compiled code takes it."""

    depth: Array
    color: Array
    k: Pinhole

    @classmethod
    def of(cls, frame: Frame) -> "View":
        """It shares the frame's images."""
        return cls(frame.depth, frame.color, frame.camera.intrinsics)


class Survey(NamedTuple):
    """The shares of a face or volume that are in each state, and the mean square height of `surface` over a face."""

    free: float
    surface: float
    hidden: float
    outside: float
    hole: float
    blind: float
    void: float
    variance: float


def as_vector(values: Sequence[float]) -> Vector:
    """Three numbers, as compiled code takes them."""
    return float(values[0]), float(values[1]), float(values[2])


@compiled_inline
def judge_hole(view: View, u: int, v: int, z: float, farthest: float) -> int:
    """HOLE, BLIND or VOID, for a pixel with no depth whose ray matters at Z = `z`.

    Only a surface nearer than `farthest` can be the one that runs on through the hole.
    """
    height, width = view.depth.shape
    pixel, own = z / view.k[0], colour_at(view.color, u, v)
    narrowest, across, alike, endless, endless_alike = math.inf, 0.0, 0, 0, 0
    for way in range(8):
        (du, dv), reach, found = _WAYS[way], 1, 0.0
        x, y = u + du, v + dv
        while 0 <= x < width and 0 <= y < height and reach * pixel < _WIDEST_THING:
            found = float(view.depth[np.uintp(y), np.uintp(x)])
            if found > 0:
                break
            reach += 1 + reach // 4
            x, y = u + du * reach, v + dv * reach
        across = across * (way % 2) + reach * math.sqrt(du * du + dv * dv)
        if way % 2:
            narrowest = min(narrowest, across)
            if narrowest < max(_SPECK_PX, _SPECK / pixel):
                return HOLE
        beyond = colour_at(view.color, x + du * int(EDGE_PX), y + dv * int(EDGE_PX))
        same = abs(contrast(own, beyond)) < _SAME_COLOUR
        alike += same and 0 < found < farthest
        endless += found <= 0
        endless_alike += found <= 0 and (same or own[0] + own[1] + own[2] > beyond[0] + beyond[1] + beyond[2])
    if endless >= 3 and endless_alike:  # not a dark thing against the distance
        return VOID
    return HOLE if alike and narrowest * pixel < _WIDEST_SHADOW else BLIND


@compiled_inline
def state_at(view: View, point: Vector, normal: Vector, margin: float) -> tuple[int, float]:
    """The state of a point, and how far the reading lies in front of it.

    With a `normal`, the point is on a face and that is the height over the face; with zeros, it is taken along Z.
    """
    u, v = nearest_pixel(view.k, point)
    if not (point[2] > 0 and 0 <= v < view.depth.shape[0] and 0 <= u < view.depth.shape[1]):
        return OUTSIDE, 0.0
    z, on_face = float(view.depth[np.uintp(v), np.uintp(u)]), dot(normal, normal) > 0
    if z <= 0:
        return judge_hole(view, u, v, point[2], point[2] + _WIDEST_SHADOW if on_face else math.inf), 0.0
    ahead = z * dot(normal, ray(view.k, float(u), float(v))) - dot(normal, point) if on_face else point[2] - z
    return (HIDDEN if ahead > margin else FREE if ahead < -margin else SURFACE), ahead


@compiled
def lattice(solid: Array, low: Vector, high: Vector) -> Array:
    """(N, 3) points that fill the volume between two corners, given in the coordinates of a (5, 3) solid."""
    span = moved(high, low, -1.0)
    a = min(int(abs(span[0]) / _LATTICE) + 1, _MAX_STEPS)
    b = min(int(abs(span[1]) / _LATTICE) + 1, _MAX_STEPS)
    c = min(int(abs(span[2]) / _LATTICE) + 1, _MAX_STEPS)
    points, n = np.empty((a * b * c, 3)), 0
    for i in range(a):
        for j in range(b):
            for m in range(c):
                x, y, z = (i + 0.5) / a * span[0], (j + 0.5) / b * span[1], (m + 0.5) / c * span[2]
                place = combine(row(solid, 0), low[0] + x, row(solid, 1), low[1] + y, row(solid, 2), low[2] + z)
                points[n, 0], points[n, 1], points[n, 2] = moved(place, row(solid, 3), 1.0)
                n += 1
    return points


@compiled
def _read(view: View, points: Array, normal: Vector, margin: float) -> tuple[Array, Survey]:
    states, counts, total, squares = np.empty(len(points), np.int64), np.zeros(7), 0.0, 0.0
    for n in range(len(points)):
        state, ahead = state_at(view, row(points, n), normal, margin)
        states[n] = state
        counts[state] += 1 / len(points)
        if state == SURFACE:
            total, squares = total + ahead, squares + ahead * ahead
    seen = max(counts[SURFACE] * len(points), 1.0)
    variance = max(squares / seen - (total / seen) ** 2, 0.0)
    return states, Survey(counts[0], counts[1], counts[2], counts[3], counts[4], counts[5], counts[6], variance)


@compiled
def survey(view: View, solid: Array, low: Vector, high: Vector, face: int, margin: float) -> Survey:
    """What a view says of the volume between two corners of a (5, 3) solid, or of a patch on its `face` (else -1)."""
    normal = scaled(row(solid, max(face, 0) // 2), 0.0 if face < 0 else 2.0 * (face % 2) - 1)
    return _read(view, lattice(solid, low, high), normal, margin)[1]


def unknown_points(view: View, points: Array, margin: float) -> Array:
    """Those of (N, 3) points that are in the image, but hidden or in a hole that may be a thing."""
    states = _read(view, points, (0.0, 0.0, 0.0), margin)[0]
    return points[(states == HIDDEN) | (states >= BLIND)]


@compiled
def occupied_area(view: View, part: Array, tolerance: float) -> float:
    """Square metres, as the camera sees them, of surface in a (1, 5, 3) solid.

    Pixels that fly across a step are left out.
    """
    depth, k = view.depth, view.k
    x1, y1, x2, y2 = window(part[0], k, 0.0, depth.shape[0] - 1, depth.shape[1] - 1)
    step, area = max(1, int(_SPACING * k[0] / max(part[0, 3, 2], 0.3))), 0.0
    normal, half = row(part[0], 2), part[0, 4, 2]
    level, slope = dot(normal, row(part[0], 3)), normal[0] / k[0]
    for v in range(max(y1, 1), y2, step):
        line, start = depth[v], dot(normal, ray(k, 0.0, float(v)))
        for u in range(max(x1, 1), x2, step):
            z = float(line[np.uintp(u)])
            # Most pixels lie below the solid, which one axis shows.
            if abs(z * (start + slope * u) - level) >= half or z <= 0:
                continue
            if outside_by(part, 0, scaled(ray(k, float(u), float(v)), z)) < 0:
                jump = max(abs(depth[v, u + 1] - depth[v, u - 1]), abs(depth[v + 1, u] - depth[v - 1, u]))
                area += (jump < 2 * tolerance + 8 * z / k[0]) * (step * z) ** 2 / (k[0] * k[1])
    return area


@dataclass(frozen=True)
class Space:
    """This view, and recent ones from other places: newest first, each with its `view_from_camera` (4, 4)."""

    view: View
    earlier: Sequence[tuple[View, Array]] = ()

    def unknown_share(self, solid: Array, low: Vector, high: Vector, margin: float) -> float:
        """Of the volume between two corners of a (5, 3) solid, the share that was not seen free.

        Where this view is blocked, ends or has no reading, the newest view that reached the place decides.
        """
        points, unknown = lattice(solid, low, high), 0
        count = len(points)
        for view, view_from_camera in ((self.view, np.eye(4)), *self.earlier):
            there = points @ view_from_camera[:3, :3].T + view_from_camera[:3, 3]
            states = _read(view, there, (0.0, 0.0, 0.0), margin)[0]
            unknown += int(np.count_nonzero(states == SURFACE))
            points = points[(states == HIDDEN) | (states == OUTSIDE) | (states >= BLIND)]
        return (unknown + len(points)) / count
