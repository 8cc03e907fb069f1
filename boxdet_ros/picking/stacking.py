"""What rests on what, from the other boxes and from space, which also shows the things that the network missed."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import BOTTOM, TOP, Box
from boxdet_ros.core.jit import compiled, compiled_part
from boxdet_ros.core.pixels import combine, moved, row
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import part_of, touching
from boxdet_ros.scene.space import (
    EDGE_PX,
    FREE,
    HIDDEN,
    OBSTACLE_M2,
    SURFACE,
    View,
    as_vector,
    occupied_area,
    state_at,
    survey,
)

# A load is looked for this high: all the way up if only its top may show, and just at its foot if that must be in view.
_HEADROOM, _FOOT = 0.6, 0.12
_OBLIQUE = (0.05, 0.7)  # sines of the elevations from which a load's foot is seen
_TOP_IN_VIEW = 0.3  # the sine from which holes in the top can be judged
_INSET = 0.008  # neighbours in a pack come this close
_THINNEST = 0.012  # load that is told from the bulge of a top
_THINNEST_CARTON = 0.022
_BLIND_M2, _BLIND_PX = 0.0009, 150  # a thing with no depth is larger than both; less is print that gave no return
_CONTACT = 0.03
_OVERHANG = 0.1  # how far a carton in a wall may stick out past the one that it rests on
_ABUTTING = 0.02
_LOOKS, _STEPS = 10, 8  # along an edge, and across it
_WALL_SEARCH = 0.3
_SAME_SIZE = 0.01


@compiled_part
def _is_wall(view: View, solid: Array, side: int, reach: float, margin: float) -> bool:
    """Whether what rises at a side is seen, further along it, to come from below the top, as a tote's wall does."""
    axis, spans = side // 2, 0
    for look in range(2 * _LOOKS):
        along, met = (2 * (look % 2) - 1) * (solid[4, 1 - axis] + (look // 2 + 1) * _WALL_SEARCH / _LOOKS), 0
        for level in range(-1, 2):
            for step in range(4 * _STEPS):  # a wall is seen at a graze, and a coarse step would pass through it
                out = (2 * (side % 2) - 1) * (solid[4, axis] + reach * (3 * step / (4 * _STEPS - 1) - 1))
                height = solid[4, 2] + 1.5 * level * margin
                place = combine(row(solid, axis), out, row(solid, 1 - axis), along, row(solid, 2), height)
                state = state_at(view, moved(place, row(solid, 3), 1.0), (0.0, 0.0, 0.0), reach / 2)[0]
                if state != FREE:
                    met += step > 0 and state == SURFACE
                    break
        spans += met == 3
    return spans >= 2


@compiled
def _covered_edges(view: View, solid: Array, reach: float, margin: float) -> int:
    """A bit for each side at which the top may run on under something taller that is no wall.

    An edge is straight, so if a gap or a lower surface shows along some of it, the carton ends there.
    """
    sides, normal = 0, row(solid, 2)
    for side in range(4):
        axis, taller, lower = side // 2, 0, 0
        for look in range(_LOOKS):
            along = 0.9 * solid[4, 1 - axis] * (2 * (look + 0.5) / _LOOKS - 1)
            for step in range(_STEPS):
                out = (2 * (side % 2) - 1) * (solid[4, axis] + reach * step / (_STEPS - 1))
                place = combine(row(solid, axis), out, row(solid, 1 - axis), along, normal, solid[4, 2])
                state = state_at(view, moved(place, row(solid, 3), 1.0), normal, margin)[0]
                if state in (FREE, HIDDEN):
                    taller, lower = taller + (state == HIDDEN), lower + (state == FREE)
                    break
        if taller > _LOOKS // 2 and lower < 2 and not _is_wall(view, solid, side, reach, margin):
            sides |= 1 << side
    return sides


def _elevation(box: Box) -> float:
    """The sine of the angle from which the top is seen."""
    top = box.face_centre(TOP)
    return -float(top @ box.normal(TOP)) / math.hypot(*top.tolist())


def _stands_beside(box: Box, side: int, reach: float, solids: Array, i: int, boxes: list[Box]) -> bool:
    """Whether the place where it would run on is filled by a box that is known to reach below this one's top, or that
    would otherwise be thinner than any carton.
    """
    x, y, z = (box.size / 2).tolist()
    low, high = [-x / 2, -y / 2, z - _THINNEST], [x / 2, y / 2, z - _THINNEST]
    edge = (x, y)[side // 2]
    low[side // 2], high[side // 2] = (edge, edge + reach) if side % 2 else (-edge - reach, -edge)
    others = [boxes[j] for j in touching(part_of(solids, i, as_vector(low), as_vector(high)), solids, 0.0) if j != i]
    normal, top = box.normal(TOP), box.face_centre(TOP)
    return any(
        normal @ (top - other.face_centre(BOTTOM)) > _bottom_doubt(other)
        or 0 < normal @ (other.face_centre(TOP) - top) < _THINNEST_CARTON
        for other in others
    )


def _bottom_doubt(box: Box) -> float:
    return math.inf if box.size_source[2] == "assumed" else _THINNEST + 3 * float(box.face_sigma[2, 0])


def _load(view: View, boxes: list[Box], solids: Array, i: int) -> Reason | None:
    """What is, or may be, on box `i`. The boxes that rest on it get its id."""
    box, normal = boxes[i], solids[i, 2]
    (x, y, z), top = solids[i, 4].tolist(), boxes[i].face_centre(TOP)
    pixel, elevation = float(top[2]) / view.k[0], _elevation(box)
    inset = max(_INSET, EDGE_PX * pixel)
    x, y, clear = max(x - inset, x / 2), max(y - inset, y / 2), z + max(_THINNEST, 1.5 * box.tolerance)
    low, high = [-x, -y, clear], [x, y, z + (_FOOT if _OBLIQUE[0] < elevation < _OBLIQUE[1] else _HEADROOM)]
    over = part_of(solids, i, as_vector(low), as_vector(high))
    above = [boxes[j] for j in touching(over, solids, -_INSET) if j != i]
    for other in above:
        if abs(normal @ (other.face_centre(BOTTOM) - top)) < _CONTACT:
            other.rests_on.append(box.id)
    if box.main_face < BOTTOM:
        (high if box.main_face % 2 else low)[box.main_face // 2] += _OVERHANG if box.main_face % 2 else -_OVERHANG
        over = part_of(solids, i, as_vector(low), as_vector(high))
    if above or occupied_area(view, over, box.tolerance) > OBSTACLE_M2:
        return Reason.LOADED
    # A thing with no depth is a hole in the top or, from the side, a hole just over it.
    if elevation > _TOP_IN_VIEW:
        found = survey(view, solids[i], (-x, -y, z), (x, y, z), TOP, 2 * box.tolerance)
        blind = (found.blind + found.void) * 4 * x * y
    else:
        found = survey(view, solids[i], (-x, -y, clear + _CONTACT), (x, y, clear + _CONTACT), -1, box.tolerance)
        blind = found.blind * 4 * x * y
    return Reason.MAY_BE_COVERED if blind > max(_BLIND_M2, _BLIND_PX * pixel**2) else None


def _may_run_on(view: View, boxes: list[Box], solids: Array, i: int) -> bool:
    """From above, the free part of a half-covered carton looks just like a whole carton beside a taller one."""
    box = boxes[i]
    if box.skus or box.familiar or _elevation(box) < _TOP_IN_VIEW:
        return False
    reach = max(_ABUTTING, 2 * EDGE_PX * float(box.position[2]) / view.k[0])
    margin = max(_THINNEST, 1.5 * box.tolerance)
    sides = _covered_edges(view, solids[i], reach, margin)
    return any(sides >> side & 1 and not _stands_beside(box, side, reach, solids, i, boxes) for side in range(4))


def mark_loads(view: View, boxes: list[Box], solids: Array) -> None:
    """Fill `rests_on`, and bar each box that has something on it, or may have. The boxes' z axes point up."""
    doubted = []
    for i, box in enumerate(boxes):
        if reason := _load(view, boxes, solids, i):
            box.reasons.append(reason)
        elif _may_run_on(view, boxes, solids, i):
            doubted.append(i)
    if doubted:
        # A top is whole if it is as large as one that is beyond doubt.
        tops = np.sort(2 * solids[:, 4, :2])
        whole = np.array([not box.reasons and box.size_source[:2] == ["measured"] * 2 for box in boxes])
        whole[doubted] = False
        for i in doubted:
            if not (np.abs(tops[whole] - tops[i]).max(axis=1) < _SAME_SIZE).any():
                boxes[i].reasons.append(Reason.MAY_BE_COVERED)
