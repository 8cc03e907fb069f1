"""Overlap of rotated boxes, and non-maximum suppression."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled, compiled_inline


@compiled_inline
def _area(polygon: Array, count: int) -> float:
    twice = 0.0
    for n in range(count):
        twice += polygon[n, 0] * polygon[(n + 1) % count, 1] - polygon[n, 1] * polygon[(n + 1) % count, 0]
    return twice / 2


@compiled_inline
def _clip(polygon: Array, count: int, start: Array, end: Array, out: Array) -> int:
    """Write the part of a convex polygon that lies on the inner side of an edge to `out`; return its corner count."""
    dx, dy, kept = end[0] - start[0], end[1] - start[1], 0
    for n in range(count):
        m = (n + 1) % count
        here = dx * (polygon[n, 1] - start[1]) - dy * (polygon[n, 0] - start[0])
        there = dx * (polygon[m, 1] - start[1]) - dy * (polygon[m, 0] - start[0])
        if here >= 0:
            out[kept, 0], out[kept, 1] = polygon[n, 0], polygon[n, 1]
            kept += 1
        if here * there < 0:
            for axis in range(2):
                out[kept, axis] = polygon[n, axis] + (polygon[m, axis] - polygon[n, axis]) * here / (here - there)
            kept += 1
    return kept


@compiled_inline
def _iou(a: Array, b: Array, scratch: Array) -> float:
    count = _clip(a, 4, b[3], b[0], scratch[0])
    for edge in range(3):
        count = _clip(scratch[edge % 2], count, b[edge], b[edge + 1], scratch[1 - edge % 2])
    shared = _area(scratch[1], count)
    return shared / (_area(a, 4) + _area(b, 4) - shared + 1e-9)


@compiled
def overlaps(first: Array, second: Array) -> Array:
    """(N, M) intersection over union of boxes given as (N, 4, 2) and (M, 4, 2) clockwise corners."""
    table, scratch = np.empty((len(first), len(second))), np.empty((2, 64, 2))
    for i in range(len(first)):
        for j in range(len(second)):
            table[i, j] = _iou(first[i], second[j], scratch)
    return table


@compiled
def suppress(corners: Array, xyxy: Array, classes: Array, max_iou: float) -> Array:
    """For boxes sorted best first, the index of the kept box that each one repeats: its own, if it is kept.

    Boxes whose bounds `xyxy` do not meet are not compared.
    """
    owners, kept, scratch = np.arange(len(corners)), np.empty(len(corners), np.int64), np.empty((2, 64, 2))
    count = 0
    for i in range(len(corners)):
        for j in kept[:count]:
            meet = xyxy[i, 0] < xyxy[j, 2] and xyxy[j, 0] < xyxy[i, 2]
            meet = meet and xyxy[i, 1] < xyxy[j, 3] and xyxy[j, 1] < xyxy[i, 3]
            if meet and classes[i] == classes[j] and _iou(corners[i], corners[j], scratch) > max_iou:
                owners[i] = j
                break
        else:
            kept[count] = i
            count += 1
    return owners


def box_overlaps(a: Array, b: Array) -> Array:
    """(N, M) intersection over union of (N, 4) and (M, 4) upright boxes."""
    sides = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0)
    areas_a, areas_b = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1]) for box in (a, b))
    shared = sides[..., 0] * sides[..., 1]
    return shared / (areas_a[:, None] + areas_b - shared + 1e-9)
