"""Look, remove the first pick, and repeat, on rendered loads; and a wide plate in single looks. Prints Markdown rows.

python benchmarks/closed_loop.py [--seed N] [--share S] [--model NAME] [KIND ...]
"""

import argparse
import math
from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.settings import Settings
from boxdet_ros.evaluation.driving import drive
from boxdet_ros.evaluation.tools import entered, held
from boxdet_ros.evaluation.trials import look
from boxdet_ros.evaluation.unloading import Unloading, steps
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.loads import filled_tote, in_view, shelf, with_sheets
from boxdet_ros.sim.shots import pinhole, shoot

CAMERAS = {"stereo": pinhole(848, 480, 0.72), "tof": pinhole(768, 576, 0.7), "scanner": pinhole(800, 600, 1.05)}
RUNS = {"pallet": 200, "mixed": 100, "wall": 100, "floor": 30, "shelf": 30, "plate": 500}
CUPS = tuple(value for x in np.linspace(-0.2, 0.2, 6) for y in np.linspace(-0.15, 0.15, 5) for value in (x, y))


def unload(kind: str, number: int, seed: int, pipeline: Pipeline) -> Unloading:
    """Under each sensor in turn. Every fourth packed pallet has slip sheets."""
    (sensor, camera), rng = list(CAMERAS.items())[number % 3], np.random.default_rng((seed, number))
    if kind == "shelf":
        return drive(pipeline, shelf(rng), camera, sensor, rng, 0.5)
    if kind == "floor":
        return drive(pipeline, make_scene(kind, rng, camera), camera, sensor, rng, math.pi / 2)
    scene = in_view(kind, camera, rng)
    scene = with_sheets(scene, rng) if kind == "pallet" and number % 4 == 3 else scene
    return Unloading.of(steps(pipeline, scene, camera, sensor, rng))


def loop_row(kind: str, count: int, seed: int, settings: Settings) -> str:
    """Loads emptied, cartons picked, unsafe picks, `empty` at the end and before it, and the heights' error."""
    pipeline = Pipeline(replace(settings, gripper="dual_arm" if kind in ("floor", "shelf") else "suction"))
    runs = [unload(kind, number, seed, pipeline) for number in range(count)]
    emptied = [run for run in runs if run.picked == run.cartons and not run.unsafe]
    errors, said = [error for run in runs for error in run.height_errors], sum(run.ends_empty for run in emptied)
    return (
        f"| {kind} | {len(emptied)} of {count} "
        f"| {sum(run.picked for run in runs)} of {sum(run.cartons for run in runs)} "
        f"| {sum(run.unsafe for run in runs)} | {said} | {sum(run.ends_empty for run in runs) - said} "
        f"| {f'{1e3 * np.percentile(errors, 95):.0f} mm' if errors else ''} |"
    )


def plate_row(count: int, seed: int, settings: Settings) -> str:
    """A 450x350 mm plate with 30 cups, on mixed pallets and totes in turn. Every grasp is checked."""
    pipeline, served, tally = (
        Pipeline(replace(settings, tool_size=(0.45, 0.35, 0.15), cups=CUPS)),
        [0, 0],
        np.zeros(3, int),
    )
    for number in range(count):
        (sensor, camera), rng = list(CAMERAS.items())[number % 3], np.random.default_rng((seed, number))
        scene = filled_tote(camera, rng) if number % 2 else in_view("mixed", camera, rng)
        pipeline.tracker.reset()
        result = look(pipeline, shoot(scene, camera, sensor, rng, rough=True), None).moved("", scene.world_from_camera)
        served[number % 2] += any(box.pickable for box in result.boxes)
        for grasp in (grasp for box in result.boxes for grasp in box.grasps):
            cartons = held(scene, grasp, pipeline.settings)
            tally += (1, bool(entered(scene, grasp, pipeline.settings)), None in cartons or len(cartons) > 1)
    words = "{} mixed and {} tote scenes of {} each have a pick; of {} grasps, {} enter something, {} have a stray cup"
    return words.format(*served, count // 2, *tally)


def main() -> None:
    """One row for each kind."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(RUNS), metavar="KIND", help=", ".join(RUNS))
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    parser.add_argument("--model", default=Settings().model)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    print(
        "| Load | Emptied | Cartons | Unsafe | Ends `empty` | `empty` early | Height, 95th percentile |\n|" + "---|" * 7
    )
    for kind in args.kinds:
        options = round(args.share * RUNS[kind]), args.seed, Settings(model=args.model, threads=1)
        print(plate_row(*options) if kind == "plate" else loop_row(kind, *options), flush=True)


if __name__ == "__main__":
    main()
