import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from rosbags.convert import convert
from scenes import AHEAD, CAMERA, carton, records, snap
from test_replay import custom_bag, pairs

from boxdet_ros.doctor import installation
from boxdet_ros.io.files import write_image
from boxdet_ros.io.outputs.camera_bag import write_camera_bag

SHOT = snap([carton((0.4, 0.3, 0.25))], AHEAD)


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(installation.shutil, "which", lambda _: None)


@pytest.fixture
def bag(tmp_path):
    write_camera_bag(tmp_path / "bag", CAMERA, [(SHOT.color, SHOT.depth_mm, AHEAD)] * 6, 30.0)
    return tmp_path / "bag"


def test_a_sound_install_and_bag(boxdet, bag):
    status, text, _ = boxdet("doctor", bag)
    assert status == 0 and all(words in text for words in ("30.0 Hz", "0.0 ms apart", "640x480, 64 degrees", "runs on"))


@pytest.mark.parametrize(("shift", "words"), [(0, "depth is registered"), (20, "colour edges lie")])
def test_a_frame_folder_gets_the_cameras_own_checks(boxdet, tmp_path, shift, words):
    write_image(tmp_path / "a_color.png", np.roll(SHOT.color, shift, 1))
    cv2.imwrite(str(tmp_path / "a_depth.png"), SHOT.depth_mm)
    names = "width", "height", "fx", "fy", "cx", "cy"
    (tmp_path / "camera.json").write_text(json.dumps({name: getattr(CAMERA, name) for name in names}))
    status, text, _ = boxdet("doctor", tmp_path)
    assert status == bool(shift) and words in text
    assert boxdet("detect", tmp_path, "--json", tmp_path / "r.jsonl")[0] == bool(shift)
    assert [record["scene"] for record in records(tmp_path / "r.jsonl")] == ["unknown" if shift else "boxes"]


def test_a_broken_install(boxdet, monkeypatch, tmp_path):
    packages = [SimpleNamespace(name=name, version="1") for name in ("onnxruntime", "onnxruntime_gpu")]
    monkeypatch.setattr(installation, "metadata", SimpleNamespace(distributions=lambda: packages))
    monkeypatch.setattr(installation.shutil, "which", lambda _: "nvidia-smi")
    (tmp_path / "cv_bridge.py").write_text("raise AttributeError('_ARRAY_API not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, text, _ = boxdet("doctor")
    assert status == 1 and "uninstall both" in text and "_ARRAY_API" in text and "install.sh gpu" in text


@pytest.mark.parametrize(
    ("events", "frame", "words"),
    [
        (
            [(f"/cam/{kind}/image", 1000 * i + lag) for i in range(3) for kind, lag in (("color", 0), ("depth", 300))],
            "camera",
            "300.0 ms apart\n       Remedy: turn on the driver's frame sync",
        ),
        (pairs(0, 100), "other", "2 of 2 frames are unregistered_depth"),
        ([("/cam/color/image", 0)], "camera", "no depth topic"),
    ],
)
def test_faulty_bags(boxdet, tmp_path, events, frame, words):
    status, text, _ = boxdet("doctor", custom_bag(tmp_path / "bag", SHOT, events, frame))
    assert status == 1 and words in text and "Remedy" in text


@pytest.mark.parametrize(("zeros", "metadata"), [(0, True), (4096, False)])
def test_a_cut_off_recording_gives_its_whole_frames(boxdet, bag, tmp_path, zeros, metadata):
    file = next(bag.glob("*.mcap"))
    whole = file.read_bytes()
    file.write_bytes(content := whole[: len(whole) * 3 // 5] + bytes(zeros))
    if not metadata:
        (bag / "metadata.yaml").unlink()
    status, _, error = boxdet("detect", bag, "--json", tmp_path / "r.jsonl")
    assert status == 0 and "cut off" in error and file.read_bytes() == content
    assert [len(record["boxes"]) for record in records(tmp_path / "r.jsonl")] == [1] * 3


def test_a_database_replays_and_a_cut_one_is_named(boxdet, bag, tmp_path):
    convert([bag], tmp_path / "old", "sqlite3", 8, None, "file", None, None, (), (), (), ())
    assert "6 frames" in boxdet("detect", tmp_path / "old")[1]
    file = next((tmp_path / "old").glob("*.db3"))
    file.write_bytes(file.read_bytes()[:4_000_000])
    status, _, error = boxdet("detect", tmp_path / "old")
    assert status == 1 and "cut off" in error
