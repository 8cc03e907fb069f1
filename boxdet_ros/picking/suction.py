"""Suction: the place and turn that put most cups on sound, flat carton, with the tool's way there clear."""

import math
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import BOTTOM, TOP, Box, Grasp
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import touching
from boxdet_ros.core.transform import about_axis
from boxdet_ros.picking.grasps import (
    CUP_SHARE,
    MAX_HIDDEN,
    MIN_SEEN,
    beside,
    face_seen,
    grasp_on,
    in_doubt,
    is_occupied,
    is_unknown,
    sides_of,
    survey_face,
)
from boxdet_ros.picking.plates import CELL, Placing, best_placings, blocked_cells
from boxdet_ros.scene.space import Space, View, survey

APPROACH = 0.15
_MAX_UNEVEN = 0.1  # of a cup's patch
_MIN_TOP_FACING = 0.3  # a top seen more obliquely than this is too poorly known for a cup
# In sides, from the centre.
_CUP_PLACES = ((0.0, 0.0), (0.15, 0.0), (-0.15, 0.0), (0.0, 0.15), (0.0, -0.15), (0.3, 0.0), (-0.3, 0.0))
_CUP_RIM, _MAX_DOUBT = 0.005, 0.01  # between a cup and the carton's edge; and the most that is added for a poor edge
_TRIES = 12
_LEVEL, _LEANING = math.cos(math.radians(4)), math.cos(math.radians(20))  # between these, depth decides
_AS_FLAT = 1.5  # ratio of variances
_IN_LINE, _MAX_GAP, _SAME_TOP = 0.012, 0.03, 0.005  # of cartons that are taken together


def has_body(settings: Settings) -> bool:
    """Whether the tool is more than one cup at the grasp's origin."""
    return any(settings.tool_size) or any(settings.cups)


def body_size(settings: Settings) -> Array:
    """(3,) of the tool's body, grown to hold its cups."""
    reach = 2 * np.abs(np.reshape(settings.cups, (-1, 2))).max(axis=0) + settings.cup_diameter
    return np.maximum(settings.tool_size, (*reach, 0.0))


def _face(box: Box) -> int | None:
    """The top or, where that is out of view, the front; None if its edges were not seen."""
    top = box.face_centre(TOP)
    in_view = -(box.normal(TOP) @ top) > _MIN_TOP_FACING * math.hypot(*top.tolist())
    face = TOP if in_view and not (in_doubt(box, 0, CUP_SHARE) or in_doubt(box, 1, CUP_SHARE)) else box.main_face
    return None if face == BOTTOM or any(in_doubt(box, axis, CUP_SHARE) for axis in sides_of(box, face)) else face


def _roughness(view: View, box: Box, solid: Array, face: int, local: list[float], radius: float) -> float:
    """Of the patch under a cup, where 1 is the most that seals."""
    patch = survey_face(view, box, solid, face, ([x - radius for x in local], [x + radius for x in local]))
    sound = patch.surface >= MIN_SEEN and patch.surface + patch.hole >= 1 - _MAX_UNEVEN
    return math.sqrt(patch.variance) / box.tolerance if sound else math.inf


def _one_cup(space: Space, box: Box, solids: Array, i: int, face: int, radius: float) -> Grasp | Reason:
    view, solid, size, reason = space.view, solids[i], box.size.tolist(), Reason.NO_FLAT_PATCH
    longer, shorter = sides_of(box, face)
    for place in _CUP_PLACES:
        local = [0.0] * 3
        local[longer], local[shorter] = place[0] * size[longer], place[1] * size[shorter]
        if any(abs(local[axis]) + radius + _CUP_RIM > size[axis] / 2 for axis in (longer, shorter)):
            continue
        if (roughness := _roughness(view, box, solid, face, local, radius)) > 1:
            continue
        corners = [value - radius for value in local], [value + radius for value in local]
        approach = beside(box, face, 2.5 * box.tolerance, APPROACH, corners)
        # The way to a patch that is in view may leave the image, or cross the far background; nothing floats there.
        way = survey(view, solid, *approach, -1, box.tolerance)
        if is_occupied(view, box, solids, i, approach):
            reason = Reason.NO_CLEARANCE
        elif way.hidden > MAX_HIDDEN and is_unknown(space, box, solid, approach):
            reason = Reason.CLEARANCE_UNKNOWN
        else:
            quality = (1 - math.hypot(*place)) * (1 - 0.3 * roughness)
            return grasp_on(box, face, box.face_centre(face) + box.rotation @ local, quality, (0,))
    return reason


def _tool_axes(view: View, box: Box, face: int, up: Array) -> Array:
    """Square to the face; or level, if its lean may be the fit's error, which a wide plate would magnify."""
    middle = box.face_centre(face)
    own = grasp_on(box, face, middle, 0.0).rotation
    if (cosine := -(own[:, 2] @ up)) < _LEANING:
        return own
    y = np.cross(-up, own[:, 0])
    y /= np.linalg.norm(y)
    level, (a, b) = np.c_[np.cross(y, -up), y, -up], (0.4 * box.size[sides_of(box, face)]).tolist()
    if cosine > _LEVEL:
        return level
    as_own, as_level = (
        survey(view, np.array([*axes.T, middle, (a, b, 0)]), (-a, -b, 0.0), (a, b, 0.0), BOTTOM, 3 * box.tolerance)
        for axes in (own, level)
    )
    return level if as_level.variance < _AS_FLAT * as_own.variance else own


def _plate(
    view: View, row: Sequence[tuple[Box, Array]], face: int, solids: Array, up: Array, settings: Settings
) -> Grasp | Reason:
    """For the boxes of a `row`, each with its solid. `solids` are all else that is known to be in the way."""
    boxes, body, cups = [box for box, _ in row], body_size(settings), np.reshape(settings.cups, (-1, 2))
    origin, radius = np.mean([box.face_centre(face) for box in boxes], axis=0), settings.cup_diameter / 2
    axes, height = _tool_axes(view, boxes[0], face, up), body[2] + APPROACH
    middles = np.array([(box.face_centre(face) - origin) @ axes[:, :2] for box in boxes])
    halves = np.array([np.abs(axes[:, :2].T @ box.rotation).round() @ box.size / 2 for box in boxes])
    rims = [[radius + _CUP_RIM + min(2 * box.face_sigma[sides_of(box, face)].max(), _MAX_DOUBT)] for box in boxes]
    extent, faces = (np.abs(middles) + halves).max(axis=0), np.c_[middles, halves - rims]
    steps = (np.arange(-(side // CELL) + 1, side // CELL) * CELL for side in extent)
    places = np.stack(np.meshgrid(*steps), axis=2).reshape(-1, 2)
    if faces[:, 2:].min() < 0 or not len(places):
        return Reason.NO_FLAT_PATCH

    column = np.array(
        [*axes.T, origin - axes[:, 2] * height / 2, (*(extent + math.hypot(*body[:2]) / 2 + 3 * CELL), height / 2)]
    )
    taken, unknown = blocked_cells(view, column, solids[touching(column[None], solids, 0.0)], boxes[0].tolerance)
    # Square to the carton if it can be; a tote's walls may call for any turn.
    half, tried = (float(body[0]) / 2, float(body[1]) / 2), [np.arange(4) * math.pi / 2, np.arange(72) * math.pi / 36]
    for turns in tried:
        if placings := best_placings(taken | unknown, half, cups, faces, turns.tolist(), places, _TRIES):
            break
    else:
        for blocked, reason in ((taken, Reason.CLEARANCE_UNKNOWN), (taken & False, Reason.NO_CLEARANCE)):
            if best_placings(blocked, half, cups, faces, tried[0].tolist(), places, 1):
                return reason
        return Reason.NO_FLAT_PATCH

    def sealed(placing: Placing) -> Grasp:
        rotation, position = axes @ about_axis(2, placing.turn), origin + axes[:, :2] @ (placing.x, placing.y)
        rough = {}
        for n in np.flatnonzero(placing.cups >= 0).tolist():
            box, solid = row[placing.cups[n]]
            local = (position + rotation[:, :2] @ cups[n] - box.position) @ box.rotation
            if (roughness := _roughness(view, box, solid, face, local.tolist(), radius)) <= 1:
                rough[n] = roughness
        if len({*placing.cups[[*rough]].tolist()}) < len(row):
            return Grasp(position, rotation, 0.0)
        off = np.abs((cups[[*rough]].mean(axis=0) @ rotation[:, :2].T + position - origin) @ axes[:, :2] / extent).max()
        quality = float((1 - off / 2) * (1 - 0.3 * np.mean([*rough.values()])))
        return Grasp(position, rotation, quality, tuple(rough), tuple(box.id for box in boxes[1:]))

    best = None
    for placing in placings:
        if best is None or len(best.cups) < np.count_nonzero(placing.cups >= 0):
            best = max(filter(None, [best, sealed(placing)]), key=lambda grasp: len(grasp.cups))
    return best if best and best.cups else Reason.NO_FLAT_PATCH


def suction(space: Space, box: Box, solids: Array, i: int, up: Array, settings: Settings) -> list[Grasp] | Reason:
    """One grasp. `solids` are the boxes', of which this is number `i`, and then those of other things."""
    if (face := _face(box)) is None:
        return Reason.EDGE_NOT_SEEN
    if not (seen := face_seen(space.view, box, solids[i], face)):
        return Reason.FACE_HIDDEN
    if has_body(settings):
        found = _plate(space.view, [(box, solids[i])], face, np.delete(solids, i, 0), up, settings)
    else:
        found = _one_cup(space, box, solids, i, face, settings.cup_diameter / 2)
    return (
        found
        if isinstance(found, Reason)
        else [Grasp(found.position, found.rotation, found.quality * seen, found.cups)]
    )


def _rows(boxes: list[Box], i: int, most: int) -> list[list[int]]:
    """Runs of like, pickable boxes that have their tops in one plane and hold box `i`; the longest first."""
    own, runs = boxes[i], []
    places = np.array([(box.face_centre(TOP) - own.face_centre(TOP)) @ own.rotation for box in boxes])
    sizes = np.array([np.abs(own.rotation.T @ box.rotation) @ box.size for box in boxes])
    alike = (np.abs(sizes - own.size)[:, :2] < _IN_LINE).all(axis=1) & (np.abs(places[:, 2]) < _SAME_TOP)
    alike &= [box.pickable and _face(box) == TOP for box in boxes]
    for axis in (0, 1) if alike[i] else ():
        line = sorted(
            np.flatnonzero(alike & (np.abs(places[:, 1 - axis]) < _IN_LINE)).tolist(), key=lambda j: places[j, axis]
        )
        for count in range(2, most + 1):
            spans = (line[start : start + count] for start in range(len(line) - count + 1))
            runs += [run for run in spans if i in run and np.diff(places[run, axis]).max() < own.size[axis] + _MAX_GAP]
    return sorted(runs, key=len, reverse=True)


def take_along(view: View, boxes: list[Box], solids: Array, i: int, up: Array, settings: Settings) -> None:
    """Give the pickable box `i` a grasp that also lifts its like neighbours in a row, if the tool can."""
    for run in _rows(boxes, i, settings.max_boxes_a_pick):
        row = [(boxes[j], solids[j]) for j in sorted(run, key=lambda j: j != i)]
        if isinstance(found := _plate(view, row, TOP, np.delete(solids, run, 0), up, settings), Grasp):
            boxes[i].grasps = [found]
            return
