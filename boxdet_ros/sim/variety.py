"""RGB-D frames to train on: any layout, with what a working site adds to it."""

from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.sim import props
from boxdet_ros.sim.arranging import Rng, dropped
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.realism import weather
from boxdet_ros.sim.render import View, render
from boxdet_ros.sim.roughness import rough_depth
from boxdet_ros.sim.scene import Scene, Solid, standing
from boxdet_ros.sim.sensors import SENSORS, expose, measure
from boxdet_ros.sim.shots import Shot
from boxdet_ros.sim.textures import Photos
from boxdet_ros.sim.truth import cartons_in_view, region_map

# A photo on the floor teaches that flat and busy means background, which a packed layer also is.
_BACKDROP_SHARE = 0.4
_EMBOSSED_SHARE = 0.25


def _intruders(rng: Rng, cartons: list[Solid]) -> list[Solid]:
    """An arm over the cartons, or a rod, a tin or a bag on one of them."""
    carton, kind = cartons[-1 - rng.integers(min(len(cartons), 8))], rng.random()
    side, place = float(carton.size[:2].mean()), carton.world_from_solid[:2, 3]
    if kind < 0.4:
        return props.limb(rng, np.array([*place, carton.top + 0.4 * side]), side * rng.uniform(0.1, 0.4), 1.5 * side, 3)
    shares = rng.uniform([0.9, 0.06, 0.04], [2, 0.25, 0.2]) if kind < 0.7 else rng.uniform(0.25, 0.6, 3)
    thing = dropped(rng, Solid(np.eye(4), side * shares, "plastic", props.new_look(rng)), cartons, place, 0.0)
    return [thing] if kind < 0.7 else (props.vessel, props.clutter)[rng.integers(2)](rng, thing)


def _unloaded(rng: Rng, scene: Scene) -> list[Solid]:
    """A pallet with its last few cartons, or under a slip sheet, or with one between its layers."""
    kind, top = rng.random(), max(carton.top for carton in scene.cartons)
    if kind < 0.5:
        last = scene.cartons[: rng.integers(5)]
        return [solid for solid in scene.solids if not solid.is_carton or solid in last]
    size = np.array([*rng.uniform([0.9, 0.7], [1.3, 1.1]), 0.002])
    (x, y), base = rng.normal(0, 0.04, 2), top - (kind < 0.75) * (scene.cartons[-1].size[2] + 0.001)
    pose = standing(x, y, base, size, rng.normal(0, 0.03))
    return [Solid(pose, size, "card", props.new_look(rng)), *scene.solids]


def _taken_down(rng: Rng, scene: Scene) -> list[Solid]:
    """Without some of the cartons, from the top."""
    cartons = sorted(scene.cartons, key=lambda carton: -carton.top + 0.1 * rng.random())
    taken = cartons[: rng.integers(max(1, len(cartons) - 1))]
    return [solid for solid in scene.solids if solid not in taken]


def _dressed(layout: str, rng: Rng, camera: Camera) -> Scene:
    scene = make_scene(layout, rng, camera)
    solids, share = _unloaded(rng, scene) if layout == "pallet" and rng.random() < 0.25 else scene.solids, rng.random()
    if layout == "wall" and rng.random() < 0.6:
        solids = _taken_down(rng, scene)
    solids = [
        replace(solid, material="retail") if solid.material == "carton" and solid.look % 100 < 70 * share**3 else solid
        for solid in solids
    ]
    if layout in ("pallet", "mixed") and rng.random() < 0.25:
        solids = [props.closed_deck(rng, 1.2, rng.uniform(0.8, 1.05)), *solids]
    if layout in ("pallet", "mixed", "conveyor", "floor", "close"):
        solids = props.oddments(rng, int(rng.integers(5)), 0.9, 1.4, 0.45) + solids
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2]) if scene.cartons else 0):
        solids = _intruders(rng, scene.cartons) + solids
    return Scene(solids, scene.world_from_camera, scene.seed)


def _embossed(scene: Scene, view: View, rng: Rng) -> View:
    """The floor and walls with relief that follows their own picture, as a cluttered site's does."""
    shapes = cv2.medianBlur(view.color[::2, ::2], int(rng.choice([3, 5, 9]))).astype(np.float32) @ rng.normal(0, 1, 3)
    rise = np.tanh((shapes - shapes.mean()) / (shapes.std() + 8) * rng.uniform(0.7, 4)).astype(np.float32)
    ground = np.array([solid.material == "ground" for solid in scene.solids] + [False])[view.index]
    further = (1 + cv2.resize(rise, view.depth.shape[::-1])) * np.float32(rng.uniform(0.1, 0.4) ** 2) * ground
    return replace(view, depth=view.depth * (1 + further))


def training_frame(layout: str, camera: Camera, seed: tuple[int, ...], photos: Photos) -> tuple[Shot, Array]:
    """A weathered shot with rough depth, and its `region_map`."""
    rng = np.random.default_rng(seed)
    scene = _dressed(layout, rng, camera)
    view = render(scene, camera, replace(photos, backdrop_share=_BACKDROP_SHARE))
    clean = rng.random() < 0.4 and np.median(view.depth) > 1
    seen = _embossed(scene, view, rng) if rng.random() < _EMBOSSED_SHARE * (1 + (layout == "room")) else view
    depth = (
        measure(seen.depth, str(rng.choice(list(SENSORS))), camera, rng) if clean else rough_depth(seen, camera, rng)
    )
    color = weather(scene, view, rng) if rng.random() < 0.8 else view.color
    if rng.random() < 0.85:  # the camera's own exposure control
        color = cv2.convertScaleAbs(
            color, alpha=min(3, rng.uniform(170, 320) / (np.percentile(color[::8, ::8], 98) + 1))
        )
    color = expose(color, rng)
    return Shot(scene, camera, color, depth, cartons_in_view(scene, camera, view)), region_map(scene, view)
