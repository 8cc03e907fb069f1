"""The pipeline against the simulator: single looks, and the closed loop of looking and picking."""

from dataclasses import dataclass, replace

import numpy as np

from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import CORNER_SIGNS, apply, invert, rigid
from boxdet_ros.evaluation.poses import Truth, is_safe, match
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.scene import Scene
from boxdet_ros.sim.shots import Shot, shoot
from boxdet_ros.sim.truth import is_loaded

_ROI_JITTER = 0.02
_IN_FULL_VIEW = 0.95
_VIEW_FILL = 0.9
_LOOKS = 3  # without a pick, before the robot gives up


def truths(shot: Shot) -> list[Truth]:
    """The shot's cartons, in the camera frame."""
    loads = [is_loaded(carton.solid, shot.scene) for carton in shot.cartons]
    return [
        Truth(
            carton.camera_from_carton,
            carton.solid.size,
            carton.face,
            carton.face_visible >= _IN_FULL_VIEW and not loaded,
            loaded,
        )
        for carton, loaded in zip(shot.cartons, loads, strict=True)
    ]


def look(
    pipeline: Pipeline, shot: Shot, jitter: np.random.Generator | None, stamp_ns: int = 0, tf: bool = False
) -> Result:
    """With `jitter`, the true RoIs, disturbed by 2 %, take the network's place.

    Up is given roughly, or by `tf` exactly.
    """
    pose, frame = (
        shot.scene.world_from_camera,
        make_frame(shot.color, shot.depth_mm, shot.camera, Header(stamp_ns=stamp_ns)),
    )
    frame = replace(frame, fixed_from_camera=pose) if tf else replace(frame, up=(2 * pose[2, :3]).round())
    if jitter is None:
        return pipeline(frame)
    noise = jitter.normal(0, _ROI_JITTER, shot.rois.shape) * np.tile(shot.rois[:, 2:] - shot.rois[:, :2], 2)
    return pipeline(frame, Detections.from_rois(shot.rois + noise))


@dataclass(frozen=True)
class Unloading:
    """How emptying one pallet went. The last two are what the last look reported."""

    cartons: int
    picked: int
    unsafe: int
    boxes_left: int
    unexplained_m2: float


def pallet_in_view(camera: Camera, rng: np.random.Generator) -> Scene:
    """A packed pallet, with the camera moved back until it sees all of it, as it would be mounted."""
    scene = make_scene("pallet", rng, camera)
    corners = np.concatenate(
        [apply(carton.world_from_solid, CORNER_SIGNS * carton.size / 2) for carton in scene.cartons]
    )
    half = np.array([camera.width, camera.height]) / 2
    while (np.abs(camera.project(apply(invert(scene.world_from_camera), corners)) - half) > _VIEW_FILL * half).any():
        scene.world_from_camera = scene.world_from_camera @ rigid(np.eye(3), (0, 0, -0.05))
    return scene


def unload(
    pipeline: Pipeline, scene: Scene, camera: Camera, sensor: str, rng: np.random.Generator, use_network: bool
) -> Unloading:
    """Look, take the first pick, and repeat until nothing is offered. An unsafe pick ends the run."""
    cartons, picked, idle, stamp_ns = len(scene.cartons), 0, 0, 0
    pipeline.tracker.reset()
    while True:
        shot, stamp_ns = shoot(scene, camera, sensor, rng), stamp_ns + 5 * 10**9
        result = look(pipeline, shot, None if use_network else rng, stamp_ns)
        if not (result.boxes and result.boxes[0].pickable):
            if (idle := idle + 1) == _LOOKS or not scene.cartons:
                return Unloading(cartons, picked, 0, len(result.boxes), result.unexplained_m2)
            continue
        known = truths(shot)
        found = match(result.boxes[:1], known).get(0)
        if found is None or not is_safe(found, known):
            return Unloading(cartons, picked, 1, len(result.boxes), result.unexplained_m2)
        scene = replace(scene, solids=[solid for solid in scene.solids if solid is not shot.cartons[found[0]].solid])
        picked, idle = picked + 1, 0
