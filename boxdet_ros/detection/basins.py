"""The outline head's maps to regions: each cell drains to a basin, and basins join where the outline between is weak.

Connected components would let two cartons run together through one gap in their outline; here a whole border counts.
"""

from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Maps
from boxdet_ros.core.jit import compiled, compiled_inline

JOIN_BELOW = 0.4  # mean outline along a border
_ROUNDS = 10  # the bar rises in steps, so that the weakest borders go first
_MIDDLE_PULL = 0.3
_MIN_CELLS = 16  # less is a crumb, which joins a neighbour across any border
_PART = 0.15  # of a region: a join of less is no second carton


class Borders(NamedTuple):
    """Pairs of regions that meet: their `ends` (E, 2), and for each its `length` in cells and `total` outline."""

    ends: Array
    length: Array
    total: Array


class Basins(NamedTuple):
    """`labels` (h, w) from 1 up. By label: `cells`, `xyxy` (.., 4) in cells, the mean of `carton`, the `middle` at its
    highest, and the strongest outline that was `joined` across.
    """

    labels: Array
    cells: Array
    xyxy: Array
    carton: Array
    middle: Array
    joined: Array
    borders: Borders


@compiled_inline
def _root(parents: Array, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@compiled
def _drain(height: Array, carton: Array) -> tuple[Array, int]:
    """(h * w,) the basin of each cell on a carton, else 0; and how many numbers that takes."""
    rows, columns = height.shape
    parents, labels, count = np.arange(rows * columns), np.zeros(rows * columns, np.int32), 1
    for j in range(rows):
        for i in range(columns):
            if carton[j, i] > 0.5:
                lowest = height[j, i]
                for v, u in (
                    (j, max(i - 1, 0)),
                    (j, min(i + 1, columns - 1)),
                    (max(j - 1, 0), i),
                    (min(j + 1, rows - 1), i),
                ):
                    if height[v, u] < lowest and carton[v, u] > 0.5:
                        lowest, parents[j * columns + i] = height[v, u], v * columns + u
                if parents[j * columns + i] == j * columns + i:
                    labels[j * columns + i], count = count, count + 1
    for n in range(len(labels)):
        labels[n] = labels[_root(parents, n)]
    return labels, count


@compiled
def _gather(borders: Borders, parents: Array) -> Borders:
    """One entry for each pair of roots."""
    ends, length, total = borders
    first, following, count = np.full(len(parents), -1), np.empty(len(ends), np.int64), 0
    for n in range(len(ends)):
        a, b = _root(parents, ends[n, 0]), _root(parents, ends[n, 1])
        if a != b:
            a, b = min(a, b), max(a, b)
            m = first[b]
            while m >= 0 and ends[m, 0] != a:
                m = following[m]
            if m < 0:
                ends[count, 0], ends[count, 1], length[count], total[count] = a, b, length[n], total[n]
                following[count], first[b], count = first[b], count, count + 1
            else:
                length[m] += length[n]
                total[m] += total[n]
    return Borders(ends[:count], length[:count], total[:count])


@compiled
def _join(height: Array, carton: Array, outline: Array, middle: Array) -> Basins:
    rows, columns = height.shape
    flat, count = _drain(height, carton)
    labels, cells, parents, joined = (
        flat.reshape(rows, columns),
        np.zeros(count, np.int64),
        np.arange(count),
        np.zeros(count),
    )
    ends, total, found = np.empty((2 * len(flat), 2), np.int64), np.empty(2 * len(flat)), 0
    for j in range(rows):
        for i in range(columns):
            if labels[j, i]:
                cells[labels[j, i]] += 1
                for v, u in ((j, min(i + 1, columns - 1)), (min(j + 1, rows - 1), i)):
                    if labels[v, u] and labels[v, u] != labels[j, i]:
                        ends[found, 0], ends[found, 1] = labels[j, i], labels[v, u]
                        total[found], found = max(outline[j, i], outline[v, u]), found + 1
    borders = _gather(Borders(ends[:found], np.ones(found), total[:found]), parents)
    for step in range(1, _ROUNDS + 2):
        for n in range(len(borders.ends)):
            a, b = _root(parents, borders.ends[n, 0]), _root(parents, borders.ends[n, 1])
            a, b = (a, b) if cells[a] >= cells[b] else (b, a)
            strength = borders.total[n] / borders.length[n]
            if a != b and (strength < JOIN_BELOW * step / _ROUNDS if step <= _ROUNDS else cells[b] < _MIN_CELLS):
                if cells[b] > _PART * (cells[a] + cells[b]):
                    joined[a] = max(joined[a], joined[b], strength)
                parents[b], cells[a], cells[b] = a, cells[a] + cells[b], 0
        borders = _gather(borders, parents)
    xyxy, sums, peaks = np.zeros((count, 4), np.int64), np.zeros(count), np.zeros(count)
    xyxy[:, :2] = rows + columns
    for j in range(rows):
        for i in range(columns):
            if labels[j, i]:
                n = labels[j, i] = _root(parents, labels[j, i])
                sums[n], peaks[n] = sums[n] + carton[j, i] / cells[n], max(peaks[n], middle[j, i])
                xyxy[n, 0], xyxy[n, 1] = min(xyxy[n, 0], i), min(xyxy[n, 1], j)
                xyxy[n, 2], xyxy[n, 3] = max(xyxy[n, 2], i + 1), j + 1
    return Basins(labels, cells, xyxy, sums, peaks, joined, borders)


def find_basins(maps: Maps) -> Basins:
    """From (h, w) float32 probabilities. Labels that were joined into others have no cells."""
    height = cv2.GaussianBlur(cv2.scaleAdd(maps.middle, -_MIDDLE_PULL, maps.outline), (3, 3), 0.7)
    return _join(height, maps.carton, maps.outline, maps.middle)
