import subprocess
import sys

import numpy as np
import pytest
from scenes import CAMERA, carton, snap, thing

from boxdet_ros.datasets.emptied import Emptying
from boxdet_ros.datasets.outlined import filled, read_frame_labels
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.sim import props
from boxdet_ros.sim.render import render
from boxdet_ros.sim.scene import look_at
from boxdet_ros.tracking.products import Product, Products

SIZE, POSE = (0.38, 0.29, 0.17), look_at(np.zeros(3), 2.1, 1.3, 1.5)
DECK = props.pallet(np.random.default_rng(1), 1.2, 0.8)
LOAD = [carton(SIZE, x, y, 0.144 + level * SIZE[2]) for level in (1, 0) for x in (0, 0.385) for y in (-0.148, 0.148)]


@pytest.mark.parametrize("rate", [0.2, 30.0])
def test_what_vanished_is_outlined_in_the_earlier_frames_with_no_torch(tmp_path, rate):
    shots = []
    for taken in range(len(LOAD) + 1):
        shots += [snap([*DECK, *LOAD[taken:]], POSE, "stereo", seed) for seed in range(3 if rate > 1 else 1)]
        shots.append(snap([*DECK, *LOAD[taken:], thing((1.0, 0.15, 0.1), 0.4, -0.1, 0.7)], POSE, "stereo"))
    write_camera_bag(tmp_path / "bag", CAMERA, [(shot.color, shot.depth_mm, POSE) for shot in shots], rate)
    script = "import sys; sys.modules['torch'] = None; from boxdet_ros.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "commission", tmp_path / "bag", "--out", tmp_path / "out"]
    assert "8 cartons went" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    [sku] = read_catalogue(str(tmp_path / "out/skus.yaml"))
    assert sku.size == pytest.approx(SIZE, abs=0.008)
    index, first = render(shots[0].scene, CAMERA).index, next(iter(read_frame_labels(tmp_path / "out/labels").values()))
    masks = [filled(each.outlines, index.shape) for each in first.cartons if each.state != "sliver"]
    assert len(masks) == 4
    for number, mask in enumerate(masks, len(DECK)):
        assert (mask & (index == number)).sum() > 0.92 * (mask | (index == number)).sum()


@pytest.mark.parametrize(("count", "length", "listed"), [(1, 0.425, 1), (2, 0.425, 2), (1, 0.45, 2)])
def test_only_a_single_near_miss_is_left_out_of_the_catalogue(count, length, listed):
    known = Product(np.array([length, 0.3, 0.2]), count), Product(np.array([0.4, 0.3, 0.2]), 30)
    skus = Emptying(products=Products(known)).skus
    assert len(skus) == listed and skus[0].size == (0.4, 0.3, 0.2)
