"""Round a network's weights so that its outputs change least, and find the tensors that 8 bits cannot hold.

Rounding each weight to its nearest step ruins the first layers, whose inputs are nearly equal to their neighbours.
Here each weight's error is passed on to the weights not yet rounded, by the covariance of the layer's inputs: the
method of Optimal Brain Quantization and GPTQ.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from boxdet_ros.core.arrays import Array
from boxdet_ros.detection.session import CPU, usable_cores

WEIGHT_STEPS = 64  # on each side of zero: 7 bits cannot saturate the U8S8 kernels of CPUs without VNNI
_PATCHES = 500  # from each layer and image
_DAMPING = 0.003
_MIN_STEPS = 2.5  # a typical channel's spread, in steps of its tensor's 8 bits


@dataclass
class Survey:
    """What calibration images do in a network.

    By convolution, the `sums` (G, K + 1, K + 1) of products of its input patches with a 1 appended. By tensor, the
    `steps` of each image.
    """

    sums: dict[str, Array] = field(default_factory=dict)
    steps: dict[str, list[float]] = field(default_factory=dict)

    @property
    def coarse(self) -> set[str]:
        """Tensors in which a few large channels leave the others too few steps."""
        return {name for name, steps in self.steps.items() if np.median(steps) < _MIN_STEPS}


def _patches(node: onnx.NodeProto, x: Array, rng: np.random.Generator) -> Array:
    """(groups, N, K + 1) inputs that a convolution sees at random places of the (C, H, W) map `x`."""
    options = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    (dy, dx), (top, left, bottom, right) = options["dilations"], options["pads"]
    reach = (np.array(options["kernel_shape"]) - 1) * (dy, dx) + 1
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right))) if top or left else x
    windows = sliding_window_view(padded, reach, (1, 2))  # type: ignore[call-overload]
    rows, columns = (rng.integers(side, size=_PATCHES) for side in windows.shape[1:3])
    chosen = windows[:, rows, columns, ::dy, ::dx].swapaxes(0, 1).reshape(_PATCHES, options["group"], -1)
    return np.pad(chosen.swapaxes(0, 1), ((0, 0), (0, 0), (0, 1)), constant_values=1)


def survey(model: onnx.ModelProto, convolutions: list[onnx.NodeProto], feeds: Iterable[dict[str, Array]]) -> Survey:
    """Run the float model on each set of inputs."""
    probe, found, rng = onnx.ModelProto(), Survey(), np.random.default_rng(0)
    probe.CopyFrom(model)
    names = sorted({node.input[0] for node in convolutions})
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options, providers=[CPU])
    for feed in feeds:
        maps = {name: value[0] for name, value in zip(names, session.run(names, feed), strict=True)}
        for name, x in maps.items():
            spread = np.median(x[:, ::2, ::2].std(axis=(1, 2)))
            found.steps.setdefault(name, []).append(255 * float(spread / (np.ptp(x) + 1e-9)))
        for node in convolutions:
            # In 32 bits, the errors of large means would outweigh the covariance of nearly constant inputs.
            x = _patches(node, maps[node.input[0]], rng).astype(np.float64)
            found.sums[node.name] = found.sums.get(node.name, 0.0) + x.swapaxes(1, 2) @ x
    return found


def round_weights(weights: Array, sums: Array) -> tuple[Array, Array]:
    """Weights (C_out, ...) on each channel's grid, and the (C_out,) change of bias that keeps the mean output."""
    groups, size = len(sums), sums.shape[1] - 1
    mean = sums[:, -1:, :-1] / sums[:, -1:, -1:]
    covariance = sums[:, :-1, :-1] / sums[:, -1:, -1:] - mean.swapaxes(1, 2) * mean
    covariance += np.eye(size) * (_DAMPING * np.trace(covariance, axis1=1, axis2=2)[:, None, None] / size + 1e-4)
    passing = np.linalg.cholesky(np.linalg.inv(covariance))
    exact = weights.reshape(groups, -1, size).astype(np.float64)
    rounded, largest = exact.copy(), np.abs(exact).max(axis=2)
    step = largest / WEIGHT_STEPS + 1e-30
    for k in range(size):
        # The largest weight stays, since the quantizer takes the grid from it.
        nearest = np.round(rounded[..., k] / step).clip(-WEIGHT_STEPS, WEIGHT_STEPS) * step
        error = rounded[..., k] - np.where(np.abs(exact[..., k]) == largest, exact[..., k], nearest)
        rounded[..., k:] -= error[..., None] * (passing[:, None, k:, k] / passing[:, k, k, None, None])
    return rounded.reshape(weights.shape).astype(np.float32), ((exact - rounded) * mean).sum(axis=2).ravel()


def round_model(model: onnx.ModelProto, convolutions: list[onnx.NodeProto], found: Survey) -> None:
    """Round the weights of these convolutions, in place."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in convolutions:
        weights, *bias = (tensors[name] for name in node.input[1:])
        rounded, shift = round_weights(numpy_helper.to_array(weights), found.sums[node.name])
        weights.CopyFrom(numpy_helper.from_array(rounded, weights.name))
        for tensor in bias:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor) + shift.astype(np.float32), tensor.name)
            )
