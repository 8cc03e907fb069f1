"""The outline head's maps to regions: each cell drains to a basin, and basins join where the outline between is weak.

Connected components would let two cartons run together through one gap in their outline; here a whole border counts.
"""

from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Maps
from boxdet_ros.core.jit import compiled, compiled_inline, compiled_part

_ON_CARTON = 0.25
_FAINT, _JOIN_BELOW = 0.15, 0.75  # mean outline along a border
_BOX_SAY = 0.4  # how much outline a sure box outweighs
_STRANGER = 0.5  # a box that overlaps a region's bounds by less says nothing of it
_LONG = 0.4  # of the side of the smaller region: a shorter border is a corner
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
    highest, the strongest seam that was `joined` across, the weakest at which it is `parted` from a neighbour, and the
    box head's `backing`.
    """

    labels: Array
    cells: Array
    xyxy: Array
    carton: Array
    middle: Array
    joined: Array
    parted: Array
    backing: Array
    borders: Borders


@compiled_inline
def _root(parents: Array, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@compiled_part
def _drain(height: Array, carton: Array) -> tuple[Array, int]:
    """(h * w,) the basin of each cell on a carton, else 0; and how many numbers that takes."""
    rows, columns = height.shape
    parents, labels, count = np.arange(rows * columns), np.zeros(rows * columns, np.int32), 1
    for j in range(rows):
        for i in range(columns):
            if carton[j, i] > _ON_CARTON:
                lowest = height[j, i]
                for v, u in (
                    (j, max(i - 1, 0)),
                    (j, min(i + 1, columns - 1)),
                    (max(j - 1, 0), i),
                    (min(j + 1, rows - 1), i),
                ):
                    if height[v, u] < lowest and carton[v, u] > _ON_CARTON:
                        lowest, parents[j * columns + i] = height[v, u], v * columns + u
                if parents[j * columns + i] == j * columns + i:
                    labels[j * columns + i], count = count, count + 1
    for n in range(len(labels)):
        labels[n] = labels[_root(parents, n)]
    return labels, count


@compiled_part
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


@compiled_part
def _backing(x1: float, y1: float, x2: float, y2: float, boxes: Array, scores: Array) -> float:
    """How surely the box head has a carton with these bounds."""
    best = 0.0
    for n in range(len(scores)):
        across, down = min(x2, boxes[n, 2]) - max(x1, boxes[n, 0]), min(y2, boxes[n, 3]) - max(y1, boxes[n, 1])
        if across > 0 and down > 0:
            both = (x2 - x1) * (y2 - y1) + (boxes[n, 2] - boxes[n, 0]) * (boxes[n, 3] - boxes[n, 1])
            best = max(best, scores[n] * (across * down / (both - across * down) - _STRANGER) / (1 - _STRANGER))
    return best


@compiled_part
def _seam(strength: float, a: int, b: int, xyxy: Array, boxes: Array, scores: Array) -> float:
    """The outline between two regions, less what the box head says for the whole and against the parts."""
    (ax, ay, ar, ab), (bx, by, br, bb) = xyxy[a], xyxy[b]
    first, second = _backing(ax, ay, ar, ab, boxes, scores), _backing(bx, by, br, bb, boxes, scores)
    whole = _backing(min(ax, bx), min(ay, by), max(ar, br), max(ab, bb), boxes, scores)
    return strength - _BOX_SAY * (whole - max(first, second) - min(first, second) / 2)


@compiled
def _first_basins(height: Array, maps: Maps) -> Basins:
    rows, columns = height.shape
    flat, count = _drain(height, maps.carton)
    labels, cells, xyxy = flat.reshape(rows, columns), np.zeros(count, np.int64), np.zeros((count, 4))
    ends, total, found = np.empty((2 * len(flat), 2), np.int64), np.empty(2 * len(flat)), 0
    sums, peaks = np.zeros(count), np.zeros(count)
    for j in range(rows):
        for i in range(columns):
            n = labels[j, i]
            if n:
                cells[n], sums[n], peaks[n] = (
                    cells[n] + 1,
                    sums[n] + maps.carton[j, i],
                    max(peaks[n], maps.middle[j, i]),
                )
                if cells[n] == 1:
                    xyxy[n, 0], xyxy[n, 1] = i, j
                xyxy[n, 0] = min(xyxy[n, 0], i)
                xyxy[n, 2], xyxy[n, 3] = max(xyxy[n, 2], i + 1), j + 1
                for v, u in ((j, min(i + 1, columns - 1)), (min(j + 1, rows - 1), i)):
                    if labels[v, u] and labels[v, u] != n:
                        ends[found, 0], ends[found, 1] = n, labels[v, u]
                        line = min(maps.outline[j, i] + maps.outline[v, u], 1.0)
                        total[found], found = line + _MIDDLE_PULL * (0.5 - maps.middle[j, i]) * (1 - line), found + 1
    borders = _gather(Borders(ends[:found], np.ones(found), total[:found]), np.arange(count))
    return Basins(labels, cells, xyxy, sums, peaks, np.zeros(count), np.ones(count), np.zeros(count), borders)


@compiled
def _join(basins: Basins, boxes: Array, scores: Array, distinct: int) -> Basins:
    labels, cells, xyxy, carton, middle, joined, parted, backing, borders = basins
    parents = np.arange(len(cells))
    for step in range(1, _ROUNDS + 3):
        for n in range(len(borders.ends)):
            a, b = _root(parents, borders.ends[n, 0]), _root(parents, borders.ends[n, 1])
            if a == b:
                continue
            a, b = (a, b) if cells[a] >= cells[b] else (b, a)
            strength, bar = borders.total[n] / borders.length[n], _JOIN_BELOW * min(step / _ROUNDS, 1)
            long = borders.length[n] > _LONG * np.sqrt(cells[b])
            if cells[b] >= _MIN_CELLS and long and (_FAINT < strength < 2 * bar or step > _ROUNDS):
                strength = _seam(strength, a, b, xyxy, boxes[:distinct], scores[:distinct])
            if strength < bar or (step > _ROUNDS and cells[b] < _MIN_CELLS):
                if cells[b] > _PART * (cells[a] + cells[b]):
                    joined[a] = max(joined[a], joined[b], strength)
                parents[b], cells[a], cells[b], carton[a] = a, cells[a] + cells[b], 0, carton[a] + carton[b]
                xyxy[a, 0], xyxy[a, 1] = min(xyxy[a, 0], xyxy[b, 0]), min(xyxy[a, 1], xyxy[b, 1])
                xyxy[a, 2], xyxy[a, 3] = max(xyxy[a, 2], xyxy[b, 2]), max(xyxy[a, 3], xyxy[b, 3])
                middle[a] = max(middle[a], middle[b])
            elif step == _ROUNDS + 2 and long:
                parted[b] = min(parted[b], strength)
                parted[a] = min(parted[a], strength if cells[b] > _PART * (cells[a] + cells[b]) else 1.0)
        borders = _gather(borders, parents)
    for n in range(len(cells)):
        parents[n] = _root(parents, n)
        if cells[n]:
            carton[n], backing[n] = (
                carton[n] / cells[n],
                _backing(xyxy[n, 0], xyxy[n, 1], xyxy[n, 2], xyxy[n, 3], boxes, scores),
            )
    for j in range(labels.shape[0]):
        for i in range(labels.shape[1]):
            labels[j, i] = parents[labels[j, i]]
    return Basins(labels, cells, xyxy, carton, middle, joined, parted, backing, borders)


def find_basins(maps: Maps, boxes: Array, scores: Array, distinct: int) -> Basins:
    """From (h, w) float32 probabilities, and the box head's (N, 4) `boxes` in cells.

    The best-fitting box backs a region. Only the first `distinct` weigh on a border: among the rest, which repeat
    them, some box would back any piece.
    Labels that were joined into others have no cells.
    """
    height = cv2.GaussianBlur(cv2.scaleAdd(maps.middle, -_MIDDLE_PULL, maps.outline), (3, 3), 0.7)
    return _join(_first_basins(height, maps), boxes, scores, distinct)
