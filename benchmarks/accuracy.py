"""Pose accuracy and covariance coverage, on rendered scenes. Prints Markdown tables.

python benchmarks/accuracy.py [--seed N] [--scenes N] [--network]
"""

import argparse

import numpy as np

from boxdet_ros.evaluation.poses import Tally
from boxdet_ros.evaluation.trials import look, truths
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.shots import pinhole, random_shot

CAMERAS = {"stereo": pinhole(848, 480, 0.72), "tof": pinhole(1280, 720, 0.6), "scanner": pinhole(1280, 960, 1.05)}
SETS = [("pallet", "stereo"), ("pallet", "scanner"), ("mixed", "tof"), ("floor", "stereo"), ("wall", "tof")]


def single_looks(pipeline: Pipeline, seed: int, scenes: int, network: bool) -> None:
    """One row for each layout and sensor, and one for all."""
    total, rows = Tally(), {}
    for number, (layout, sensor) in enumerate(SETS):
        tally = rows[f"{layout}, {sensor}"] = Tally()
        for scene in range(scenes):
            shot = random_shot(layout, CAMERAS[sensor], sensor, (seed, number, scene))
            pipeline.tracker.reset()
            boxes = look(pipeline, shot, None if network else np.random.default_rng(scene)).boxes
            for each in (tally, total):
                each.add(boxes, truths(shot))
    print("| scenes |", " | ".join(total.figures()), "|\n|" + "---|" * (len(total.figures()) + 1))
    for name, tally in {**rows, "all": total}.items():
        print(
            f"| {name} |",
            " | ".join(
                f"{value:.3g}" if isinstance(value, float) else str(value) for value in tally.figures().values()
            ),
            "|",
        )


def main() -> None:
    """Run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9)
    parser.add_argument("--scenes", type=int, default=20, help="of each layout")
    parser.add_argument(
        "--network", action="store_true", help="detect with the shipped model, in place of true RoIs with 2 %% jitter"
    )
    args = parser.parse_args()
    single_looks(Pipeline(), args.seed, args.scenes, args.network)


if __name__ == "__main__":
    main()
