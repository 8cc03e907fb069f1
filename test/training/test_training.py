import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import Sample, read_source
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.detection.session import MODELS
from boxdet_ros.io.files import write_image
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.data import augment
from boxdet_ros.training.data.augment import plain_window, training_window
from boxdet_ros.training.data.batches import as_batch
from boxdet_ros.training.data.lighting import equalize
from boxdet_ros.training.loss import Criterion, complete_iou, iou, whole_carton
from boxdet_ros.training.networks.network import Deployed, Design, Network
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer

DESIGNS = [
    Design("yolo-refb", None, ["a", "b"], 96),
    Design("yolo11n", None, ["box"], 96),
    Design("yolo-refb", "mobilenetv4_conv_small", ["box"], 96),
]


def test_complete_iou():
    a = torch.tensor([[0.0, 0, 10, 10]] * 2)
    assert complete_iou(a, torch.tensor([[0.0, 0, 10, 10], [20, 0, 30, 10]])).tolist() == pytest.approx(
        [1, -0.4], abs=1e-4
    )


def test_wise_iou_spends_least_on_the_best_and_the_worst_boxes():
    shifts = torch.tensor([0.1, 1.5, 9.0])[:, None] * torch.tensor([1.0, 0, 1, 0])
    label, wise = torch.tensor([[0.0, 0, 10, 10]] * 3), Criterion(wise=True)
    wise.mean_miss.fill_(0.15)
    loss, miss = wise.box_loss(label + shifts, label, torch.ones(3)), 1 - iou(label + shifts, label)
    outlier, gap = miss / wise.mean_miss, shifts[:, 0] ** 2 / ((10 + shifts[:, 0]) ** 2 + 100)
    assert torch.allclose(loss, outlier / (3 * 1.9 ** (outlier - 3)) * gap.exp() * miss)
    assert (loss / miss).argmax() == 1 and wise.mean_miss > 0.15


def test_a_front_face_label_allows_one_more_face_on_each_axis():
    face = torch.tensor([[0.0, 0, 100, 100]] * 3)
    found = torch.tensor([[-30.0, -25, 100, 120], [-4, 5, 95, 100], [0, 0, 200, 100]])
    assert whole_carton(face, found).tolist() == [[-30, -25, 100, 100], [0, 0, 100, 100], [0, 0, 100, 100]]


@pytest.mark.parametrize("outlined", [False, True])
def test_labels_follow_the_augmentation(squares, monkeypatch, outlined):
    monkeypatch.setattr(augment, "relight", lambda image, _: image)
    monkeypatch.setattr(augment, "occlude", lambda *_: None)
    monkeypatch.setattr(augment, "_BENT_SHARE", 0)
    monkeypatch.setattr(augment, "_MOSAIC_SHARE", 0)
    samples, rng, turned = read_source(squares), np.random.default_rng(0), 0
    sample = replace(samples[0], outlines=dict(enumerate(samples[0].shapes)) if outlined else {})
    for _ in range(60):
        image, labels, *_ = training_window(sample, samples, 128, 96, rng)
        for box, known in zip(labels.xyxy, labels.known, strict=True):
            x, y, width, height = cv2.boundingRect((image[..., 0] > 185).view(np.uint8))
            assert box == pytest.approx([x, y, x + width, y + height], abs=2)
            assert known.any() == outlined
            turned += (image[..., 0] > 185).sum() < 0.8 * width * height
    assert bool(turned) == outlined


def test_occlusion_covers_5_to_25_percent():
    rng = np.random.default_rng(0)
    for _ in range(30):
        image = np.full((220, 220, 3), -1.0)
        augment.occlude(image, np.array([10, 10, 210, 210]), rng)
        assert 0.045 < (image >= 0).sum() / 120_000 == (image[10:210, 10:210] >= 0).mean() < 0.26


def test_clahe_lifts_contrast_in_the_dark():
    dark = np.random.default_rng(0).integers(10, 30, (64, 64, 1), np.uint8).repeat(3, 2)
    assert equalize(dark, 3).std() > 2 * dark.std()


def test_missing_labels_are_punished_less(tmp_path):
    write_image(tmp_path / "a.png", np.zeros((64, 64, 3), np.uint8))
    network, sample = Network(DESIGNS[2]), read_source(tmp_path)[0]
    batches = (as_batch([plain_window(replace(sample, incomplete=flag), 64)] * 2) for flag in (False, True))
    sure, unsure = (Criterion()(network(*batch.inputs), batch.target)[1].item() for batch in batches)
    assert unsure == pytest.approx(0.15 * sure, rel=1e-4)


@pytest.mark.parametrize("name", ["yolo-refb", "rew-yolo", "damage", "foreign-objects"])
def test_the_shipped_model_computes_what_torch_does_with_the_shipped_checkpoint(name):
    network, rng = Checkpoint.load(MODELS / f"{name}.safetensors").network(), np.random.default_rng(0)
    inputs = [rng.integers(0, 255, shape, np.uint8) for shape in ((64, 96, 3), (32, 48, 4))]
    inputs = inputs[: 1 + network.design.outlines]
    expected = Deployed(network)(*(torch.from_numpy(part)[None] for part in inputs))
    for found, wanted in zip(load_detector(name, int8=False).network(*inputs), expected, strict=True):
        # Batch norms are folded before the weights are rounded to 16 bits.
        np.testing.assert_allclose(found, wanted, rtol=0.02, atol=0.05)


def test_a_killed_run_resumes_to_the_same_weights(squares, tmp_path, monkeypatch):
    samples, recipe = read_source(squares), Recipe(epochs=2, crop=64, batch=5, lr=0.001, seed=0)

    def trainer():
        torch.manual_seed(0)
        return Trainer(Network(DESIGNS[2]), recipe, tmp_path)

    whole, killed, resumed = trainer().fit(samples, samples[:1]).state_dict(), trainer(), trainer()
    monkeypatch.setattr(killed, "validate", lambda _: (killed.save(), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        killed.fit(samples, samples[:1])
    resumed.resume(Checkpoint.load(tmp_path / STATE_FILE))
    assert resumed.step == 2
    assert all(
        torch.allclose(value, whole[name], atol=1e-6)
        for name, value in resumed.fit(samples, samples[:1]).state_dict().items()
    )


def test_a_step_in_bfloat16(squares, tmp_path):
    trainer = Trainer(Network(DESIGNS[0]), Recipe(epochs=1, crop=64, batch=10, lr=0.001, seed=0), tmp_path)
    trainer.bfloat16 = True
    trainer.fit(samples := read_source(squares), samples[:1])
    assert 0 < trainer.history[0]["box"] < 10


def test_train_export_and_eval_from_the_command_line(boxdet, squares, tmp_path):
    out, arguments = (
        tmp_path / "run",
        ("train", squares, "--arch", "yolo-refb", "--imgsz", 64, "--batch", 9, "--lr", 0.003),
    )
    assert boxdet(*arguments, "--epochs", 70, "--out", out)[0] == 0
    assert {"model.onnx", "model.int8.onnx", "model.safetensors", "curves.png", "history.csv"} <= {
        path.name for path in out.iterdir()
    }
    assert boxdet("eval", squares, "--model", out / "model.onnx", "--json", tmp_path / "scores.json")[0] == 0
    scores = json.loads((tmp_path / "scores.json").read_text())["set"]
    assert scores["map50"] > 0.7 and scores["gflops"] == pytest.approx(7.5, abs=0.1)
    assert "add --resume" in boxdet(*arguments, "--out", out)[2]
    assert boxdet("export", out, "--out", tmp_path / "again.onnx", "--imgsz", 96)[0] == 0
    assert load_detector(str(tmp_path / "again.onnx")).limit_hw == (96, 96)


def test_bad_checkpoints_and_photos_are_named(tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"not a file of any kind")
    with pytest.raises(BoxdetError, match="not a boxdet checkpoint"):
        Checkpoint.load(tmp_path / "bad.jpg")
    with pytest.raises(BoxdetError, match=r"bad\.jpg is .*not an image"):
        training_window(
            sample := Sample(tmp_path / "bad.jpg", np.empty((0, 4)), np.empty(0)),
            [sample],
            64,
            64,
            np.random.default_rng(0),
        )


def test_two_processes_learn_from_different_batches_and_stay_equal(squares, tmp_path):
    (script := tmp_path / "train.py").write_text(
        """
import sys
from boxdet_ros.cli import main, train
from boxdet_ros.training.ranks import rank
from boxdet_ros.training.trainer import Trainer

def learn(self, batch, steps, learn=Trainer._learn):
    terms = learn(self, batch, steps)
    with open(f"seen{rank()}", "a") as file:
        print(batch.inputs[0].sum().item(), sum(p.double().sum().item() for p in self.network.parameters()), file=file)
    return terms

Trainer._learn, train.export = learn, lambda *_: None
sys.exit(main.main())
"""
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    options = ["train", squares, "--out", "run", "--imgsz", "64", "--batch", "2", "--epochs", "1", "--rotated"]
    subprocess.run(
        [*torchrun, script, *options], cwd=tmp_path, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, check=True
    )
    first, second = (np.loadtxt(tmp_path / f"seen{rank}") for rank in (0, 1))
    assert len(first) == 2 and (first[:, 0] != second[:, 0]).all() and (first[:, 1] == second[:, 1]).all()
    assert Checkpoint.load(tmp_path / "run/model.safetensors").design.rotated
