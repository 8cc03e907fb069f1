"""Whether a suction grasp keeps its tool out of a rendered scene's solids, and its cups on the right cartons."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Grasp
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import touching
from boxdet_ros.picking.suction import APPROACH
from boxdet_ros.sim.scene import Scene, Solid

_GIVE = 0.008  # of the cups, by which the body stands off


def solids_of(solids: list[Solid]) -> Array:
    """(N, 5, 3) in the world frame."""
    return np.array([[*solid.world_from_solid[:3].T, solid.size / 2] for solid in solids])


def entered(scene: Scene, grasp: Grasp, settings: Settings) -> list[Solid]:
    """What the body meets on its way to a grasp in the world frame. Round things count as the cuboid around them."""
    half = np.add(settings.tool_size, (0, 0, APPROACH)) / 2
    body = np.array([[*grasp.rotation.T, grasp.position - grasp.rotation[:, 2] * (half[2] + _GIVE), half]])
    return [scene.solids[i] for i in touching(body, solids_of(scene.solids), 0.0)]


def held(scene: Scene, grasp: Grasp, settings: Settings) -> set[Solid | None]:
    """The cartons that its cups lie on whole, and None if one lies on none."""
    solids = solids_of(scene.cartons)
    found: set[Solid | None] = set()
    for cup in np.reshape(settings.cups, (-1, 2))[list(grasp.cups)]:
        inside = np.sort(
            solids[:, 4]
            - np.abs((solids[:, :3] * (grasp.position + grasp.rotation[:, :2] @ cup - solids[:, 3:4])).sum(axis=2))
        )
        on = np.flatnonzero((np.abs(inside[:, 0]) < 2 * _GIVE) & (inside[:, 1] > settings.cup_diameter / 2))
        found.add(max((scene.cartons[i] for i in on), key=lambda solid: solid.top, default=None))
    return found
