from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, frame_of, snap

from boxdet_ros.detection.view import choose_view
from boxdet_ros.picking.planner import volumes

FRAME = frame_of(snap([carton((0.3, 0.2, 0.2), y=0.4)]))
ANYWHERE = np.empty((0, 5, 3))


def test_a_full_frame_is_seen_whole_and_a_near_one_smaller():
    assert choose_view(FRAME, ANYWHERE) == ((0, 0, 640, 480), 1.0)
    assert choose_view(replace(FRAME, depth=FRAME.depth / 8), ANYWHERE).zoom < 1


@pytest.mark.parametrize("seed", range(8))
def test_the_view_holds_all_depth_and_little_more(seed):
    rng, depth = np.random.default_rng(seed), np.zeros_like(FRAME.depth)
    x1, y1, x2, y2 = bounds = rng.integers((0, 0, 350, 260), (290, 220, 640, 480))
    depth[y1:y2, x1:x2] = 1.5
    spare = (choose_view(replace(FRAME, depth=depth), ANYWHERE).xyxy - bounds) * (-1, -1, 1, 1)
    assert spare.min() >= 0 and spare.max() < 100


def test_a_workspace_narrows_the_view_and_one_out_of_sight_does_not():
    x1, y1, x2, y2 = choose_view(FRAME, volumes((-0.05, 0.35, 0, 0.05, 0.45, 0.2), FRAME)).xyxy
    u, v = FRAME.camera.project((np.array([0, 0.4, 0.2, 1]) @ np.linalg.inv(FRAME.target_from_camera).T)[:3])
    assert x1 < u < x2 < 480 and y1 < v < y2
    assert choose_view(FRAME, volumes((9, 9, 0, 10, 10, 1), FRAME)).xyxy == (0, 0, 640, 480)
