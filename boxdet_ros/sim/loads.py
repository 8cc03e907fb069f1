"""Loads to be taken apart, with a camera that sees all of each; and what a pick does to the rest."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import CORNER_SIGNS, apply, invert, rigid
from boxdet_ros.sim import props
from boxdet_ros.sim.arranging import Rng, overhead, scatter
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.scene import Scene, Solid, overlap_from_above, standing

_VIEW_FILL = 0.9
_SHEET = 0.003
_NUDGE, _NEIGHBOUR = 0.002, 0.03


def corners_of(solids: list[Solid]) -> Array:
    """(8 N, 3) in the world frame."""
    return np.concatenate([apply(solid.world_from_solid, CORNER_SIGNS * solid.size / 2) for solid in solids])


def in_view(layout: str, camera: Camera, rng: Rng) -> Scene:
    """A scene with the camera moved back until it sees all the cartons, and their pallet, as it would be mounted."""
    scene, half = make_scene(layout, rng, camera), np.array([camera.width, camera.height]) / 2
    # Bags and racks cannot be taken apart, so scenes are drawn until one has only cartons on a pallet or the ground.
    while any(not (s.is_carton or s.material == "ground" or s.top < props.PALLET_HEIGHT + 1e-4) for s in scene.solids):
        scene = make_scene(layout, rng, camera)
    corners = corners_of(scene.solids[:-1] if layout in ("pallet", "mixed") else scene.cartons or scene.solids[:1])
    while (np.abs(camera.project(apply(invert(scene.world_from_camera), corners)) - half) > _VIEW_FILL * half).any():
        scene.world_from_camera = scene.world_from_camera @ rigid(np.eye(3), (0, 0, -0.05))
    return scene


def shelf(rng: Rng) -> Scene:
    """Cartons that stand apart on one level of a rack."""
    height, y, solids = rng.uniform(0.3, 0.6), -0.85, [props.back_wall(rng, 0.7), props.floor(rng)]
    while y < 0.4:
        size = rng.uniform([0.2, 0.2, 0.15], [0.4, 0.42, 0.35])
        pose = standing(size[0] / 2 + rng.uniform(0, 0.06), y + size[1] / 2, height, size, rng.normal(0, 0.06))
        solids, y = [Solid(pose, size, "carton", props.new_look(rng)), *solids], y + size[1] + rng.uniform(0.08, 0.25)
    return Scene(props.shelf(rng, height, 2.1, 0.55) + props.shelf(rng, height + 1.0, 2.1, 0.55) + solids, np.eye(4))


def filled_tote(camera: Camera, rng: Rng) -> Scene:
    """One layer of cartons, of many heights and at any angle, in a tote of 600x400 or 800x600 mm."""
    size = np.array([*((0.6, 0.4), (0.8, 0.6))[rng.integers(2)], rng.uniform(0.15, 0.32)])
    tote = props.tapered_tote(rng, Solid(standing(0, 0, 0.003, size), size, "plastic", props.new_look(rng)))
    cartons = scatter(rng, int(rng.integers(3, 10)), size[:2] / 2 - 0.14, 0.004, (0.15, 0.24), 0.0)
    cartons = [carton for carton in cartons if carton.top - carton.size[2] < 0.01]
    return Scene([*tote, *cartons, props.floor(rng)], overhead(rng, camera, size[2], 1.15, 0.12), props.new_look(rng))


def _shifted(solid: Solid, shift: tuple[float, ...]) -> Solid:
    return replace(solid, world_from_solid=rigid(np.eye(3), shift) @ solid.world_from_solid)


def with_sheets(scene: Scene, rng: Rng) -> Scene:
    """A packed pallet with a slip sheet under each layer, or under all but the first."""
    bases = sorted({round(carton.top - carton.size[2], 4) for carton in scene.cartons})[rng.integers(2) :]
    size, look = (
        np.array([*np.ptp(corners_of(scene.solids[:-1]), axis=0)[:2] * rng.uniform(0.94, 1), _SHEET]),
        props.new_look(rng),
    )
    poses = [
        standing(rng.normal(0, 0.01), rng.normal(0, 0.01), base + i * _SHEET, size, rng.normal(0, 0.01))
        for i, base in enumerate(bases)
    ]
    solids = [
        _shifted(solid, (0, 0, _SHEET * sum(solid.top > base + 0.01 for base in bases) * solid.is_carton))
        for solid in scene.solids
    ]
    return replace(scene, solids=[*(Solid(pose, size, "card", look) for pose in poses), *solids])


def without(scene: Scene, taken: list[Solid], rng: Rng) -> Scene:
    """The scene once these are gone. The cartons beside them are nudged, where they have room."""
    solids = [solid for solid in scene.solids if solid not in taken]
    for i, solid in enumerate(solids):
        if solid.is_carton and any(_meet(solid, other, _NEIGHBOUR) for other in taken):
            moved = _shifted(solid, (*rng.normal(0, _NUDGE, 2), 0))
            if not any(other is not solid and other.is_carton and _meet(moved, other, 0.0) for other in solids):
                solids[i] = moved
    return replace(scene, solids=solids)


def _meet(a: Solid, b: Solid, margin: float) -> bool:
    level = abs(a.world_from_solid[2, 3] - b.world_from_solid[2, 3]) < (a.size[2] + b.size[2]) / 2 - 0.005
    return bool(level and overlap_from_above(a, b, margin))
