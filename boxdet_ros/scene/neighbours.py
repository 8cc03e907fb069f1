"""Checks that need a box's neighbours."""

from boxdet_ros.core.box import Box
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import as_solids, touching
from boxdet_ros.scene.kept import MAX_OVERLAP, PARALLEL, SKIN, Kept, skin

_PART = 1.25  # a face this many times larger than another is not a second fit of the same face
_MAX_GAP = 0.04  # between neighbours in one layer
_MIN_WALL = 4  # flush boxes that run off the image are a wall of cartons, not a picture, from this many


def mark_conflicts(kept: Kept, rivals: list[Box]) -> None:
    """Bar the boxes that a sound rival sizes differently, that lack a neighbour, or that share space."""
    solids, skins = kept.solids, kept.skins
    for rival in rivals:
        for i in touching(skin(as_solids([rival]), 0, 1.0, SKIN + MAX_OVERLAP / 2, 0.0), skins, -MAX_OVERLAP):
            box = kept.boxes[i]
            ratio = rival.size[:2].prod() / box.size[:2].prod()
            differs = ratio > _PART or (ratio < 1 / _PART and rival.score >= box.score)
            if differs and box.normal(5) @ rival.normal(5) > PARALLEL and Reason.AMBIGUOUS not in box.reasons:
                box.reasons.append(Reason.AMBIGUOUS)
    for i, box in enumerate(kept.boxes):
        for face in kept.attempts[i].unconfirmed:
            beside = skin(solids, i, 0.5, _MAX_GAP, 0.0)
            beside[0, 3] += box.normal(face) * (box.size[face // 2] / 2)
            beside[0, 4, face // 2] = 0.75 * _MAX_GAP
            if not box.reasons and not set(touching(beside, skins, 0.0)) - {i}:
                box.reasons.append(Reason.EDGE_NOT_SEEN)
        beneath = skin(solids, i, 1.0, 0.75 * MAX_OVERLAP, 0.75 * MAX_OVERLAP)
        overlapping = touching(skins[i : i + 1], skins, -MAX_OVERLAP)
        if Reason.POOR_FIT not in box.reasons and {*overlapping, *touching(beneath, solids, -MAX_OVERLAP)} - {i}:
            box.reasons.append(Reason.POOR_FIT)


def solid_ones(kept: Kept) -> set[int]:
    """A box with no relief is real only as part of a flush layer that has some; otherwise it is a picture."""
    if all(attempt.relief for attempt in kept.attempts):
        return set(range(len(kept.boxes)))
    solid, waiting = set(), set(range(len(kept.boxes)))
    skins = kept.skins
    while waiting:
        layer = [waiting.pop()]
        for i in layer:
            joined = waiting.intersection(touching(skins[i : i + 1], skins, _MAX_GAP))
            waiting -= joined
            layer.extend(joined)
        runs_off = len(layer) >= _MIN_WALL and any(Reason.CUT_BY_BORDER in kept.boxes[i].reasons for i in layer)
        if runs_off or any(kept.attempts[i].relief for i in layer):
            solid.update(layer)
    return solid
