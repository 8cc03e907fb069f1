"""The commands on labelled RGB-D frames."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scenes import carton, drawn, snap, true_labels

from boxdet_ros.cli.main import main
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import read_source
from boxdet_ros.datasets.outlined import FrameLabels, Outlined
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.frames import judge_frame
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.recordings import write_rgbd
from boxdet_ros.training.data import augment


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rgbd") / "site"
    assert main(["simulate", str(folder), "--format", "rgbd", "--count", "6", "--layout", "mixed"]) == 0
    return folder


def test_colour_depth_and_maps_stay_together_through_augmentation(tmp_path, monkeypatch):
    shot = snap([carton((0.4, 0.3, 0.2), yaw=0.4)])
    on = true_labels(shot).repeat(2, 0).repeat(2, 1)
    write_rgbd([(replace(shot, color=np.uint8(255 * on[..., None].repeat(3, 2))), np.uint16(13 * on))], tmp_path)
    monkeypatch.setattr(augment, "relight", lambda image, _: image)
    [sample], rng, kinds = read_source(tmp_path), np.random.default_rng(0), set()
    for _ in range(50):
        image, _, relief, maps = augment.training_window(sample, [sample], 256, 192, rng, outlines=True)
        inside, lit, deep = maps[:, :, 0, 0] > 0.5, image.max() > 200, (relief != 128).any()
        kinds.add((lit, deep))
        assert 0.01 < inside.mean() < 0.2
        assert not lit or ((image[::2, ::2, 0] > 185) != inside).mean() < 0.02
        assert not deep or inside[relief[..., 2] > 220].mean() > 0.9
    assert kinds == {(True, True), (True, False), (False, True)}


@pytest.mark.parametrize(
    ("state", "shift", "height", "expected"),
    [
        ("free", 0, 0.2, {"right": 1, "offered": 1, "served": 1, "wrong_picks": 0, "wrong_heights": 0}),
        ("blocked", 0, 0.5, {"right": 1, "offered": 0, "served": 0, "wrong_picks": 1, "wrong_heights": 1}),
        ("free", 200, 0.2, {"found": 0, "extra": 1, "wrong_picks": 1, "served": 0}),
    ],
)
def test_the_counts_of_a_known_frame(state, shift, height, expected):
    shot = snap([carton((0.4, 0.3, 0.2), yaw=0.4)])
    frame = make_frame(shot.color, shot.depth_mm, shot.camera)
    boxes = Pipeline(Settings(up=(0, 0, -1)))(frame, drawn(true_labels(shot))).boxes
    counts = judge_frame(boxes, frame, FrameLabels([Outlined([shot.cartons[0].outline + shift], state, height)]))
    assert {name: counts[name] for name in expected} == expected


def test_eval_and_explain(boxdet, tmp_path):
    assert (
        boxdet("simulate", frames := tmp_path / "site", "--format", "rgbd", "--count", 6, "--layout", "pallet")[0] == 0
    )
    assert boxdet("eval", frames, "--json", tmp_path / "s.json")[0] == 0
    scores = json.loads((tmp_path / "s.json").read_text())["site"]
    assert scores["frames"] == 6 and scores["right"] > 0.5
    assert boxdet("explain", frames, "--out", tmp_path / "heat")[0] == 0
    assert len(list(tmp_path.glob("heat/*.jpg"))) == 6


@pytest.mark.parametrize("labels", ['{"00000": {}}', '{"00000": {"cartons": [{"outlines": [[1, 2]]}]}}', '{"x": 1}'])
def test_bad_labels_name_their_frame(boxdet, frames, tmp_path, labels):
    for path in frames.iterdir():
        (tmp_path / path.name).write_bytes(labels.encode() if path.name == "labels.json" else path.read_bytes())
    status, _, error = boxdet("eval", tmp_path)
    assert status == 1 and "labels.json: frame" in error


def test_commissioning_keeps_depth_and_outlines(boxdet, frames, tmp_path):
    assert boxdet("commission", frames, "--out", tmp_path / "out", "--steps", 1, "--imgsz", 128)[0] == 0
    detector = load_detector(str(tmp_path / "out"), "cpu")
    assert detector.outlines and detector.model.endswith(".int8.onnx")
