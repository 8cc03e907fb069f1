"""Which track each box continues. Where that is in doubt, it continues none."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import dot, moved, row
from boxdet_ros.core.solids import as_solids

_PARALLEL = math.cos(math.radians(20))
_PLACED = 0.02  # a face with a wider sigma says nothing of where its carton is
_STILL = 0.025  # a carton that seems to move less has not moved: this is the error of fit and odometry
_MAX_LIFT = 0.014  # along the seen face's normal; further back is the thinnest carton that could lie beneath
_TOO_QUICK_S = 0.15  # for a carton to be taken off a stack
_MAX_SLIDE = 0.9  # along the face, in half sides; a neighbour is at 2
_MAX_SPEED = 2.0  # of a belt, or of a camera with no fixed frame
_MAX_STEP = 1.0


class _Cuboids(NamedTuple):
    solids: Array
    face_sigmas: Array


@compiled_inline
def _shift(new: _Cuboids, i: int, face: int, old: _Cuboids, j: int, seconds: float) -> tuple[float, bool]:
    """How far box `i` has slid if it is track `j` (infinite if it cannot be), and whether the two still overlap."""
    apart, slide, overlaps = moved(row(new.solids[i], 3), row(old.solids[j], 3), -1.0), 0.0, True
    for a in range(3):
        axis, b, along = row(new.solids[i], a), 0, 0.0
        for other in range(3):
            if abs(dot(axis, row(old.solids[j], other))) > abs(along):
                b, along = other, dot(axis, row(old.solids[j], other))
        centre, growth = dot(axis, apart), new.solids[i, 4, a] - old.solids[j, 4, b]
        low = max(new.face_sigmas[i, a, 0], old.face_sigmas[j, b, int(along < 0)])
        high = max(new.face_sigmas[i, a, 1], old.face_sigmas[j, b, int(along > 0)])
        if a == face // 2:
            lift, sigma = (centre + growth, high) if face % 2 else (centre - growth, low)
            if abs(along) < _PARALLEL or abs(lift) > max(_STILL if seconds < _TOO_QUICK_S else _MAX_LIFT, 2 * sigma):
                return math.inf, False
            continue
        if abs(growth) > 0.25 * old.solids[j, 4, b] + 2 * (low + high):
            return math.inf, False
        overlaps = overlaps and abs(centre) < _MAX_SLIDE * max(old.solids[j, 4, b], new.solids[i, 4, a])
        # Of a carton that is partly out of view, only the end that was seen both times tells how it moved.
        slide += (centre + growth * (int(high < _PLACED) - int(low < _PLACED))) ** 2
    return math.sqrt(slide), overlaps


@compiled
def _candidates(new: _Cuboids, faces: Array, old: _Cuboids, seconds: Array) -> list[tuple[float, int, int, bool]]:
    """The slide, box, track and overlap of every pair that could be one carton."""
    pairs = []
    for j in range(len(old.solids)):
        reach = _STILL + min(_MAX_SPEED * seconds[j], _MAX_STEP)
        radius = math.sqrt(dot(row(old.solids[j], 4), row(old.solids[j], 4)))
        for i in range(len(new.solids)):
            apart = moved(row(new.solids[i], 3), row(old.solids[j], 3), -1.0)
            if dot(apart, apart) < (reach + 2 * radius) ** 2:
                slide, overlaps = _shift(new, i, faces[i], old, j, seconds[j])
                if slide < reach or overlaps:
                    pairs.append((slide, i, j, overlaps))
    return pairs


def match(boxes: list[Box], solids: Array, face_sigmas: Array, seconds: Array) -> tuple[dict[int, int], set[int]]:
    """The track of each box that has one, given the tracks' (N, 5, 3) solids, sigmas and `seconds` unseen.

    A box keeps the id of a carton that stood in its very place. One that has moved keeps it only if no like carton
    could have come there in the time. Also returns the tracks that some box may be, which must not wait for another.
    """
    if not (boxes and len(solids)):
        return {}, set()
    new = _Cuboids(as_solids(boxes), np.array([box.face_sigma for box in boxes]))
    pairs = _candidates(new, np.array([box.main_face for box in boxes]), _Cuboids(solids, face_sigmas), seconds)
    tracks: dict[int, int] = {}
    taken: set[int] = set()
    for _, i, j, _ in sorted(pair for pair in pairs if pair[0] < _STILL and pair[3]):
        if i not in tracks and j not in taken:
            tracks[i] = j
            taken.add(j)
    moving = [(i, j, overlaps) for _, i, j, overlaps in pairs if i not in tracks and j not in taken]
    origins, ends = Counter(i for i, _, _ in moving), Counter(j for _, j, _ in moving)
    tracks |= {i: j for i, j, overlaps in moving if overlaps and origins[i] == ends[j] == 1}
    return tracks, taken | set(ends)
