from dataclasses import replace

import numpy as np
import pytest
from scenes import ABOVE, AHEAD, CAMERA, carton, run, snap

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.layouts import LAYOUTS
from boxdet_ros.sim.shots import random_shot

SOLIDS = [carton((0.4, 0.3, 0.3), y=0.25), carton((0.35, 0.3, 0.25), y=-0.2, look=8)]
OPTICAL_FROM_BODY = rigid(np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]), (0, 0, 0))


def fails(result, status, words):
    return (result.status, result.scene, result.boxes) == (status, "unknown", []) and words in result.message


@pytest.mark.parametrize("centre", [(160, 120), (424, 240), (640, 360), (0, 0)])
def test_k_of_another_image_size(centre):
    shot = replace(snap(SOLIDS), camera=replace(CAMERA, cx=centre[0], cy=centre[1]))
    assert fails(run(shot), "bad_calibration", "K is that of")


def test_a_cropped_image_is_accepted():
    shot = snap(SOLIDS[1:])
    camera = replace(CAMERA, width=440, cx=CAMERA.cx - 200)
    cropped = replace(shot, color=shot.color[:, 200:], depth_mm=shot.depth_mm[:, 200:], camera=camera)
    assert run(cropped, shot.rois - (200, 0, 200, 0)).boxes[0].pickable


@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
@pytest.mark.parametrize("sensor", ["stereo", "tof"])
def test_range_in_place_of_z(pose, sensor):
    shot = snap(SOLIDS, pose, sensor)
    ranges = np.linalg.norm(CAMERA.points(shot.depth_mm), axis=2).astype(np.uint16)
    assert fails(run(replace(shot, depth_mm=ranges)), "bad_depth", "range along")


def test_disparity_in_place_of_z():
    shot = snap(SOLIDS, AHEAD)
    disparity = np.where(shot.depth_mm > 0, 2e6 / np.maximum(shot.depth_mm, 100), 0).astype(np.uint16)
    assert fails(run(replace(shot, depth_mm=disparity)), "bad_depth", "disparity")


@pytest.mark.parametrize("factor", [0.6, 1.5])
def test_a_wrong_focal_length(factor):
    shot = replace(snap(SOLIDS, AHEAD), camera=replace(CAMERA, fx=CAMERA.fx * factor, fy=CAMERA.fy * factor))
    assert fails(run(shot, tf=False), "bad_calibration", "not square")


@pytest.mark.parametrize("sensor", ["stereo", "tof", "scanner"])
@pytest.mark.parametrize("shift", [(0, 14), (0, -30), (20, 0)])
def test_colour_beside_depth(sensor, shift):
    shot = snap(SOLIDS, sensor=sensor)
    assert fails(run(replace(shot, color=np.roll(shot.color, shift, (0, 1)))), "unregistered_depth", "colour edges")
    assert run(replace(shot, color=np.roll(shot.color, np.sign(shift) * 3, (0, 1)))).status == "ok"


@pytest.mark.parametrize("factor", [4, 0.1])
def test_a_wrong_unit_of_depth(factor):
    shot = snap(SOLIDS)
    result = run(replace(shot, depth_mm=(shot.depth_mm * factor).astype(np.uint16)), tf=False)
    assert fails(result, "bad_depth", "unit of depth")


def placed(pose, error, frame_id, setting):
    shot = snap(SOLIDS, pose)
    frame = make_frame(shot.color, shot.depth_mm, CAMERA, Header(frame_id=frame_id))
    frame = replace(frame, **{setting.replace("frame", "from_camera"): pose @ error})
    return Pipeline(Settings(**{setting: "odom"}))(frame, Detections.from_rois(shot.rois))


@pytest.mark.parametrize("pose", [ABOVE, AHEAD])
@pytest.mark.parametrize("setting", ["fixed_frame", "target_frame"])
def test_a_floor_that_is_not_level(pose, setting):
    assert placed(pose, np.eye(4), "camera_link", setting).status == "ok"
    assert fails(placed(pose, OPTICAL_FROM_BODY, "camera_link", setting), "bad_transform", "x forward")
    pitched = rigid(about_axis(0, 0.3), (0, 0, 0))
    assert fails(placed(pose, pitched, "camera_optical", setting), "bad_transform", "17 degrees from level")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sound_camera_is_never_refused(layout):
    for seed, sensor in enumerate(("stereo", "tof", "scanner")):
        result = run(random_shot(layout, CAMERA, sensor, (31, seed)))
        assert result.status == "ok", result.message


def test_no_recorded_frame_is_refused(shared):
    pipeline = Pipeline()
    frames = (frame for path in shared.glob("rgbd/*/*/camera.json") for frame in read_folder(path.parent))
    messages = [pipeline(frame).message if isinstance(frame, Frame) else frame.message for frame in frames]
    assert len(messages) > 100 and set(messages) == {""}
