"""The rendered frames that the timings use."""

from dataclasses import replace
from itertools import product

import numpy as np

from boxdet_ros.sim.props import floor
from boxdet_ros.sim.scene import Scene, Solid, look_at, standing
from boxdet_ros.sim.shots import Shot, pinhole, random_shot, shoot


def pallets(width: int, height: int, count: int) -> list[Shot]:
    """Packed pallets that show 16 to 20 cartons."""
    seeds = (
        seed for seed in range(1000) if 16 <= len(random_shot("pallet", pinhole(320, 180), None, (90, seed)).rois) <= 20
    )
    return [random_shot("pallet", pinhole(width, height), "stereo", (90, next(seeds))) for _ in range(count)]


def flickering(shot: Shot) -> list[Shot]:
    """In two lights. Shown in turn, every frame differs from the last, so the network is never skipped."""
    return [shot, replace(shot, color=(0.85 * shot.color).astype(np.uint8))]


def grid(columns: int, rows: int) -> Shot:
    """One layer of like cartons, in a 1920x1080 view that holds up to 20 by 10."""
    rng, size = np.random.default_rng(92), np.array([0.15, 0.15, 0.12])
    solids = [
        Solid(standing(0.16 * (j - rows / 2 + 0.5), 0.16 * (i - columns / 2 + 0.5), 0.0, size), size, "carton", 5)
        for i, j in product(range(columns), range(rows))
    ]
    scene = Scene([*solids, floor(rng)], look_at(np.zeros(3), 3.0, 0.0, np.pi / 2), seed=3)
    return shoot(scene, pinhole(1920, 1080), "tof", rng)
