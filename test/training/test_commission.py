import json
from dataclasses import replace

import numpy as np
import pytest
from scenes import ABOVE, CAMERA, carton, frame_of, snap

from boxdet_ros.datasets.autolabel import varied
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.significance import compare, photos_needed
from boxdet_ros.io.files import write_image
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.training import checkpoint
from boxdet_ros.training.checkpoint import open_checkpoint
from boxdet_ros.training.networks.network import Network
from boxdet_ros.training.site import study


@pytest.fixture
def site(tmp_path):
    """Green discs, which the shipped model takes for no carton."""
    rng, (rows, columns) = np.random.default_rng(0), np.mgrid[:96, :96]
    (tmp_path / "site").mkdir()
    for i, (x, y, radius) in enumerate(rng.uniform((25, 25, 14), (70, 70, 22), (8, 3))):
        disc = np.hypot(columns - x, rows - y)[..., None] < radius
        write_image(tmp_path / f"site/{i}.png", np.where(disc, (40, 200, 60), (90, 80, 90)).astype(np.uint8))
        (tmp_path / f"site/{i}.txt").write_text(f"0 {x / 96} {y / 96} {radius / 48} {radius / 48}")
    return tmp_path / "site"


def test_a_site_is_learned_with_the_backbone_untouched(boxdet, site, tmp_path):
    write_image(site / "forgotten.png", snap([carton((0.4, 0.3, 0.2))]).color)
    status, text, _ = boxdet("commission", site, "--out", (out := tmp_path / "out"), "--steps", 60, "--imgsz", 96)
    assert status == 0 and "The new model is better" in text and "Left out forgotten.png" in text
    report = json.loads((out / "report.json").read_text())
    assert report["after"]["map50"] > 0.9 and report["after"]["images"] == len(list(out.glob("held_back_*.jpg"))) == 2
    assert load_detector(str(out / "model.onnx"), "cpu").model.endswith(".int8.onnx")
    old, new = (open_checkpoint(name).network().backbone.state_dict() for name in ("yolo-refb", str(out)))
    assert all(np.allclose(old[name], new[name]) for name in old)
    assert "add --resume" in boxdet("commission", site, "--out", out)[2]
    assert "would destroy the input" in boxdet("commission", site, "--out", out, "--resume", "--model", out)[2]


def test_it_says_when_nothing_is_gained(boxdet, site, tmp_path):
    for labels in site.glob("*.txt"):
        labels.write_text("0 0.04 0.04 0.05 0.05")
    assert "NO BETTER" in boxdet("commission", site, "--out", tmp_path / "out", "--steps", 1, "--imgsz", 64)[1]


def test_other_classes_and_too_few_photos_are_refused(boxdet, site, tmp_path):
    (site / "classes.txt").write_text("carton\npallet\n")
    (site / "0.txt").write_text("1 .5 .5 .5 .5")
    assert "'pallet' (1), 'carton' (7); say which" in boxdet("commission", site, "--out", tmp_path / "out")[2]
    assert "has 1 labelled photos" in boxdet("commission", site, "--out", tmp_path / "out", "--classes", "pallet")[2]
    assert not (tmp_path / "out").exists()


def test_a_study_resumes_and_never_tests_on_its_training_photos(boxdet, site, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "Network", lambda design, download=False: Network(design))
    adapt, examine, calls = study.adapt, study.examine, []

    def interrupted(start, case, samples, *rest):
        calls.append(samples)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return adapt(start, case, samples, *rest)

    def apart(detector, samples, *rest):
        assert not set(samples) & set(calls[-1])
        return examine(detector, samples, *rest)

    monkeypatch.setattr(study, "adapt", interrupted)
    monkeypatch.setattr(study, "examine", apart)
    command = ("commission", site, "--out", tmp_path / "out", "--study", "--sizes", 3, "--folds", 2, "--imgsz", 64)
    assert boxdet(*command, "--steps", 1)[0] == 130
    status, text, _ = boxdet(*command, "--steps", 1)
    assert status == 0 and len(calls) == 11 and "This site needs" in text and (tmp_path / "out/study.png").exists()
    assert "other steps" in boxdet(*command, "--steps", 2)[2]


def test_friedman_and_dunn():
    ordered = np.arange(5)[:, None] + np.random.default_rng(0).random((5, 5)) / 2
    # Ranks 1 and 5 in each of 5 folds: z = 4, and p = 10 pairs x 6.3e-5. Friedman's statistic is 20.
    assert compare(ordered, "abcde").startswith(
        "Friedman p = 0.0005; these differ: a and d (p = 0.027), a and e (p = 0.001)"
    )
    assert "no pair differs" in compare(np.random.default_rng(1).random((5, 5)), "abcde")
    assert "not tested" in compare(np.ones((5, 5)), "abcde")


@pytest.mark.parametrize(
    ("trained", "words"),
    [([0.7, 0.895, 0.9], "needs 15 photos"), ([0.7, 0.8, 0.9], "at least 29"), ([0.5, 0.6, 0.605], "no photos")],
)
def test_how_many_photos(trained, words):
    assert words in photos_needed(np.array([[0.6] * 3, trained]), ["2a", "3b"], [5, 15, 29], "2a")


def test_varied_frames_span_the_recording():
    shot = snap([])
    frame = make_frame(shot.color, shot.depth_mm, shot.camera)
    tones = [10] * 20 + list(range(10, 250, 4)) + [246] * 20
    kept = varied((replace(frame, color=np.full_like(shot.color, tone)) for tone in tones), 4)
    assert len(kept) == 4 and np.diff([int(frame.color[0, 0, 0]) for frame in kept]).min() > 40


def test_a_bag_becomes_a_dataset_of_what_depth_confirms(boxdet, tmp_path):
    real, empty = snap([carton((0.4, 0.3, 0.2), yaw=0.2)]), snap([])
    picture = snap([carton((0.4, 0.3, 0.2), x=-0.2, y=0.2)]).color
    views = [(real.color, real.depth_mm, ABOVE)] * 3 + [(picture, empty.depth_mm, ABOVE)]
    write_camera_bag(tmp_path / "bag", CAMERA, views, 30.0)
    assert (
        "2 frames with 1 model-labelled boxes" in boxdet("commission", tmp_path / "bag", "--out", tmp_path / "out")[1]
    )
    solid, flat = read_dataset(tmp_path / "out/dataset").samples("train")
    assert (
        solid.xyxy * (640, 480, 640, 480) == pytest.approx(real.rois, abs=8) and (tmp_path / "out/dataset.zip").exists()
    )
    proposed = Pipeline()(frame_of(replace(empty, color=picture))).rejected
    assert not len(flat.xyxy) and {each.reason for each in proposed} == {"flat"}
