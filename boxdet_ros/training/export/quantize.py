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
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.detection.letterbox import PAD_VALUE, letterbox
from boxdet_ros.io.files import read_photo
from boxdet_ros.training.export.rounding import round_model, survey
from boxdet_ros.training.networks.network import PIXEL_SCALE

_CALIBRATION_IMAGES = 48
_SURVEY_IMAGES = 24
_QUANTIZED = ["Conv", "Relu", "Add", "Concat", "MaxPool", "Resize"]


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, images: Sequence[Array]) -> None:
        self.feeds = iter([{"images": image} for image in images])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def _images(samples: Sequence[Sample], imgsz: int) -> list[Array]:
    """Photos spread over the training set by their weights, shuffled since only the first are surveyed."""
    totals = np.cumsum([sample.weight for sample in samples])
    chosen = np.unique(
        np.searchsorted(totals, (np.arange(_CALIBRATION_IMAGES) + 0.5) * totals[-1] / _CALIBRATION_IMAGES)
    )
    photos = (read_photo(samples[i].image) for i in np.random.default_rng(0).permutation(chosen))
    return [letterbox(photo, (imgsz, imgsz), False)[0][None] for photo in photos]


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


def _feed_pixels_directly(model: onnx.ModelProto) -> None:
    """The image is already 8-bit, so let the first convolution take it as it is, with no pass through floats."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    dequantize = makers[next(node for node in graph.node if node.op_type == "Conv").input[0]]
    quantize = makers[dequantize.input[0]]
    quantize.CopyFrom(helper.make_node("Transpose", ["images"], list(quantize.output), perm=[0, 3, 1, 2]))
    model.CopyFrom(onnx.utils.Extractor(model).extract_model(["images"], ["output"]))


def quantize(source: onnx.ModelProto, samples: Sequence[Sample], imgsz: int) -> onnx.ModelProto:
    """Calibrate on the samples' photos.

    The head's last convolutions and all that decodes them stay float, since coordinates and scores do not fit in 8
    bits. So do attention gates, and the nodes around a tensor with outliers.
    """
    model, images = onnx.load_from_string(source.SerializeToString()), _images(samples, imgsz)
    stored = {tensor.name: len(tensor.dims) for tensor in model.graph.initializer}
    every = [node for node in model.graph.node if node.op_type == "Conv"]
    gates = {node.input[0] for node in model.graph.node if node.op_type in ("Sigmoid", "Softmax")}
    floats = _back_to_convolutions(model, {"output", *gates})
    plain = [n for n in every if n.name not in floats and stored.get(n.input[1]) == 4 and set(n.input[1:]) <= {*stored}]
    found, pixels = survey(model, plain, images[:_SURVEY_IMAGES]), every[0].input[0]
    floats |= _around(model, found.coarse - {pixels}) - {every[0].name}
    round_model(model, [node for node in plain if node.name not in floats], found)
    exact = {"scale": np.array(PIXEL_SCALE, np.float32), "zero_point": np.array(PAD_VALUE, np.uint8)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        logging.disable(logging.WARNING)  # advice to pre-process, which tracing has done
        quantization.quantize_static(
            path,
            path,
            _Calibration(images),
            op_types_to_quantize=_QUANTIZED,
            nodes_to_exclude=sorted(floats),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            # Ranges are the extremes over all photos: an average would clip the scores of objects that few photos hold.
            extra_options={"TensorQuantOverrides": {pixels: [exact]}},
        )
        logging.disable(logging.NOTSET)
        quantized = onnx.load(path)
    _feed_pixels_directly(quantized)
    return quantized
