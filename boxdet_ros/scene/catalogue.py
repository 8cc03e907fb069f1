"""Name a box from its measured edges, and take the edges that were not measured from the catalogue."""

import itertools
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.box import Box
from boxdet_ros.core.sku import Sku


class Catalogue:
    """Every SKU in each of its six ways of lying."""

    def __init__(self, skus: Sequence[Sku]) -> None:
        self.names = [sku.name for sku in skus for _ in range(6)]
        self.sizes = np.array([order for sku in skus for order in itertools.permutations(sku.size)]).reshape(-1, 3)
        self.tolerances = np.repeat([sku.tolerance for sku in skus], 6)[:, None]

    def identify(self, box: Box) -> None:
        """List the SKUs that fit in `box.skus`. An edge is filled in only where they all agree on it."""
        measured = np.array([source == "measured" for source in box.size_source])
        if not self.names or measured.sum() < 2:
            return
        excess = self.sizes - box.size
        allowed = self.tolerances + 2 * np.where(measured, np.hypot(*box.face_sigma.T), box.tolerance)
        # A support is an upper bound: a shorter SKU may be standing on another.
        bounded = np.array([source == "support" for source in box.size_source])
        fits = np.flatnonzero(
            ((np.abs(excess) <= allowed) | ~measured).all(axis=1) & ((excess <= allowed) | ~bounded).all(axis=1)
        )
        box.skus = list(dict.fromkeys(self.names[i] for i in fits))
        for axis in np.flatnonzero(~measured).tolist() if len(fits) else []:
            tolerance = float(self.tolerances[fits].max())
            if np.ptp(self.sizes[fits, axis]) <= tolerance:
                box.resize(axis, float(self.sizes[fits, axis].mean()), tolerance / 2, "catalogue")
