"""The fits that a frame has accepted so far."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.solids import as_solids, part_of, touching
from boxdet_ros.fit.verdict import Attempt

SKIN = 0.012  # half the thickness given to a face when it is compared with other boxes
MAX_OVERLAP = 0.035  # an edge that is out by less leaves the centre safe to pick
PARALLEL = 0.98


@compiled
def skin(solids: Array, i: int, share: float, thickness: float, sunk: float) -> Array:
    """(1, 5, 3) a slab whose middle is `sunk` below the main face of solid `i`, `share` as long and as wide."""
    x, y, z = share * solids[i, 4, 0], share * solids[i, 4, 1], solids[i, 4, 2] - sunk
    return part_of(solids, i, (-x, -y, z - thickness), (x, y, z + thickness))


class Kept:
    """The boxes kept so far."""

    def __init__(self, capacity: int) -> None:
        self.attempts: list[Attempt] = []
        self.boxes: list[Box] = []
        self._solids, self._skins = np.empty((2, capacity, 5, 3))

    @property
    def skins(self) -> Array:
        return self._skins[: len(self.boxes)]

    @property
    def solids(self) -> Array:
        return self._solids[: len(self.boxes)]

    def repeats(self, box: Box) -> bool:
        """Whether the middle of the box's main face lies on a kept box."""
        return self._repeats(box, as_solids([box]))

    def _repeats(self, box: Box, solid: Array) -> bool:
        near = touching(skin(solid, 0, 0.4, SKIN, 0.0), self.solids, 0.0)
        # A box that merely stands on this face lies in front of it.
        return any(((self.boxes[i].corners - box.face_centre(5)) @ box.normal(5)).max() < 2 * SKIN for i in near)

    def add(self, attempt: Attempt) -> bool:
        """Keep a sound attempt, unless it repeats a kept one."""
        if attempt.box is None or attempt.fault or self._repeats(attempt.box, solid := as_solids([attempt.box])):
            return False
        self._solids[len(self.boxes)] = solid
        self._skins[len(self.boxes)] = skin(solid, 0, 1.0, SKIN + MAX_OVERLAP / 2, 0.0)
        self.attempts.append(attempt)
        self.boxes.append(attempt.box)
        return True
