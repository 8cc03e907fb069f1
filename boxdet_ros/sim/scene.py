"""What a simulated scene is made of. The world frame has z up and the floor at z = 0."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.transform import about_axis, rigid

Shape = Literal["cuboid", "cylinder", "ellipsoid", "pillow"]
Material = Literal["carton", "retail", "card", "appliance", "wood", "plastic", "printed", "film", "ground"]


@dataclass(frozen=True, eq=False)
class Solid:
    """A convex body inside the cuboid `size` (3,) at the pose `world_from_solid`.

    Solids with the same material and `look` (a seed) have the same print, as cartons of one product do.
    """

    world_from_solid: Array
    size: Array
    material: Material
    look: int
    shape: Shape = "cuboid"

    @property
    def is_carton(self) -> bool:
        """Whether it is a shipping carton or a printed retail box."""
        return self.material in ("carton", "retail")

    @property
    def top(self) -> float:
        """Height of the highest corner."""
        return float(self.world_from_solid[2, 3] + np.abs(self.world_from_solid[2, :3]) @ self.size / 2)


@dataclass
class Scene:
    """Solids, the camera's pose, and a seed for light and backdrop, which stay the same in every view."""

    solids: list[Solid]
    world_from_camera: Array
    seed: int = 0
    cartons: list[Solid] = field(init=False)

    def __post_init__(self) -> None:
        self.cartons = [solid for solid in self.solids if solid.is_carton]


def standing(x: float, y: float, base: float, size: Array, yaw: float = 0.0) -> Array:
    """The pose of an upright solid whose underside is at height `base`."""
    return rigid(about_axis(2, yaw), (x, y, base + size[2] / 2))


def look_at(target: Array, distance: float, heading: float, pitch: float, roll: float = 0.0) -> Array:
    """`world_from_camera` of a camera aimed at `target`. Heading 0 looks along +x; pitch pi/2 looks straight down."""
    level = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    rotation = about_axis(2, heading) @ about_axis(1, pitch) @ level @ about_axis(2, roll)
    return rigid(rotation, target - distance * rotation[:, 2])


def overlap_from_above(a: Solid, b: Solid, margin: float = 0.0) -> bool:
    """Whether the footprints of two upright solids come within `margin` of each other (separating axes)."""
    axes = np.hstack([a.world_from_solid[:2, :2], b.world_from_solid[:2, :2]])
    reach = np.abs(axes.T @ axes) @ np.concatenate([a.size[:2], b.size[:2]]) / 2
    apart = np.abs((a.world_from_solid[:2, 3] - b.world_from_solid[:2, 3]) @ axes)
    return bool((apart < reach + margin).all())
