"""Checks that need a box's neighbours."""

from boxdet_ros.core.box import Box
from boxdet_ros.geometry.kept import MAX_OVERLAP, PARALLEL, SKIN, Kept, skin
from boxdet_ros.geometry.solids import touching

_PART = 1.5  # a face this many times larger than another is not a second fit of the same face
_MAX_GAP = 0.04  # between neighbours in one layer
_MIN_WALL = 4  # flush boxes that run off the image are a wall of cartons, not a picture, from this many


def mark_conflicts(kept: Kept, rivals: list[Box]) -> None:
    """Bar the boxes that share space, and those that a sound rival fit takes for part of a larger carton."""
    for whole in rivals:
        for i in touching(skin(whole, 1.0, SKIN + MAX_OVERLAP / 2), kept.skins, -MAX_OVERLAP):
            part = kept.boxes[i]
            larger = whole.size[:2].prod() > _PART * part.size[:2].prod()
            if larger and part.normal(5) @ whole.normal(5) > PARALLEL and "ambiguous" not in part.reasons:
                part.reasons.append("ambiguous")
    for i, box in enumerate(kept.boxes):
        if "poor_fit" not in box.reasons and any(
            j != i for j in touching(kept.skins[i : i + 1], kept.skins, -MAX_OVERLAP)
        ):
            box.reasons.append("poor_fit")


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
        runs_off = len(layer) >= _MIN_WALL and any("cut_by_border" in kept.boxes[i].reasons for i in layer)
        if runs_off or any(kept.attempts[i].relief for i in layer):
            solid.update(layer)
    return solid
