"""Points along a region's outline and creases, each with what depth says of the place."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled_inline, compiled_part
from boxdet_ros.core.pixels import Vector, dot, moved, ray, set_row
from boxdet_ros.fit.model import label_at, point_at
from boxdet_ros.fit.plane import Plane, Window

# What lies beyond a mark: something level with it, or further away; another face of the carton; something in front;
# the image's border; or more of the same with no outline between, where only an RoI ends.
LEVEL, DROP, CREASE, HIDDEN, CUT, UNDRAWN = range(6)
_RIM_MARKS = 120
_DRAWN, _FOLDED = 0.2, 0.35  # of the outline and crease maps
_CLEAR_CELLS = 2.5  # depth this far from an outline is past its rounding and misregistration
_ROUNDED_PX, _HOLE_CELLS = 3, 16
MIN_RELIEF = 0.010  # thinner things than this are paper and pictures
_STEEPEST_RISE = 3.0  # of a floor in front of a foot, along the line of sight, over the distance across it


class Marks(NamedTuple):
    """For each: its line of `sight` (N, 3), its `kind`, whether it bounds the main face, the point that lies `beyond`
    it (N, 3), and the `neighbour` region there.
    """

    sight: Array
    kind: Array
    on_main: Array
    beyond: Array
    neighbour: Array


@compiled_inline
def _value(values: Array, j: int, i: int) -> float:
    return float(values[min(max(j, 0), values.shape[0] - 1), min(max(i, 0), values.shape[1] - 1)])


@compiled_inline
def _pixel(regions: Regions, i: float, j: float) -> tuple[float, float]:
    """That of a place on the grid, where cells have their middles at whole numbers."""
    (x, y), (across, down) = regions.origin_px, regions.cell_px
    return x + (i + 0.5) * across - 0.5, y + (j + 0.5) * down - 0.5


@compiled_inline
def _first_depth(depth: Array, k: Pinhole, u: float, v: float, du: float, dv: float, steps: int) -> Vector:
    """The first reading from `_CLEAR_CELLS` steps on, past a sensor's shadow or a hole."""
    for step in range(steps):
        point = point_at(depth, k, u + (_CLEAR_CELLS + step) * du, v + (_CLEAR_CELLS + step) * dv)
        if point[2] > 0:
            break
    return point


@compiled_inline
def _meets(depth: Array, k: Pinhole, u: float, v: float, du: float, dv: float, z: float, tolerance: float) -> bool:
    """Whether the surface beyond a rim runs on to touch it at `z`, as a floor does, and so hides none of it."""
    near = point_at(depth, k, u + _CLEAR_CELLS * du, v + _CLEAR_CELLS * dv)[2]
    far = point_at(depth, k, u + 2 * _CLEAR_CELLS * du, v + 2 * _CLEAR_CELLS * dv)[2]
    return far > 0 and abs(2 * near - far - z) < tolerance + 0.4 * (near - far)


@compiled_inline
def _side_width(depth: Array, k: Pinhole, plane: Plane, u: float, v: float, du: float, dv: float) -> float:
    """Steps from the rim in to the main face, where depth shows a narrow side there that no line was drawn for: the
    carton's own, which faces the camera and falls away, or a taller neighbour's.
    """
    sight, step_px, below = ray(k, u, v), abs(du + dv), 0
    along = moved(sight, plane.normal, -dot(sight, plane.normal))
    sign = -1 if along[0] * du + along[1] * dv < 0 else 1
    for px in range(int(2 * _CLEAR_CELLS * step_px)):
        point = point_at(depth, k, u - px * du / step_px, v - px * dv / step_px)
        if point[2] > 0 and sign * (dot(plane.normal, point) - plane.offset) < plane.tolerance:
            below = px if sign < 0 else below  # a side that steep may give no depth
            break
        below = px + 1 if point[2] > 0 else below
    return (below - 1) / step_px if below > _ROUNDED_PX else 0.0


@compiled_part
def _mark_rim(
    depth: Array, k: Pinhole, regions: Regions, plane: Plane, i: int, j: int, di: int, dj: int, marks: Marks, n: int
) -> None:
    """Fill mark `n`, between the cell (i, j) and the one outside it."""
    total = moment = fold = 0.0
    for step in range(-1, 3):
        strength = _value(regions.outline, j + step * dj, i + step * di)
        total, moment = total + strength, moment + strength * step
        fold = max(fold, _value(regions.crease, j + (step - 2) * dj, i + (step - 2) * di))
    out = (moment + 0.5 * _DRAWN) / (total + _DRAWN)
    u, v = _pixel(regions, i + out * di, j + out * dj)
    du, dv, sight = di * regions.cell_px[0], dj * regions.cell_px[1], ray(k, u, v)
    inner, outer = _first_depth(depth, k, u, v, -du, -dv, _HOLE_CELLS), _first_depth(depth, k, u, v, du, dv, 4)
    on_main = fold < _FOLDED and (inner[2] == 0 or dot(plane.normal, inner) - plane.offset > -1.5 * plane.tolerance)
    z = plane.offset / dot(plane.normal, sight) if on_main or inner[2] == 0 else inner[2]
    across = _CLEAR_CELLS * abs(du + dv) * z / k[0] * (1 if on_main else 2)
    rise, kind = dot(plane.normal, outer) - plane.offset, LEVEL
    on_grid = 0 <= i + 2 * di < regions.labels.shape[1] and 0 <= j + 2 * dj < regions.labels.shape[0]
    if not (on_grid and 0 <= u + 1.5 * du <= depth.shape[1] - 1 and 0 <= v + 1.5 * dv <= depth.shape[0] - 1):
        kind = CUT
    elif (
        outer[2] > 0 and z - outer[2] > plane.tolerance + _STEEPEST_RISE * across and (rise > MIN_RELIEF or not on_main)
    ):
        kind = LEVEL if _meets(depth, k, u, v, du, dv, z, plane.tolerance) else HIDDEN
    elif outer[2] > z and rise < -max(MIN_RELIEF, 1.5 * plane.tolerance):
        kind = DROP
    elif total < _DRAWN and outer[2] > 0 and abs(rise) < plane.tolerance:
        kind = UNDRAWN
    back = _side_width(depth, k, plane, u, v, du, dv) if on_main and kind != CUT else 0.0
    set_row(marks.sight, n, ray(k, u - back * du, v - back * dv))
    set_row(marks.beyond, n, outer)
    marks.kind[n], marks.on_main[n] = kind, on_main
    marks.neighbour[n] = label_at(regions, u + _CLEAR_CELLS * du, v + _CLEAR_CELLS * dv)


@compiled_part
def find_marks(depth: Array, k: Pinhole, regions: Regions, number: int, window: Window, plane: Plane) -> Marks:
    """About a hundred, evenly spread."""
    most, (rows, columns) = 3 * _RIM_MARKS, regions.labels.shape
    marks = Marks(
        np.empty((most, 3)),
        np.empty(most, np.int64),
        np.empty(most, np.bool_),
        np.zeros((most, 3)),
        np.zeros(most, np.int64),
    )
    share, count, due = _RIM_MARKS / (2.0 * (window[2] - window[0] + window[3] - window[1])), 0, np.zeros(5)
    for j in range(window[1], window[3]):
        for i in range(window[0], window[2]):
            if regions.labels[j, i] != number:
                continue
            for way, (di, dj) in enumerate(((1, 0), (-1, 0), (0, 1), (0, -1))):
                if not (0 <= i + di < columns and 0 <= j + dj < rows and regions.labels[j + dj, i + di] == number):
                    due[way] += share
                    if due[way] >= 1 and count < most:
                        _mark_rim(depth, k, regions, plane, i, j, di, dj, marks, count)
                        due[way], count = due[way] - int(due[way]), count + 1
            here = float(regions.crease[j, i])
            if here > _FOLDED and count < most:
                left, right = _value(regions.crease, j, i - 1), _value(regions.crease, j, i + 1)
                up, down = _value(regions.crease, j - 1, i), _value(regions.crease, j + 1, i)
                level = left + right > up + down
                before, after = (up, down) if level else (left, right)
                due[4] += share * (here >= max(before, after))
                if due[4] >= 1:
                    shift = (after - before) / (before + here + after)
                    u, v = _pixel(regions, i + shift * (not level), j + shift * level)
                    point = point_at(depth, k, u, v)
                    set_row(marks.sight, count, ray(k, u, v))
                    slack = 2 * plane.tolerance + regions.cell_px[0] * point[2] / k[0]
                    marks.on_main[count] = point[2] == 0 or dot(plane.normal, point) - plane.offset > -slack
                    marks.kind[count], due[4], count = CREASE, due[4] - int(due[4]), count + 1
    return Marks(
        marks.sight[:count], marks.kind[:count], marks.on_main[:count], marks.beyond[:count], marks.neighbour[:count]
    )
