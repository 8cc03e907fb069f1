"""Name a box from its measured edges, and take the others from the catalogue as far as the frame bears it out."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.box import TOP, Box
from boxdet_ros.core.sku import Sku
from boxdet_ros.scene.evidence import seen_through
from boxdet_ros.scene.ground import DECK_HEIGHTS, Ground
from boxdet_ros.scene.space import View

_PACK = 3  # this many cartons of one product may hide their pallet
_SPAN = 2.5  # standard deviations at which the other candidate for a height lies


def _whole_layers(drop: float, height: float, tolerance: float, decks: tuple[float, float] = (0.0, 0.0)) -> bool:
    """Whether a column of like cartons, on a deck between two heights, is `drop` tall."""
    layers = max(1, round((drop - sum(decks) / 2) / height))
    slack = 2 * tolerance * layers**0.5
    return decks[0] - slack <= drop - layers * height <= decks[1] + slack


class Catalogue:
    """Every SKU in each of its six ways of lying, and their `faces` (N, 2), the shorter side first."""

    def __init__(self, skus: Sequence[Sku]) -> None:
        self.names = [sku.name for sku in skus for _ in range(6)]
        self.sizes = np.array([order for sku in skus for order in itertools.permutations(sku.size)]).reshape(-1, 3)
        self.faces = np.unique(np.sort(self.sizes[:, :2], axis=1), axis=0)
        self.tolerances = np.repeat([sku.tolerance for sku in skus], 6)[:, None]

    def _matches(self, box: Box, view: View) -> list[int]:
        measured = np.array([source not in ("support", "assumed") for source in box.size_source])
        if measured.sum() < 2:
            return []
        sigmas = np.hypot(*box.face_sigma.T)
        excess, allowed = self.sizes - box.size, self.tolerances + 2 * sigmas
        matches = np.flatnonzero(((np.abs(excess) <= allowed) | ~measured).all(axis=1)).tolist()
        for axis in np.flatnonzero(~measured).tolist():
            sizes = self.sizes[:, axis].tolist()
            if box.size_source[axis] == "support":
                matches = [
                    i
                    for i in matches
                    if abs(excess[i, axis]) <= allowed[i, axis] + sigmas[axis]
                    or _whole_layers(box.size[axis], sizes[i], self.tolerances[i, 0])
                ]
            matches = [i for i in matches if not seen_through(view, box, axis, sizes[i])]
        return matches

    def identify(self, boxes: list[Box], view: View, ground: Ground) -> list[Box]:
        """List the SKUs that fit in each box's `skus`, and return the boxes that took an edge from them.

        An edge is taken only where they all agree on it. The boxes' z axes point up.
        """
        if not self.names:
            return []
        matches, changed = [self._matches(box, view) for box in boxes], []
        for box, found in zip(boxes, matches, strict=True):
            box.skus = list(dict.fromkeys(self.names[i] for i in found))
        counts = Counter(name for box in boxes for name in box.skus)
        confirmed = {name for box in boxes if set(box.size_source) == {"measured"} for name in box.skus}
        for box, found in zip(boxes, matches, strict=True):
            for axis in (axis for axis in range(3) if found and box.size_source[axis] != "measured"):
                size, tolerance = float(self.sizes[found, axis].mean()), float(self.tolerances[found].max())
                if np.ptp(self.sizes[found, axis]) <= tolerance:
                    in_doubt = axis == 2 and confirmed.isdisjoint(box.skus)
                    doubt = _height_doubt(box, size, tolerance, ground, counts[box.skus[0]]) if in_doubt else 0.0
                    box.resize(axis, size, max(tolerance / 2, doubt), "catalogue")
                    changed.append(box)
        return changed


def _height_doubt(box: Box, height: float, tolerance: float, ground: Ground, alike: int) -> float:
    """A sigma that reaches down to what the box stands on, unless cartons of this height fill that drop exactly.

    An unlisted carton may have a listed one's top.
    """
    drops = [float(box.size[2])] if box.size_source[2] == "support" else []
    if ground.floor is not None:
        drops.append(float(ground.floor.normal @ box.face_centre(TOP)) - ground.floor.offset)
    if not drops or any(_whole_layers(drop, height, tolerance) for drop in drops):
        return 0.0
    if alike >= _PACK and _whole_layers(drops[-1], height, tolerance, DECK_HEIGHTS):
        return 0.0
    return max(abs(drop - height) for drop in drops) / _SPAN
