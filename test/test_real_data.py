"""Real frames and recordings. These skip where the data is not beside the checkout."""

import subprocess
import sys

import numpy as np
import pytest
from scenes import records

from boxdet_ros.core.settings import Settings
from boxdet_ros.io.sources.calibration import read_calibration
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.io.sources.images import decompress_depth, image_array
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import open_bag


@pytest.fixture
def detect(boxdet, shared, tmp_path):
    def run(name, rois=False, *more):
        folder, result = shared / "rgbd" / name, tmp_path / f"{name.replace('/', '-')}.jsonl"
        assert (
            boxdet("detect", folder, "--json", result, *more, *(("--rois", folder / "rois.json") if rois else ()))[0]
            == 0
        )
        return folder, result

    return run


def score(shared, tool, *paths):
    output = subprocess.run(
        [sys.executable, shared.parent / "tools" / tool, *paths], check=True, capture_output=True, text=True
    )
    return {
        key: float(value.split("/")[0])
        for key, value in (word.split("=") for word in output.stdout.splitlines()[-1].split() if "=" in word)
    }


def test_scenes_from_another_renderer(detect, shared):
    runs = [path for folder in (shared / "rgbd/rendered").iterdir() for path in detect(f"rendered/{folder.name}", True)]
    figures = score(shared, "score_poses.py", *runs)
    assert (
        figures["good"] >= 0.95
        and figures["unsafe"] == 0
        and figures["extra"] <= 0.05
        and figures["pickable"] >= figures["cartons"] / 2
    )
    assert (
        figures["centre_mm"] <= 2
        and figures["angle_deg"] <= 0.5
        and figures["edge_mm"] <= 4
        and figures["hidden_mm"] <= 15
    )


@pytest.mark.parametrize(("model", "right", "wrong_picks"), [("yolo-refb", 0.73, 7), ("rew-yolo", 0.63, 12)])
def test_the_shipped_models_on_all_labelled_frames(detect, shared, model, right, wrong_picks):
    options = ("--model", model, "--config", shared / "rgbd/real/scoring.yaml")
    folders = [f"real/{labels.parent.name}" for labels in shared.glob("rgbd/real/*/labels.json")]
    figures = score(shared, "score_real.py", *(path for name in folders for path in detect(name, False, *options)))
    assert figures["right"] >= right and figures["wrong_picks"] <= wrong_picks


def test_kinect_frames(detect, shared):
    folder, result = detect("real/osd", True)
    assert score(shared, "score_masks.py", folder, result)["agreement"] >= 0.88
    assert not any(box["pickable"] for record in records(result) if record["frame"] >= "033" for box in record["boxes"])


def test_frames_with_true_poses(detect, shared):
    figures = score(shared, "score_poses.py", *detect("real/ycb-video", True))
    assert figures["centre_mm"] <= 6 and figures["angle_deg"] <= 3 and figures["unsafe"] == 0


@pytest.mark.parametrize("name", ["empty-tote", "bare-wall"])
def test_no_box_where_there_is_none(detect, name):
    assert [(record["status"], record["boxes"]) for record in records(detect(f"real/{name}")[1])] == [("ok", [])]


def test_the_conveyor_has_cartons_and_its_bags_are_not_picked(detect):
    boxes = {record["frame"]: record["boxes"] for record in records(detect("real/conveyor")[1])}
    assert not any(box["pickable"] for name in ("005", "008") for box in boxes.pop(name))
    assert sum(map(len, boxes.values())) >= 20


def test_the_default_model_on_scenes_from_another_renderer(detect, shared):
    runs = [path for folder in (shared / "rgbd/rendered").iterdir() for path in detect(f"rendered/{folder.name}")]
    figures = score(shared, "score_poses.py", *runs)
    assert figures["found"] >= 0.98 and figures["good"] >= 0.92 and figures["unsafe"] == 0


def test_at_most_one_false_box_in_20_held_out_photos(boxdet, shared, tmp_path):
    sites = ("loco", "openimages", "robot-lab")
    photos = [photo for site in sites for photo in sorted((shared / f"photos/{site}-negatives/images").iterdir())][5::6]
    for photo in photos:
        (tmp_path / photo.name).symlink_to(photo)
    assert boxdet("detect", tmp_path, "--json", tmp_path / "r.jsonl")[0] == 0
    assert sum(len(record["detections"]) for record in records(tmp_path / "r.jsonl")) <= len(photos) / 20


def test_a_realsense_sdk_recording_is_registered(shared):
    [frame] = read_bag(shared / "bags/ros1_realsense_d435/single_depth_color_640x480.bag", Settings())
    [expected] = read_folder(shared / "rgbd/real/bare-wall")
    both = (frame.depth > 0) & (expected.depth > 0)
    assert both.mean() > 0.9 and np.percentile(np.abs(frame.depth - expected.depth)[both], 90) < 0.003


def test_spot_depth_decodes_the_same_from_every_transport(shared):
    depths = []
    for name in ("raw", "compressed", "compressedDepth"):
        with open_bag(shared / f"bags/ros1_spot/{name}.bag") as reader:
            connection, _, data = next(reader.messages([c for c in reader.connections if "/depth/" in c.topic]))
            depths.append(
                (image_array if name == "raw" else decompress_depth)(reader.deserialize(data, connection.msgtype))
            )
    assert depths[0].any() and all(np.array_equal(depth, depths[0]) for depth in depths)


def test_bags_with_no_camera_list_their_topics(boxdet, shared):
    for bag in (path for path in (shared / "bags/ros2_no_camera").iterdir() if path.is_dir()):
        status, _, error = boxdet("detect", bag)
        assert status == 1 and "no camera images" in error and "/rosout" in error


def test_real_calibration_files(shared):
    for name, fx in (("kinect_rgb_camera_info", 525), ("rgb_camera_info", 570.34)):
        assert read_calibration(shared / f"bags/camera_info/{name}.yaml")[0].fx == pytest.approx(fx, abs=0.01)
