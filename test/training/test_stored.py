"""Files that earlier releases wrote, taken from this repository's history."""

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

import pytest
import safetensors.torch
import torch
from scenes import carton, frame_of, snap

from boxdet_ros.core.settings import Settings
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.training.checkpoint import open_checkpoint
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


def test_a_quadrangle_block_with_no_norm_computes_what_it_did(tmp_path):
    design, x = Design("merge-yolo", "mobilenetv4_conv_small", ["tear"], 96), torch.randn(2, 64, 8, 8)
    state = {f"model/{k}": v.contiguous() for k, v in Network(design).state_dict().items() if ".norm." not in k}
    description = json.dumps({"version": 1, "design": asdict(design), "progress": {}})
    safetensors.torch.save_file(state, tmp_path / "old.safetensors", {"boxdet": description})
    assert torch.allclose(open_checkpoint(str(tmp_path / "old.safetensors")).network().neck.blocks[0].norm(x), x)
