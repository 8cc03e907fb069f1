"""The INT8 twin of an exported model."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnxruntime import quantization

from boxdet_ros.core.arrays import Array
from boxdet_ros.datasets.labelled import Sample, depth_of
from boxdet_ros.detection.inputs import network_inputs
from boxdet_ros.detection.letterbox import PAD_VALUE
from boxdet_ros.detection.relief import RELIEF_ZERO
from boxdet_ros.io.files import read_photo
from boxdet_ros.training.data.rehearsal import with_depth
from boxdet_ros.training.export.layout import quicken
from boxdet_ros.training.export.rounding import round_model, survey
from boxdet_ros.training.networks.network import PIXEL_SCALE
from boxdet_ros.training.networks.outlines import RELIEF_SCALE

_CALIBRATION_IMAGES = 48
_SURVEY_IMAGES = 24
_QUANTIZED = ["Conv", "Relu", "Add", "Concat", "MaxPool", "Resize"]
_BYTES = {
    name: {"scale": np.array(scale, np.float32), "zero_point": np.array(zero, np.uint8)}
    for name, scale, zero in (("images", PIXEL_SCALE, PAD_VALUE), ("relief", RELIEF_SCALE, RELIEF_ZERO))
}


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: Sequence[dict[str, Array]]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def _feeds(samples: Sequence[Sample], imgsz: int, inputs: list[str]) -> list[dict[str, Array]]:
    """Samples spread over the training set by their weights, shuffled since only the first are surveyed."""
    samples = with_depth(samples, _CALIBRATION_IMAGES) if "relief" in inputs else samples
    totals = np.cumsum([sample.weight for sample in samples])
    chosen = np.unique(
        np.searchsorted(totals, (np.arange(_CALIBRATION_IMAGES) + 0.5) * totals[-1] / _CALIBRATION_IMAGES)
    )
    feeds = []
    for i in np.random.default_rng(0).permutation(chosen):
        photo = read_photo(samples[i].image)
        images = network_inputs(photo, depth_of(samples[i], photo.shape), (imgsz, imgsz))[0]
        feeds.append({name: image[None] for name, image in zip(inputs, images, strict=False)})
    return feeds


def _back_to_convolutions(model: onnx.ModelProto, tensors: set[str]) -> set[str]:
    """The nodes that make these tensors, as far back as the nearest convolutions."""
    makers, kept, waiting = {name: node for node in model.graph.node for name in node.output}, set(), list(tensors)
    while waiting:
        node = makers.get(waiting.pop())
        if node is not None and node.name not in kept:
            kept.add(node.name)
            waiting += [] if node.op_type in ("Conv", "Shape") else node.input
    return kept


def _around(model: onnx.ModelProto, tensors: set[str]) -> set[str]:
    """The nodes that read or write these tensors, and those that feed an addition that writes one."""
    writers = [node for node in model.graph.node if tensors.intersection(node.output)]
    added = {name for node in writers if node.op_type == "Add" for name in node.input}
    feeders = [node for node in model.graph.node if added.intersection(node.output) and node.op_type == "Conv"]
    return {node.name for node in writers + feeders} | {
        n.name for n in model.graph.node if tensors.intersection(n.input)
    }


def _readers(model: onnx.ModelProto) -> dict[str, onnx.NodeProto]:
    """For each input, the first convolution that it reaches."""
    sources = {entry.name: entry.name for entry in model.graph.input}
    readers: dict[str, onnx.NodeProto] = {}
    for node in model.graph.node:
        if source := next((sources[name] for name in node.input if name in sources), None):
            if node.op_type == "Conv":
                readers.setdefault(source, node)
            else:
                sources.update(dict.fromkeys(node.output, source))
    return readers


def _feed_bytes_directly(model: onnx.ModelProto) -> None:
    """The inputs are already 8-bit, so let the first convolutions take them with no pass through floats."""
    makers, readers = {name: node for node in model.graph.node for name in node.output}, _readers(model)
    for source, reader in readers.items():
        if (dequantize := makers[reader.input[0]]).op_type != "DequantizeLinear":
            continue
        quantize = makers[dequantize.input[0]]
        quantize.CopyFrom(helper.make_node("Transpose", [source], list(quantize.output), perm=[0, 3, 1, 2]))


def pruned(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without the nodes that no output depends on."""
    inputs, outputs = ([entry.name for entry in entries] for entries in (model.graph.input, model.graph.output))
    return onnx.utils.Extractor(model).extract_model(inputs, outputs)


def quantize(source: onnx.ModelProto, samples: Sequence[Sample], imgsz: int) -> onnx.ModelProto:
    """Calibrate on the samples' photos.

    The head's last convolutions and all that decodes them stay float, since coordinates and scores do not fit in 8
    bits. So do attention gates, and the nodes around a tensor with outliers.
    """
    model = onnx.load_from_string(source.SerializeToString())
    readers = _readers(model)
    feeds = _feeds(samples, imgsz, [entry.name for entry in model.graph.input])
    stored = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
    every = [node for node in model.graph.node if node.op_type == "Conv"]
    gates = {node.input[0] for node in model.graph.node if node.op_type in ("Sigmoid", "Softmax")}
    floats = _back_to_convolutions(model, {"output", *gates})
    plain = [n for n in every if n.name not in floats and stored.get(n.input[1]) == 4 and set(n.input[1:]) <= {*stored}]
    found = survey(model, plain, feeds[:_SURVEY_IMAGES])
    exact = {reader.input[0]: [_BYTES[source]] for source, reader in readers.items()}
    floats |= _around(model, found.coarse - {*exact}) - {reader.name for reader in readers.values()}
    round_model(model, [node for node in plain if node.name not in floats], found)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        logging.disable(logging.WARNING)  # advice to pre-process, which tracing has done
        quantization.quantize_static(
            path,
            path,
            _Calibration(feeds),
            op_types_to_quantize=_QUANTIZED,
            nodes_to_exclude=sorted(floats),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            # Ranges are the extremes over all photos: an average would clip the scores of objects that few photos hold.
            extra_options={"TensorQuantOverrides": exact},
        )
        logging.disable(logging.NOTSET)
        quantized = onnx.load(path)
    _feed_bytes_directly(quantized)
    quicken(quantized)
    return pruned(quantized)
