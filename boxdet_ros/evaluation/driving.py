"""The closed loop for two arms on a mobile base, which drives from stand to stand and takes what is offered."""

import math
from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.frame import Header
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import part_of, touching
from boxdet_ros.core.transform import about_axis, apply, invert, rigid
from boxdet_ros.evaluation.poses import SAFE
from boxdet_ros.evaluation.tools import solids_of
from boxdet_ros.evaluation.unloading import Unloading
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.loads import without
from boxdet_ros.sim.scene import Scene, Solid, look_at
from boxdet_ros.sim.shots import shoot
from boxdet_ros.sim.truth import is_loaded

_SWINGS = (0.35, -0.35, 0.0)  # the looks on the way to a stand, in radians about the carton
_DISTANCE, _PITCH = 1.4, 0.55


def _ways_in(carton: Solid, scene: Scene, settings: Settings, widest: float) -> list[float]:
    """The headings, within `widest` of the world's x, from which two hands can truly take a carton."""
    others, own = (
        solids_of([s for s in scene.solids if s is not carton and s.material != "ground"]),
        solids_of([carton]),
    )
    height, headings = carton.world_from_solid[2, 3], []
    if is_loaded(carton, scene) or not settings.grip_height[0] < height < settings.grip_height[1]:
        return []
    for face in range(4):
        ahead, half = carton.world_from_solid[:2, face // 2] * (1 - 2 * (face % 2)), carton.size / 2
        low, high = half * (-1, -1, -0.6), np.add(half, (0, 0, settings.lift))
        low[1 - face // 2], high[1 - face // 2] = np.array([-1, 1]) * (half[1 - face // 2] + settings.side_clearance)
        (high if face % 2 else low)[face // 2] *= 3
        free = not len(others) or not touching(part_of(own, 0, tuple(low), tuple(high)), others, 0.0)  # type: ignore[arg-type]
        if free and settings.grip_width[0] < carton.size[1 - face // 2] < settings.grip_width[1]:
            headings.append(math.atan2(ahead[1], ahead[0]))
    return [heading for heading in headings if abs(heading) < widest]


def _gripped(box: Box, base: Array, scene: Scene) -> Solid | None:
    """The free carton whose opposing sides the grasps are on, near their middles."""
    for carton in scene.cartons:
        local = apply(invert(carton.world_from_solid) @ base, np.array([grasp.position for grasp in box.grasps]))
        across = int(np.abs(local[0] - local[1]).argmax())
        misses = np.abs(local) - np.eye(3)[across] * carton.size / 2
        if np.abs(misses).max() < SAFE[0] and not is_loaded(carton, scene):
            return carton
    return None


def drive(
    pipeline: Pipeline, scene: Scene, camera: Camera, sensor: str, rng: np.random.Generator, widest: float
) -> Unloading:
    """The base goes once to each way in to each carton. `cartons` counts those that had one."""
    tried: set[tuple[int, int]] = set()
    tally, stamp_ns, names = Unloading(), 0, {solid: i for i, solid in enumerate(scene.cartons)}

    def stands() -> list[tuple[Solid, float]]:
        return [(each, way) for each in scene.cartons for way in _ways_in(each, scene, pipeline.settings, widest)]

    pipeline.tracker.reset()
    while left := [(each, way) for each, way in stands() if (names[each], round(way * 4)) not in tried]:
        carton, heading = left[0]
        stamp_ns += 10**10
        for swing in _SWINGS:
            pose = look_at(carton.world_from_solid[:3, 3], _DISTANCE, heading + swing + rng.normal(0, 0.04), _PITCH)
            base = rigid(about_axis(2, math.atan2(pose[1, 2], pose[0, 2])), (*pose[:2, 3], 0))
            shot, stamp_ns = (
                shoot(replace(scene, world_from_camera=pose), camera, sensor, rng, rough=True),
                stamp_ns + 10**9,
            )
            frame = make_frame(shot.color, shot.depth_mm, camera, Header(stamp_ns=stamp_ns))
            boxes = pipeline(replace(frame, fixed_from_camera=pose, target_from_camera=invert(base) @ pose)).boxes
        if not (boxes and boxes[0].pickable):
            tried.add((names[carton], round(heading * 4)))
        elif (taken := _gripped(boxes[0], base, scene)) is None:
            tally.unsafe = 1
            break
        else:
            kept, scene = [each for each in scene.cartons if each is not taken], without(scene, [taken], rng)
            names, tally.picked = (
                {new: names[old] for new, old in zip(scene.cartons, kept, strict=True)},
                tally.picked + 1,
            )
    tally.cartons = tally.picked + len({each for each, _ in stands()})
    return tally
