"""The edge that points away from the camera: measured, from the support, from like cartons, or assumed.

Where several lengths are possible, the likeliest is given, with a sigma that spans them all.
"""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.solids import as_solids
from boxdet_ros.fit.model import FAR_FACE, MAIN_FACE
from boxdet_ros.fit.survey import AT_SEAM, IN_THE_OPEN, ON_SURFACE
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.draft import Fitted
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.levels import ALIKE, BARE, BESIDE, LEVEL, SECTORS, UNDER, Level, levels_beside

SPAN = 2.5  # standard deviations at which the furthest candidate lies
_ADJACENT = 0.12  # a surface seen no nearer than this may not be the one that the box stands on
_CLAIMS = {UNDER: 16.0, BARE: 1.0, ALIKE: 2.0, BESIDE: 0.0}
_RIVAL = 0.3  # of the support's votes
_PACK = 3
_MIN_HEIGHT = 0.012
_SAME_FACE = 0.012
_SHARP = 0.008  # an edge measured no better than this gives way to a support
_SUPPORT_SIGMA = 0.003
_LONGEST = 1.7  # of the face's longer side
_TYPICAL_HEIGHT = 0.8  # of the top's shorter side
_STACKABLE, _FLATTEST = 0.06, 0.35  # no carton under another is taken to be lower than this, or this share of its width


def _reaches_under(other: Box, box: Box, side: int) -> bool:
    """Whether the carton at the foot of a side goes on behind that side, and so cannot be standing before it."""
    behind = (box.face_centre(side) - other.corners) @ box.normal(side)
    return bool(behind.max() > 4 * box.tolerance + 0.15 * box.size[side // 2])


def _votes(level: Level) -> float:
    """How strongly a surface claims to carry the box."""
    return level.sectors * _CLAIMS[level.kind] / (1 + (level.distance / _ADJACENT) ** 4)


def _support(levels: list[Level]) -> Level | None:
    return max((level for level in levels if level.kind != BESIDE), key=_votes, default=None)


def _down_to(drop: float, levels: list[Level], least: float) -> list[Level]:
    """The cartons above a known support, which lies `drop` below the top; then that, in place of all other levels."""
    above = [level for level in levels if level.drop < drop - 2 * _MIN_HEIGHT and level.kind != BARE]
    return [*above, Level(drop, 0.0, BARE, SECTORS // 4, True)] if drop > least else levels


def _ends_at_foot(each: Fitted, neighbour: Box | None, levels: list[Level]) -> bool:
    """Whether the far edge of the sides is the carton's own, and not where something beside it cuts them off."""
    box, foot = each.box, each.fit.foot
    if foot.ending != ON_SURFACE:
        return foot.ending == IN_THE_OPEN
    if neighbour is not None and _reaches_under(neighbour, box, foot.side):
        return True
    if foot.neighbour:
        return False
    support = _support(levels)
    return support is None or support.drop < box.size[2] + 3 * (box.tolerance + box.face_sigma[2, 0])


def _complete_foot(each: Fitted, by_number: dict[int, Box], up: Array, floor: float | None) -> None:
    """A front face that ends on the top of a carton may stand on it, or go on down behind it. If its foot is hidden a
    little above the floor, it most likely goes on down to that.
    """
    box = each.box
    if (bottom := box.face_towards(-up)) >= FAR_FACE:
        return
    axis, foot = bottom // 2, float(box.face_centre(bottom) @ up)
    other = by_number.get(int(each.fit.edges.against[bottom]))
    if other is not None and not _reaches_under(other, box, MAIN_FACE):
        lowest = float((other.corners @ up).min()) if floor is None else floor
        box.size_source[axis] = "assumed"
        box.face_sigma.flat[bottom] += abs(foot - lowest) / SPAN
    size, sigma = float(box.size[axis]), float(box.face_sigma.flat[bottom])
    if floor is not None and box.size_source[axis] == "assumed" and 0 < foot - floor < min(size, SPAN * sigma):
        box.resize(axis, size + foot - floor, sigma, "assumed")


def _guess(box: Box, levels: list[Level], room: float, packed: bool, on_floor: float) -> float:
    """Size the third edge from what lies around. Returns the longest that it can be.

    A `packed` layer hides its pallet, so the length that would put it `on_floor` is only a bound.
    """
    seen, (shorter, longer) = float(box.size[2]), sorted(box.size[:2].tolist())
    levels = [level for level in levels if level.drop < room]
    support, typical = _support(levels), max(seen, _TYPICAL_HEIGHT * shorter)
    if support is None:
        # It stands lower than the cartons beside it, on something that is not in view.
        least = max([seen, *(level.drop for level in levels if level.distance < _ADJACENT)])
        size = min(room, max(typical, min(least, 2 * _LONGEST * longer) + _FLATTEST * shorter * bool(levels)))
        box.resize(
            2, size, _SUPPORT_SIGMA + max(size - seen, min(room, least + _LONGEST * longer) - size) / SPAN, "assumed"
        )
        return room
    drop, lowest = support.drop, min(_STACKABLE, _FLATTEST * shorter)
    lengths = [level.drop for level in levels if _votes(level) > _RIVAL * _votes(support)]
    sure = support.distance < _ADJACENT and (support.surround or support.kind != BARE)
    lengths += [] if sure else [seen, min(room, drop + typical)]
    size = drop
    if drop > max(seen, lowest) + lowest:  # there is room for another carton under it
        lengths.append(max(seen, drop / (2 if drop < shorter else 3)))
        if drop > 1.05 * longer or (packed and abs(drop - on_floor) < 3 * box.tolerance):
            size = min(drop, typical)
    sigma = _SUPPORT_SIGMA + max(abs(length - size) for length in lengths) / SPAN
    box.resize(2, size, sigma, "support" if sure and size == drop else "assumed")
    return max(lengths) + 2 * box.tolerance


def _share_heights(
    boxes: list[Box], vague: dict[int, tuple[float, float]], alike: Array, level: Array, tops: Array
) -> None:
    """Cartons with the same face are taken to be one product, so the best-known edge among them serves all.

    `vague` has the least and the most length of each box that needs one.
    """
    heights, sigmas = np.array([box.size[2] for box in boxes]), np.array([box.face_sigma[2, 0] for box in boxes])
    measured = np.array([box.size_source[2] == "measured" for box in boxes]) & (sigmas <= _SHARP)
    known = np.array([box.size_source[2] != "assumed" for box in boxes])
    for i, (least, most) in vague.items() if known.any() else ():
        possible = alike[i] & (heights < most) & (heights > least)
        peers = (possible & (measured if (possible & measured).any() else known)).nonzero()[0]
        if not len(peers):
            continue
        # A support is an upper bound, so of the best known the lower ones are the likelier.
        peers = peers[sigmas[peers] < 1.5 * sigmas[peers].min() + _SUPPORT_SIGMA]
        peer = peers[np.argsort(heights[peers])[len(peers) // (2 if measured[peers[0]] else 4)]]
        box, change = boxes[i], abs(heights[peer] - heights[i])
        one_layer = level[i] and abs((tops[peer] - tops[i]) @ box.normal(MAIN_FACE)) < 2 * _SAME_FACE
        surer = one_layer and 2 * sigmas[peer] < sigmas[i]
        stacked = box.size_source[2] == "support" and (surer or heights[i] > 1.8 * heights[peer])
        if peer != i and (box.size_source[2] == "assumed" or stacked or change < 4 * min(sigmas[i], _SAME_FACE)):
            # Another product may have the same face, unless the two lie in one layer.
            sigma = sigmas[peer] + _SUPPORT_SIGMA + (0 if one_layer else change / SPAN)
            sigma += heights[peer] / 2 / SPAN * (heights[peer] > box.size[:2].max())  # so tall, it may be two
            box.resize(2, heights[peer], sigma, "support" if one_layer or change < _SAME_FACE else "assumed")


def complete_hidden_edges(
    fitted: list[Fitted], detections: Detections, cloud: Cloud, camera: Camera, ground: Ground
) -> None:
    """Give each box, as it comes from the fit, a third edge and say where that came from."""
    if not fitted or (regions := detections.regions) is None:
        return
    boxes, up, by_number = [each.box for each in fitted], ground.up, {each.number: each.box for each in fitted}
    solids, tops = as_solids(boxes), np.array([each.fit.middle for each in fitted])
    faces = np.sort(2 * solids[:, 4, :2], axis=1)
    whole = np.array(["assumed" not in box.size_source[:2] for box in boxes])
    level = solids[:, 2] @ up > LEVEL if up is not None else np.zeros(len(boxes), bool)
    alike = np.abs(faces[:, None] - faces).max(axis=2) < np.minimum(_SAME_FACE, 0.1 * faces[:, :1])
    alike &= whole & whole[:, None] & (level == level[:, None])
    vague = {}
    for i, each in enumerate(fitted):
        box, foot = each.box, each.fit.foot
        seen, sigma = float(box.size[2]), float(box.face_sigma.flat[FAR_FACE])
        if sigma > _SHARP and seen > (longest := _LONGEST * float(box.size[:2].max())):  # from a side seen edge-on
            box.resize(2, seen := longest, sigma, "assumed")
        least, levels = max(_MIN_HEIGHT + box.tolerance, 0.75 * seen - 2 * min(sigma, _SAME_FACE)), []
        if level[i]:
            # What is seen through free space, such as the floor under a shelf, carries nothing.
            span = float(least), foot.room
            levels = levels_beside(cloud, camera.intrinsics, regions, solids, i, alike[i], span, box.tolerance)
        if level[i] and (drop := ground.drop(tops[i])) is not None:
            if _MIN_HEIGHT < drop < seen - 2 * box.tolerance:  # the sides were followed into something else
                seen, sigma, least = _MIN_HEIGHT, math.inf, _MIN_HEIGHT
                box.resize(2, seen, drop, "assumed")
            levels = _down_to(drop, levels, least)
        neighbour = by_number.get(foot.neighbour)
        sharp = sigma <= _SHARP and seen > _MIN_HEIGHT
        if sharp and _ends_at_foot(each, neighbour, levels):
            box.size_source[2] = "measured"
        elif sharp and foot.ending == AT_SEAM and neighbour is not None:
            box.resize(2, seen, math.hypot(sigma, _SUPPORT_SIGMA), "support")
        else:
            height = math.inf if ground.level is None else float(tops[i] @ up) - ground.level
            vague[i] = 0.7 * seen, _guess(box, levels, foot.room, alike[i].sum() >= _PACK, height)
    _share_heights(boxes, vague, alike, level, tops)
    if up is not None:
        for i in np.flatnonzero(~level).tolist():
            _complete_foot(fitted[i], by_number, up, ground.level)
