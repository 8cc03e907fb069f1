"""Files that earlier releases wrote, taken from this repository's history."""

import json
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from scenes import carton, frame_of, snap

from boxdet_ros.core.settings import Settings
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.training.checkpoint import Checkpoint, open_checkpoint, starting_network
from boxdet_ros.training.networks.architectures import LIGHT_WIDTHS
from boxdet_ros.training.networks.merge import DySample, wt_c3k2
from boxdet_ros.training.networks.necks import PathAggregation
from boxdet_ros.training.networks.network import Design, Network, as_detector

SHOT = snap([carton((0.4, 0.3, 0.2), yaw=0.4)])


@pytest.fixture(params=["bac46c4", "c70e65d"])
def released(request, tmp_path):
    for name in ("yolo-refb.onnx", "yolo-refb.int8.onnx", "yolo-refb.safetensors"):
        command = ["git", "-C", Path(__file__).parent, "show", f"{request.param}:models/{name}"]
        if (done := subprocess.run(command, capture_output=True, check=False)).returncode:
            pytest.skip("this checkout has no history")
        (tmp_path / name).write_bytes(done.stdout)
    return tmp_path / "yolo-refb.onnx"


def test_a_colour_only_export_still_gives_a_pick(released):
    pipeline = Pipeline(Settings(model=str(released), device="cpu"))
    [box] = pipeline(frame_of(SHOT)).boxes
    assert pipeline.detector.model.endswith(".int8.onnx") and not pipeline.detector.outlines
    assert box.pickable and box.size == pytest.approx([0.4, 0.3, 0.2], abs=0.008)


def test_a_colour_only_checkpoint_opens_whole(released):
    network = open_checkpoint(str(released)).network()
    assert not network.design.outlines
    exported = load_detector(str(released), "cpu", int8=False)(SHOT.color, 0.5)
    assert len(exported) == 1 and as_detector(network)(SHOT.color, 0.5).xyxy == pytest.approx(exported.xyxy, abs=0.5)


def test_a_merge_yolo_of_the_first_format_computes_what_it_did(tmp_path):
    design, x = Design("merge-yolo", "mobilenetv4_conv_small", ["tear"], 96), torch.randn(2, 64, 8, 8)
    old = Network(design).eval()
    old.neck.neck = PathAggregation(old.backbone.widths, LIGHT_WIDTHS, wt_c3k2, DySample).eval()
    state = {f"model/{k}": v.contiguous() for k, v in old.state_dict().items() if ".norm." not in k}
    description = json.dumps({"version": 1, "design": asdict(design), "progress": {}})
    safetensors.torch.save_file(state, tmp_path / "old.safetensors", {"boxdet": description})
    new = open_checkpoint(str(tmp_path / "old.safetensors")).network()
    assert torch.allclose(new.neck.blocks[0].norm(x), x)
    maps = [torch.randn(1, width, 16 >> i, 16 >> i) for i, width in enumerate(old.backbone.widths)]
    assert all(torch.allclose(*pair, atol=1e-5) for pair in zip(old.neck(maps), new.neck(maps), strict=True))


def test_merge_yolo_starts_with_all_of_a_yolo11n():
    design = Design("yolo11n", "mobilenetv4_conv_small", ["tear"], 96)
    start = Checkpoint(design, {"model": {k: v + 1 for k, v in Network(design).state_dict().items()}})
    merged = starting_network(replace(design, arch="merge-yolo"), start, 0).state_dict().values()
    kept = {value.numpy().tobytes() for value in merged}
    assert all(value.numpy().tobytes() in kept for value in start.groups["model"].values())
