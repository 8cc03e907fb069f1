"""Checks that need a box's neighbours."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Rejection
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import as_solids, touching
from boxdet_ros.scene.draft import Fitted

_MAX_OVERLAP = 0.035  # an edge that is out by less leaves the centre safe to pick
_SMALL_OVERLAP = 0.25  # of a small face's shorter side
_UNSURE, _WHOLE_EDGE = 0.6, 0.6  # a score; a share of an edge
_MAX_GAP = 0.04  # between neighbours in one layer
_MIN_WALL = 4  # flush boxes that run off the image are a wall of cartons, not a picture, from this many
_FLUSH = 0.3  # share of an outline; where depth is missing all round, nothing shows a box to be flat
_SOME_RELIEF = 0.08  # share of an outline with depth falling away, or of a region on the sides


def _skins(solids: Array, tolerances: Array) -> Array:
    """Each main face as a slab, without the rim in which it may overlap a neighbour."""
    skins = solids.copy()
    skins[:, 3] += solids[:, 2] * (solids[:, 4, 2:] - tolerances[:, None])
    skins[:, 4, :2] -= np.minimum(_MAX_OVERLAP, _SMALL_OVERLAP * 2 * solids[:, 4, :2].min(axis=1, keepdims=True)) / 2
    skins[:, 4, 2] = tolerances
    return skins


def _pictures(fitted: list[Fitted], skins: Array) -> set[int]:
    """A box with no relief is real only as part of a flush layer that has some."""
    raised = [
        max(fit.edges.drop, fit.surface.on_sides) > _SOME_RELIEF or fit.edges.flush < _FLUSH for _, fit, _ in fitted
    ]
    waiting, flat = {i for i, relief in enumerate(raised) if not relief}, set()
    while waiting:
        layer, reached = [waiting.pop()], set()
        for i in layer:
            reached.update(touching(skins[i : i + 1], skins, _MAX_GAP + _MAX_OVERLAP))
            layer.extend(waiting & reached)
            waiting -= reached
        runs_off = len(layer) >= _MIN_WALL and any(Reason.CUT_BY_BORDER in fitted[i].box.reasons for i in layer)
        if not (runs_off or any(raised[i] for i in reached)):
            flat.update(layer)
    return flat


def _is_scrap(each: Fitted) -> bool:
    box = each.box
    partial = box.score < _UNSURE and bool(each.fit.edges.seen.min() < _WHOLE_EDGE)
    return Reason.AMBIGUOUS in box.reasons and (partial or Reason.POOR_FIT in box.reasons)


def among_neighbours(fitted: list[Fitted]) -> tuple[list[Fitted], list[Rejection]]:
    """Bar boxes that share space, and reject those that are only pictures, or both ill-fitting and in doubt."""
    solids = as_solids([each.box for each in fitted])
    skins = _skins(solids, np.array([each.box.tolerance for each in fitted]))
    for i, (box, _, _) in enumerate(fitted):
        # A box that was only partly seen may reach anywhere, and so casts no doubt.
        others = [fitted[j].box for j in touching(skins[i : i + 1], skins, 0.0) if j != i]
        if Reason.POOR_FIT not in box.reasons and any("assumed" not in other.size_source[:2] for other in others):
            box.reasons.append(Reason.POOR_FIT)
    faults = {i: Reason.POOR_FIT for i, each in enumerate(fitted) if _is_scrap(each)}
    faults |= dict.fromkeys(_pictures(fitted, skins), Reason.FLAT)
    kept = [each for i, each in enumerate(fitted) if i not in faults]
    return kept, [Rejection(fitted[i].box.roi, reason) for i, reason in sorted(faults.items())]
