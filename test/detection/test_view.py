from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, frame_of, snap

from boxdet_ros.detection.letterbox import letterbox
from boxdet_ros.detection.view import View, choose_view
from boxdet_ros.picking.planner import volumes
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.bare import things_px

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


def watched(shot):
    """The result, and the pixels of each input that the network was given."""
    pipeline, pixels = Pipeline(), []
    network = pipeline.detector.network
    pipeline.detector = replace(pipeline.detector, network=lambda *x: pixels.append(x[0][..., 0].size) or network(*x))
    return pipeline(frame_of(shot)), pixels


def test_bare_floor_is_not_searched():
    result, pixels = watched(snap([carton((0.3, 0.2, 0.2), y=0.4)]))
    assert len(result.boxes) == 1 and pixels[0] < 512 * 384 * 0.6


def test_a_thin_parcel_far_from_the_others_is_among_the_things():
    shot = snap([carton((0.3, 0.2, 0.2), y=0.4), carton((0.12, 0.08, 0.025), 0.4, -0.7)])
    spare = (things_px(frame_of(shot)) - shot.rois) * (-1, -1, 1, 1)
    assert len(spare) == 2 and spare.min() > -6 and spare.min(axis=0).max() < 25


@pytest.mark.parametrize("look", range(8))
def test_a_layer_as_wide_as_a_floor_is_not_taken_for_one(look):
    layer = [carton((0.396, 0.296, 0.2), 0.4 * i, 0.3 * j, look=look) for i in range(-2, 3) for j in range(-3, 4)]
    assert things_px(frame_of(snap([*layer, carton((0.3, 0.2, 0.2), base=0.2)], sensor="stereo"))) is None


def test_a_marked_floor_is_left_out_only_under_a_load_with_nothing_lower():
    shot = snap([carton((0.396, 0.296, 0.3), 0.4 * i, 0.3 * j) for i in (0, 1) for j in (0, 1)], sensor="stereo")
    shot.color[::16] //= 2
    frame, up = frame_of(shot), shot.scene.world_from_camera[2, :3]
    spare = (things_px(frame, up) - shot.rois) * (-1, -1, 1, 1)
    assert spare.min() > -6 and things_px(frame) is None and things_px(frame, np.roll(up, 1)) is None
    frame.depth[:, 100:115] += 0.3  # a gap between two pallets
    assert things_px(frame, up) is None


@pytest.mark.parametrize("seed", range(20))
def test_a_narrowed_view_holds_the_things_at_the_same_scale(seed):
    rng, whole = np.random.default_rng(seed), View((0, 0, 1280, 720), 1.0)
    things = rng.integers((0, 0, 700, 400), (600, 300, 1000, 600))
    x1, y1, x2, y2 = (part := whole.narrowed(tuple(things))).xyxy
    assert ((part.xyxy - things) * (-1, -1, 1, 1) >= 0).all()
    limit = round(512 * part.zoom)
    padded, scale, _ = letterbox(np.zeros((y2 - y1, x2 - x1, 3), np.uint8), (limit, limit), False)
    assert scale[0] == pytest.approx(4 / 9, abs=0.002) and padded[..., 0].size <= 576 * 320
