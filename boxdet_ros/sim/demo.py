"""The scenes behind `boxdet demo` and `bag:=demo`. They are rendered on the spot, so nothing is downloaded."""

from pathlib import Path

import numpy as np

from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.shots import Shot, pinhole, sweep

RATE = 10.0
SEEDS = {"floor": 19, "pallet": 4}


def write_demo_bag(path: Path, layout: str, count: int) -> list[Shot]:
    """A stereo camera that moves around cartons on a `floor`, or over a `pallet`.

    Returns the shots, with their truth.
    """
    camera = pinhole(640, 480)
    shots = list(sweep(make_scene(layout, np.random.default_rng((SEEDS[layout], 0)), camera), camera, "stereo", count))
    write_camera_bag(path, camera, ((shot.color, shot.depth_mm, shot.scene.world_from_camera) for shot in shots), RATE)
    return shots
