import copy
import zlib

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional

from boxdet_ros.datasets.labelled import read_source
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.training.data.batches import Batches
from boxdet_ros.training.export.files import export
from boxdet_ros.training.export.rounding import WEIGHT_STEPS, round_weights
from boxdet_ros.training.networks.architectures import ARCHITECTURES
from boxdet_ros.training.networks.bifpn import Fusion
from boxdet_ros.training.networks.blocks import REFB
from boxdet_ros.training.networks.depthwise import speed_up
from boxdet_ros.training.networks.fod import CARAFE, CBAM, Atrous
from boxdet_ros.training.networks.merge import DySample, QuadrangleAttention, WTConv, shape_penalty
from boxdet_ros.training.networks.network import Deployed, Design, Network, size_of
from boxdet_ros.training.networks.rew import ELA, RepDepthwise
from boxdet_ros.training.trainer import Recipe, Trainer

LIGHT = "mobilenetv4_conv_small"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scrambled(module):
    for name, value in module.state_dict().items():
        if value.is_floating_point():
            value.copy_(torch.rand_like(value) + 0.5 if name.endswith("_var") else torch.randn_like(value) / 2)
    return module.eval()


def reach(module, width=2):
    """Which cells of a 41x41 map the middle output depends on."""
    x = torch.randn(1, width, 41, 41, requires_grad=True)
    module(x)[0, :, 20, 20].sum().backward()
    return x.grad.abs().sum((0, 1)) > 0


def test_refb_has_three_directional_branches_and_a_shortcut():
    block = REFB(8, 8, 4).eval()
    assert [branch[0].kernel_size for branch in block.branches] == [(3, 3), (1, 3), (3, 1)]
    torch.nn.init.zeros_(block.fuse[1].weight)
    x = torch.randn(1, 8, 6, 6)
    assert torch.equal(block(x), x)
    assert REFB(8, 16, 4)(x).shape == (1, 16, 6, 6)


def test_repvit_folds_to_one_equal_convolution():
    block, x = scrambled(RepDepthwise(8)), torch.randn(2, 8, 5, 7)
    assert isinstance(block.folded(), torch.nn.Conv2d)
    assert torch.allclose(block.folded()(x), block(x), atol=1e-5)


def test_ela_is_a_row_weight_times_a_column_weight():
    weights = ELA(16)(torch.randn(1, 16, 6, 9))[0]
    assert (torch.linalg.matrix_rank(weights, rtol=1e-5) == 1).all() and 0 < weights.min() < weights.max() < 1


@pytest.mark.parametrize("size", [(8, 6), (7, 5), (1, 1)])
def test_the_wavelet_inverts_and_keeps_energy(size):
    block, x = WTConv(3), torch.randn(2, 3, *size)
    assert torch.allclose(block.join(block.split(x), x), x, atol=1e-6)
    assert torch.allclose(torch.stack(block.split(x)).square().sum(), x.square().sum())


def test_wavelets_and_dilation_widen_the_view():
    assert reach(WTConv(2)).any(0).sum() == 20
    assert reach(Atrous(2)).sum() == 25 and reach(Atrous(2)).any(0).sum() == 7


def test_quadrangles_start_as_plain_windows_and_follow_their_transform():
    block, x = scrambled(QuadrangleAttention(32)), torch.randn(1, 32, 8, 8)
    for parameter in block.transforms.parameters():
        parameter.data.zero_()
    query, key, value = (part.flatten(2).mT for part in (block.query(x), *block.memory(x).chunk(2, 1)))
    read = functional.scaled_dot_product_attention(query, key, value).mT.reshape(x.shape)
    assert torch.allclose(block(x), x + block.project(read + block.position(x)), atol=1e-3)
    # Moved a whole window to the right, it is off the map and reads the mirror image: the same cells.
    plain = block(x)
    block.transforms.bias.data[5] = 3 * np.arctanh(2 / 3)
    assert torch.allclose(block(x), plain, atol=1e-3)
    block.transforms.bias.data[5] = 1
    assert not torch.allclose(block(x), plain, atol=1e-1)


def test_extreme_transforms_keep_gradients_finite():
    block = scrambled(QuadrangleAttention(32)).train()
    block.transforms.bias.data[0] = 200
    (block(torch.randn(2, 32, 8, 8)).sum() + block.take_penalty()).backward()
    assert all(parameter.grad.isfinite().all() for parameter in block.parameters())


def test_the_quadrangle_penalty_wants_long_level_windows():
    def penalty(aspect, angle):
        return shape_penalty(torch.tensor([[np.log(aspect), 0, 0, 0, angle, 0, 0, 0, 0]])).item()

    assert [penalty(3, 0), penalty(1 / 4, np.pi / 2), penalty(1, 0), penalty(3, np.pi / 4)] == pytest.approx(
        [0, 0, 2, 1], abs=1e-6
    )


def test_dysample_with_zero_offsets_is_bilinear():
    block, x = DySample(16), torch.randn(2, 16, 5, 7)
    plain = functional.interpolate(x, scale_factor=2, mode="bilinear")
    block.offset.weight.data.zero_()
    assert torch.allclose(block(x), plain, atol=1e-5)
    assert not torch.allclose(scrambled(block)(x), plain, atol=1e-2)


def test_carafes_kernels_sum_to_one(monkeypatch):
    block, x = scrambled(CARAFE(4)), torch.randn(1, 4, 5, 6)
    assert torch.allclose(block.kernels(x).sum(1), torch.tensor(1.0))
    assert torch.allclose(block(torch.full_like(x, 3)), torch.tensor(3.0))
    monkeypatch.setattr(block, "kernels", lambda _: torch.eye(9)[4].reshape(1, 9, 1, 1, 1).expand(1, 9, 4, 5, 6))
    assert torch.equal(block(x), functional.interpolate(x, scale_factor=2))


def test_cbam_is_a_channel_gate_times_a_cell_gate():
    x = torch.rand(1, 8, 5, 6) + 1
    gates = (CBAM(8)(x) / x)[0].flatten(1)
    assert torch.linalg.matrix_rank(gates, rtol=1e-5) == 1 and 0 < gates.min() < gates.max() < 1


def test_bifpn_weights_are_a_mean():
    block = Fusion(3)
    block.weights.data = torch.tensor([3.0, -1, 1])
    assert block.shares().tolist() == pytest.approx([0.75, 0, 0.25], abs=1e-4)


@pytest.mark.parametrize(
    ("arch", "millions", "gflops"),
    [
        ("yolo11n", 2.59, 6.4),
        ("yolo-refb", 2.72, 7.5),
        ("rew-yolo", 2.22, 5.4),
        ("efficientdet-d0", 3.93, 6.9),
        ("merge-yolo", 10.74, 25.9),
        ("yolo11n-fod", 3.76, 6.7),
    ],
)
def test_sizes_are_as_documented(arch, millions, gflops):
    parameters, found = size_of(Network(Design(arch, None, ["box"], 640)))
    assert (round(parameters / 1e6, 2), round(found, 1)) == (millions, gflops)


@pytest.mark.parametrize(
    ("arch", "backbone", "checksum"),
    [
        ("yolo-refb", None, 3941569557),
        ("yolo-refb", LIGHT, 180662610),
        ("yolo11n", None, 42198577),
        ("yolo11n", LIGHT, 1903150895),
    ],
)
def test_released_checkpoints_still_fit(arch, backbone, checksum):
    """A stored run holds tensors by name, and its optimizer's state by the order of the parameters."""
    state = Network(Design(arch, backbone, ["box"], 64)).state_dict()
    assert zlib.crc32(repr([(name, tuple(value.shape)) for name, value in state.items()]).encode()) == checksum


@pytest.mark.parametrize(("arch", "backbone"), [*((arch, None) for arch in ARCHITECTURES), ("yolo-refb", LIGHT)])
def test_each_network_learns_and_its_export_matches_at_any_size(tmp_path, squares, arch, backbone):
    network = Network(Design(arch, backbone, ["a", "b"], 64, rotated=backbone is not None))
    trainer, batch = (
        Trainer(network, Recipe(1, 64, 4, 0.002, 0), tmp_path),
        Batches(read_source(squares), 64, 64, 4, 0, False)[0],
    )
    trainer.bfloat16 = False
    losses = [sum(trainer._learn(batch, 14)) for _ in range(12)]
    assert losses[-1] < 0.9 * max(losses)
    export(network, tmp_path / "m.onnx", read_source(squares)[:2])
    assert load_detector(str(tmp_path / "m.onnx"), "cpu").model.endswith("m.int8.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for shape in ((1, 96, 288, 3), (1, 64, 64, 3)):
        images = torch.randint(0, 255, shape, dtype=torch.uint8)
        [expected] = Deployed(network)(images)
        assert torch.allclose(expected[:, 4:6], network.eval()(images).logits.sigmoid(), atol=1e-4)
        np.testing.assert_allclose(session.run(None, {"images": images.numpy()})[0], expected, rtol=2e-3, atol=2e-3)


def test_rounding_passes_its_errors_on():
    rng = np.random.default_rng(0)
    x, weights = 3 + rng.normal(size=(2000, 1)) + 0.1 * rng.normal(size=(2000, 27)), rng.normal(size=(16, 27))
    ones, step = np.c_[x, np.ones(len(x))], np.abs(weights).max(axis=1, keepdims=True) / WEIGHT_STEPS
    rounded, shift = round_weights(weights, (ones.T @ ones)[None])
    assert rounded / step == pytest.approx(np.round(rounded / step), abs=1e-3)
    error, plain = x @ (rounded - weights).T + shift, x @ (np.round(weights / step) * step - weights).T
    assert np.abs(error).mean() < 0.15 * np.abs(plain).mean()


@pytest.mark.parametrize(
    ("kernel", "stride", "dilation", "bias"),
    [(3, 1, 1, False), (5, 2, 1, False), (3, 2, 2, True), ((1, 7), 1, 1, True)],
)
def test_the_fast_depthwise_gradient_equals_pytorchs(kernel, stride, dilation, bias):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(6, 6, kernel, stride, 2, dilation, groups=6, bias=bias)
    fast, x, gradients = copy.deepcopy(plain), torch.randn(2, 6, 9, 12, requires_grad=True), []
    speed_up(fast)
    assert type(fast) is not type(plain)
    for layer in (plain, fast):
        gradients.append(torch.autograd.grad(layer(x).square().sum(), [x, *layer.parameters()]))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
