"""The closed loop on rendered scenes: look, remove the first pick, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.camera import Camera
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import apply, invert
from boxdet_ros.evaluation.poses import is_safe, match
from boxdet_ros.evaluation.trials import look, truths
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.loads import without
from boxdet_ros.sim.scene import Scene, Solid, overlap_from_above
from boxdet_ros.sim.shots import Shot, shoot

_LOOKS = 3  # without a pick, before the robot gives up
_CYCLE_NS = 5 * 10**9


class Step(NamedTuple):
    """One look, and what the robot `took` after it: None if nothing was offered. An `unsafe` pick ends the run."""

    shot: Shot
    result: Result
    took: Solid | None
    unsafe: bool


def _sheets(scene: Scene) -> list[Solid]:
    return [solid for solid in scene.solids if solid.material == "card"]


def _is_covered(solid: Solid, scene: Scene) -> bool:
    """Whether a sheet lies on a carton, or anything on a sheet."""
    others = _sheets(scene) + ([] if solid.is_carton else scene.cartons)
    return any(other.top > solid.top and overlap_from_above(solid, other, -0.01) for other in others)


def _choice(shot: Shot, result: Result) -> tuple[Solid | None, bool]:
    """What the first pick, or else the sheet's suction points, would lift; and whether that is unsafe."""
    scene, result = shot.scene, result.moved("", invert(result.target_from_camera))
    if result.boxes and result.boxes[0].pickable:
        known = truths(shot)
        found = match(result.boxes[:1], known).get(0)
        solid = shot.cartons[found[0]].solid if found else None
        return solid, solid is None or not is_safe(found, known) or _is_covered(solid, scene)
    if not (points := [grasp.position for surface in result.surfaces for grasp in surface.grasps]):
        return None, False
    sheet = max(_sheets(scene), key=lambda solid: solid.top, default=None)
    if sheet is None or _is_covered(sheet, scene):
        return None, True
    local = apply(invert(sheet.world_from_solid) @ scene.world_from_camera, np.array(points))
    return sheet, not (np.abs(local) < sheet.size / 2 + (-0.02, -0.02, 0.015)).all()


def steps(
    pipeline: Pipeline, scene: Scene, camera: Camera, sensor: str, rng: np.random.Generator, use_network: bool = True
) -> Iterator[Step]:
    """Until three looks offer nothing, or the scene is called empty. Each look has fresh, rough depth."""
    idle, stamp_ns = 0, 0
    pipeline.tracker.reset()
    while idle < _LOOKS:
        shot, stamp_ns = shoot(scene, camera, sensor, rng, rough=True), stamp_ns + _CYCLE_NS
        result = look(pipeline, shot, None if use_network else rng, stamp_ns)
        yield (step := Step(shot, result, *_choice(shot, result)))
        if step.unsafe or result.scene == "empty":
            return
        scene, idle = (without(scene, [step.took], rng), 0) if step.took else (scene, idle + 1)


@dataclass
class Unloading:
    """How one load went. `ends_empty` is the last look's word; `height_errors` are of each pick but the first."""

    cartons: int = 0
    picked: int = 0
    unsafe: int = 0
    ends_empty: bool = False
    height_errors: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, run: Iterator[Step]) -> "Unloading":
        """Run to the end."""
        tally = cls()
        for shot, result, took, unsafe in run:
            tally.cartons = max(tally.cartons, len(shot.scene.cartons))
            if took and took.is_carton and not unsafe:
                tally.height_errors += [abs(float(result.boxes[0].size[2] - took.size[2]))] * (tally.picked > 0)
                tally.picked += 1
            tally = replace(tally, unsafe=int(unsafe), ends_empty=result.scene == "empty")
        return tally
