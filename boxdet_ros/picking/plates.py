"""Where a suction tool's body fits over a face, and which placings put most of its cups on the cartons.

All is in the frame of a grasp at the middle of the face: x and y along it, and z into the box.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import combine, dot, moved, ray, row, scaled
from boxdet_ros.core.solids import outside_by, window
from boxdet_ros.scene.space import FREE, HOLE, OUTSIDE, SURFACE, View, state_at

CELL = 0.01
_FLUSH = 0.004  # a neighbour that is higher by less is level with the face
_STEP = 0.3  # tolerances that noise may add to the mean height of nine cells
_LOOKS = 5  # up each cell's column
_MARGIN_CELLS = 2  # around the body, for blurred edges and the grid
_INTO_SHADOW = np.ones((5, 5), np.uint8)  # cells
_SPECK = 2  # pixels; so few that stand out are noise
_PIXELS = 2.5  # that are read across a cell


class Placing(NamedTuple):
    """Of the tool's middle, with its `turn` about z. `cups` (C,) is the face that each is on, or -1."""

    x: float
    y: float
    turn: float
    cups: Array


@compiled
def _read_cells(view: View, column: Array, others: Array, tolerance: float) -> tuple[Array, Array, Array]:
    rows, columns = int(2 * column[4, 1] / CELL), int(2 * column[4, 0] / CELL)
    x, y, z, height = row(column, 0), row(column, 1), row(column, 2), 2 * column[4, 2]
    corner = moved(combine(x, -columns * CELL / 2, y, -rows * CELL / 2, z, height / 2), row(column, 3), 1.0)
    clear, k, depth = max(3 * _FLUSH, 1.5 * tolerance), view.k, view.depth
    high, near, total = (
        np.zeros((rows + 2, columns + 2)),
        np.zeros((rows + 2, columns + 2)),
        np.zeros((rows + 2, columns + 2)),
    )
    x1, y1, x2, y2 = window(column, k, 0.0, depth.shape[0], depth.shape[1])
    step = max(1, int(CELL / _PIXELS * k[0] / column[3, 2]))
    for v in range(y1, y2, step):
        for u in range(x1, x2, step):
            point = moved(scaled(ray(k, float(u), float(v)), float(depth[v, u])), corner, -1.0)
            i, j, rise = dot(point, x) / CELL, dot(point, y) / CELL, -dot(point, z)
            if depth[v, u] > 0 and 0 <= i < columns and 0 <= j < rows and -clear < rise < height:
                high[int(j) + 1, int(i) + 1] += rise > clear
                near[int(j) + 1, int(i) + 1] += rise <= clear
                total[int(j) + 1, int(i) + 1] += rise * (rise <= clear)
    taken, unknown = np.zeros((rows, columns), np.bool_), np.zeros((rows, columns), np.bool_)
    shaded = np.zeros((rows, columns), np.bool_)
    for j in range(rows):
        for i in range(columns):
            foot = moved(moved(corner, x, (i + 0.5) * CELL), y, (j + 0.5) * CELL)
            count = rise = above = 0.0
            for b in range(3):
                for a in range(3):
                    count, rise = count + near[j + b, i + a], rise + total[j + b, i + a]
                    above += high[j + b, i + a]
            # A step that is lower than the noise shows in the mean.
            taken[j, i] = (high[j + 1, i + 1] > 0 and above > _SPECK) or (
                count > 5 and rise > count * (_FLUSH + _STEP * tolerance)
            )
            for n in range(len(others)):
                for up in (1.5 * _FLUSH, clear, height / 4, height / 2):
                    taken[j, i] |= outside_by(others, n, moved(foot, z, -up)) < 0
            for look in range(0 if taken[j, i] else _LOOKS):
                place = moved(foot, z, -clear - (height - clear) * (look / (_LOOKS - 1)) ** 2)
                state = state_at(view, place, (0.0, 0.0, 0.0), clear / 2)[0]
                shaded[j, i] |= state == HOLE and not look
                # The column may leave the image once its foot is seen; nothing floats there.
                if not (state in (FREE, HOLE) or (state == OUTSIDE and look) or (state == SURFACE and not look)):
                    unknown[j, i] = True
                    break
    return taken, unknown, shaded


def blocked_cells(view: View, column: Array, others: Array, tolerance: float) -> tuple[Array, Array]:
    """(rows, columns) over the face: where the (5, 3) `column` that stands on it holds something, and where it holds
    space that was not seen free. `others` are the (N, 5, 3) solids that reach into it.
    """
    taken, unknown, shaded = _read_cells(view, column, others, tolerance)
    # What is in the way may go on in the shadow beside it.
    return taken, unknown | (shaded & (cv2.dilate(taken.view(np.uint8), _INTO_SHADOW) > 0))


@compiled
def _cup_faces(cups: Array, faces: Array, x: float, y: float, turn: float, found: Array) -> tuple[int, float]:
    """Fill `found`. Returns how many cups hold, 0 if a face has none; and how far off its middle the worst is held."""
    cosine, sine, count, worst = math.cos(turn), math.sin(turn), 0, 0.0
    found[:] = -1
    for face in range(len(faces)):
        held, along, across = 0, 0.0, 0.0
        for n in range(len(cups)):
            dx = x + cosine * cups[n, 0] - sine * cups[n, 1] - faces[face, 0]
            dy = y + sine * cups[n, 0] + cosine * cups[n, 1] - faces[face, 1]
            if abs(dx) <= faces[face, 2] and abs(dy) <= faces[face, 3]:
                found[n], held, along, across = face, held + 1, along + dx, across + dy
        if not held:
            return 0, 0.0
        count, worst = count + held, max(worst, math.hypot(along, across) / held)
    return count, worst


@compiled
def _merits(blocked: Array, half: tuple[float, float], cups: Array, faces: Array, turn: float, places: Array) -> Array:
    """(P,) for (P, 2) places of the tool's middle: most cups first, then the most central; -inf where it cannot go."""
    side, cosine, sine = max(blocked.shape) * 3 // 2, math.cos(turn), math.sin(turn)
    sums = np.zeros((side + 1, side + 1), np.int32)  # of the blocked cells, along the tool's axes
    for j in range(blocked.shape[0]):
        for i in range(blocked.shape[1]):
            if blocked[j, i]:
                x, y = i + 0.5 - blocked.shape[1] / 2, j + 0.5 - blocked.shape[0] / 2
                sums[int(cosine * y - sine * x + side / 2) + 1, int(cosine * x + sine * y + side / 2) + 1] = 1
    for j in range(1, side + 1):
        for i in range(1, side + 1):
            sums[j, i] += sums[j - 1, i] + sums[j, i - 1] - sums[j - 1, i - 1]
    merits, found = np.full(len(places), -math.inf), np.empty(len(cups), np.int64)
    for n in range(len(places)):
        x, y = places[n, 0], places[n, 1]
        a, b = (cosine * x + sine * y) / CELL + side / 2, (cosine * y - sine * x) / CELL + side / 2
        long, wide = half[0] / CELL + _MARGIN_CELLS - 0.5, half[1] / CELL + _MARGIN_CELLS - 0.5
        x1, y1 = max(int(a - long + 0.5), 0), max(int(b - wide + 0.5), 0)
        x2, y2 = min(int(a + long + 0.5), side), min(int(b + wide + 0.5), side)
        if sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1] == 0:
            count, off = _cup_faces(cups, faces, x, y, turn, found)
            merits[n] = count - off - 0.2 * math.hypot(x, y) if count else -math.inf
    return merits


def best_placings(
    blocked: Array, half: tuple[float, float], cups: Array, faces: Array, turns: list[float], places: Array, most: int
) -> list[Placing]:
    """`half` is the body's half length and width. `faces` (F, 4) are middles, and the half sides that cups may be in.

    Of equal turns, the first is taken.
    """
    merits = np.array([_merits(blocked, half, cups, faces, turn, places) - 1e-4 * i for i, turn in enumerate(turns)])
    placings: list[Placing] = []
    while len(placings) < most and np.isfinite(merits.max()):
        turn, place = divmod(int(merits.argmax()), len(places))
        (x, y), found = places[place].tolist(), np.empty(len(cups), np.int64)
        _cup_faces(cups, faces, x, y, turns[turn], found)
        placings.append(Placing(x, y, turns[turn], found))
        merits[turn, np.abs(places - (x, y)).max(axis=1) < 2.5 * CELL] = -math.inf
    return placings
