"""What carries or covers cartons: slip sheets, pallets and totes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Grasp
from boxdet_ros.core.transform import apply

Kind = Literal["sheet", "pallet", "tote"]
WALL = 0.02  # of a tote


@dataclass(frozen=True, eq=False)
class Surface:
    """A cuboid, as a `Box` is: z is up and x the longer side. A sheet has `grasps`, which are its suction points."""

    kind: Kind
    position: Array
    rotation: Array
    size: Array
    grasps: tuple[Grasp, ...] = ()

    def local(self, points: Array) -> Array:
        """(..., 3) points in its own axes, from its centre."""
        return np.asarray((points - self.position) @ self.rotation)

    def covers(self, points: Array, margin: float = 0.0) -> Array:
        """Whether each of (..., 3) points lies over or under it, or within `margin` of that."""
        return np.asarray((np.abs(self.local(points)[..., :2]) < self.size[:2] / 2 + margin).all(axis=-1))

    @property
    def walls(self) -> Array:
        """(N, 5, 3) solids: a tote's four, at its rim's place, and none of the others."""
        walls = np.tile([*self.rotation.T, self.position, self.size / 2], (4 * (self.kind == "tote"), 1, 1))
        for side, wall in enumerate(walls):
            wall[3] += wall[side // 2] * (side % 2 - 0.5) * (self.size[side // 2] - WALL)
            wall[4, side // 2] = WALL / 2
        return walls

    def moved(self, transform: Array) -> "Surface":
        """A copy in another frame, given `other_from_own` (4, 4)."""
        grasps = tuple(grasp.moved(transform) for grasp in self.grasps)
        return replace(
            self, position=apply(transform, self.position), rotation=transform[:3, :3] @ self.rotation, grasps=grasps
        )
