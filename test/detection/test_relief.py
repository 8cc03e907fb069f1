import numpy as np
import pytest

from boxdet_ros.core.camera import Camera
from boxdet_ros.detection.inputs import Depth, network_inputs
from boxdet_ros.detection.relief import RELIEF_ZERO

CAMERA = Camera(320, 240, 300.0, 300.0, 159.5, 119.5)


def relief(depth, camera=CAMERA, side=320):
    color = np.zeros((*depth.shape, 3), np.uint8)
    return network_inputs(color, Depth(np.float32(depth), camera.fx), (side, side))[0][1].astype(int)


def plane(normal, camera=CAMERA):
    return 1 / (camera.points(np.ones((camera.height, camera.width), np.float32)) @ normal)


@pytest.mark.parametrize("seed", range(4))
def test_it_is_the_same_at_any_distance_and_in_any_unit(seed):
    rng = np.random.default_rng(seed)
    depth = plane([*rng.uniform(-0.5, 0.5, 2), 1]) * (rng.random((240, 320)) > 0.1)
    depth[80:150, 100:200] *= 0.9
    assert np.abs(relief(depth) - relief(depth * 10 ** rng.uniform(-1, 3))).max() <= 1


@pytest.mark.parametrize("side", [160, 320, 448])
def test_a_plane_gives_its_normal_and_no_height_at_any_scale(side):
    normal = np.array([0.3, -0.4, 1.0])
    cells = relief(plane(normal), side=side)
    middle = cells[len(cells) // 2, cells.shape[1] // 2] - RELIEF_ZERO
    assert middle == pytest.approx([*(127 * normal[:2] / np.linalg.norm(normal)), 0, 96], abs=3)


def test_a_step_is_high_on_one_side_and_low_on_the_other():
    depth = np.ones((240, 320))
    depth[:, :160] = 0.97
    assert relief(depth)[64, 78, 2] > RELIEF_ZERO + 60 > RELIEF_ZERO - 60 > relief(depth)[64, 82, 2]


def test_no_depth_is_the_same_as_a_photo():
    photo = network_inputs(np.zeros((240, 320, 3), np.uint8), None, (320, 320))[0][1]
    assert (relief(np.zeros((240, 320))) == photo).all() and (photo == RELIEF_ZERO).all()
