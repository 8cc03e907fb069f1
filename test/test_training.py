import json

import numpy as np
import onnxruntime
import pytest
import torch

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.detector import load_detector
from boxdet_ros.detection.session import MODELS
from boxdet_ros.io.dataset import Sample, read_source
from boxdet_ros.io.files import write_image
from boxdet_ros.training.augment import training_window
from boxdet_ros.training.blocks import REFB
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.export import export
from boxdet_ros.training.loss import Target, complete_iou, detection_loss
from boxdet_ros.training.network import Deployed, Design, Network
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer

DESIGNS = [
    Design("yolo-refb", None, ["a", "b"], 96),
    Design("yolo11n", None, ["box"], 96),
    Design("yolo-refb", "mobilenetv4_conv_small", ["box"], 96),
]


@pytest.fixture
def squares(tmp_path):
    """White rectangles on black."""
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (tmp_path / "set" / folder).mkdir(parents=True)
    for i in range(10):
        (x, y), (w, h), image = rng.integers(2, 30, 2), rng.integers(20, 32, 2), np.zeros((64, 64, 3), np.uint8)
        image[y : y + h, x : x + w] = 255
        write_image(tmp_path / f"set/images/{i}.png", image)
        (tmp_path / f"set/labels/{i}.txt").write_text(f"0 {(x + w / 2) / 64} {(y + h / 2) / 64} {w / 64} {h / 64}")
    return tmp_path / "set"


def test_refb_has_three_directional_branches_and_a_shortcut():
    block = REFB(8, 8, 4).eval()
    assert [branch[0].kernel_size for branch in block.branches] == [(3, 3), (1, 3), (3, 1)]
    torch.nn.init.zeros_(block.fuse[1].weight)
    x = torch.randn(1, 8, 6, 6)
    assert torch.equal(block(x), x)
    assert REFB(8, 16, 4)(x).shape == (1, 16, 6, 6)


def test_the_skeleton_has_yolo11ns_size():
    assert sum(p.numel() for p in Network(DESIGNS[1]).parameters()) == pytest.approx(2.59e6, rel=0.001)


def test_complete_iou():
    a = torch.tensor([[0.0, 0, 10, 10]] * 2)
    assert complete_iou(a, torch.tensor([[0.0, 0, 10, 10], [20, 0, 30, 10]])).tolist() == pytest.approx(
        [1, -0.4], abs=1e-4
    )


def test_labels_follow_the_augmentation(squares):
    samples, rng = read_source(squares), np.random.default_rng(0)
    for _ in range(40):
        image, xyxy, _, _ = training_window(samples[0], samples, 128, 96, rng)
        for x1, y1, x2, y2 in xyxy.round().astype(int):
            inside = image[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].mean(axis=2)
            assert inside.min() > 0.5 * np.median(inside) > 15


def test_missing_labels_are_punished_less():
    prediction, nothing = (
        Network(DESIGNS[2])(torch.zeros(2, 64, 64, 3)),
        (torch.zeros(0, 4), torch.zeros(0, dtype=torch.long)),
    )
    sure, unsure = (
        detection_loss(prediction, [Target(*nothing, area)] * 2)[1]
        for area in (torch.zeros(0, 4), torch.tensor([[0.0, 0, 64, 64]]))
    )
    assert unsure.item() == pytest.approx(0.2 * sure.item(), rel=1e-4)


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: f"{design.arch}-{design.backbone}")
def test_onnx_matches_pytorch_at_any_size(tmp_path, design):
    network = Network(design).train()
    with torch.no_grad():
        for _ in range(40):
            network(torch.randint(0, 255, (2, 64, 64, 3)))
    export(network, tmp_path / "m.onnx", [])
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for shape in ((1, 96, 160, 3), (1, 64, 64, 3)):
        images = torch.randint(0, 255, shape, dtype=torch.uint8)
        expected = Deployed(network).eval()(images).detach().numpy()
        np.testing.assert_allclose(session.run(None, {"images": images.numpy()})[0], expected, rtol=2e-3, atol=2e-3)


def test_the_shipped_checkpoint_is_the_shipped_model():
    image = np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)
    expected = Deployed(Checkpoint.load(MODELS / "yolo-refb.safetensors").network())(torch.from_numpy(image)[None])
    np.testing.assert_allclose(
        load_detector(int8=False).network(image), expected.detach().numpy(), rtol=1e-3, atol=1e-3
    )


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
    assert json.loads((tmp_path / "scores.json").read_text())["set"]["map50"] > 0.7
    assert "add --resume" in boxdet(*arguments, "--out", out)[2]
    assert boxdet("export", out, "--out", tmp_path / "again.onnx", "--imgsz", 96)[0] == 0
    assert load_detector(str(tmp_path / "again.onnx")).limit_hw == (96, 96)


def test_bad_checkpoints_and_photos_are_named(tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"not a file of any kind")
    with pytest.raises(BoxdetError, match="not a boxdet checkpoint"):
        Checkpoint.load(tmp_path / "bad.jpg")
    with pytest.raises(BoxdetError, match=r"bad\.jpg: not an image"):
        training_window(
            sample := Sample(tmp_path / "bad.jpg", np.empty((0, 4)), np.empty(0)),
            [sample],
            64,
            64,
            np.random.default_rng(0),
        )
