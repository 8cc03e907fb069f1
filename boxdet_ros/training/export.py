"""A trained network to ONNX, and to its INT8 twin for CPUs."""

import hashlib
import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper
from onnxruntime import quantization

from boxdet_ros.core.arrays import Array
from boxdet_ros.detection.detector import FORMAT_VERSION
from boxdet_ros.detection.letterbox import PAD_VALUE, letterbox
from boxdet_ros.detection.session import int8_twin
from boxdet_ros.io.dataset import Sample
from boxdet_ros.io.files import read_photo, replace_file
from boxdet_ros.training.network import PIXEL_SCALE, Deployed, Network

_CALIBRATION_IMAGES = 96
_QUANTIZED = ["Conv", "Relu", "Add", "Concat", "MaxPool", "Resize"]


class _Calibration(quantization.CalibrationDataReader):
    """Photos spread over the training set."""

    def __init__(self, samples: Sequence[Sample], imgsz: int) -> None:
        self.imgsz = imgsz
        self.samples = iter(
            [samples[i] for i in np.unique(np.linspace(0, len(samples) - 1, _CALIBRATION_IMAGES).astype(int))]
        )

    def get_next(self) -> dict[str, Array] | None:
        sample = next(self.samples, None)
        return (
            None
            if sample is None
            else {"images": letterbox(read_photo(sample.image), (self.imgsz, self.imgsz), False)[0][None]}
        )


def _to_onnx(network: Network) -> onnx.ModelProto:
    buffer, design = io.BytesIO(), network.design
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes about shapes, which the tests check at several sizes
        torch.onnx.export(
            Deployed(network).eval(),
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output"],
            opset_version=17,
            dynamo=False,
            dynamic_axes={"images": {1: "height", 2: "width"}, "output": {2: "cells"}},
        )
    model = onnx.load_from_string(buffer.getvalue())
    names = repr(dict(enumerate(design.names)))
    helper.set_model_props(
        model,
        {
            "boxdet_format": str(FORMAT_VERSION),
            "task": "detect",
            "arch": design.arch,
            "names": names,
            "imgsz": str(design.imgsz),
        },
    )
    return model


def _float_nodes(model: onnx.ModelProto) -> list[str]:
    """The head's last convolutions and all that decodes them: pixel coordinates and scores do not fit in 8 bits."""
    makers, kept, waiting = {name: node for node in model.graph.node for name in node.output}, set(), ["output"]
    while waiting:
        node = makers.get(waiting.pop())
        if node is not None and node.name not in kept:
            kept.add(node.name)
            waiting += [] if node.op_type in ("Conv", "Shape") else node.input
    return sorted(kept)


def _feed_pixels_directly(model: onnx.ModelProto) -> None:
    """The image is already 8-bit, so let the first convolution take it as it is, with no pass through floats."""
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    dequantize = makers[next(node for node in graph.node if node.op_type == "Conv").input[0]]
    quantize = makers[dequantize.input[0]]
    quantize.CopyFrom(helper.make_node("Transpose", ["images"], list(quantize.output), perm=[0, 3, 1, 2]))
    model.CopyFrom(onnx.utils.Extractor(model).extract_model(["images"], ["output"]))


def _quantize(model: onnx.ModelProto, samples: Sequence[Sample], imgsz: int) -> onnx.ModelProto:
    pixels = next(node for node in model.graph.node if node.op_type == "Conv").input[0]
    exact = {"scale": np.array(PIXEL_SCALE, np.float32), "zero_point": np.array(PAD_VALUE, np.uint8)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        logging.disable(logging.WARNING)  # advice to pre-process, which tracing has done
        # 7-bit weights (`reduce_range`) cannot saturate the U8S8 kernels of CPUs without VNNI.
        quantization.quantize_static(
            path,
            path,
            _Calibration(samples, imgsz),
            op_types_to_quantize=_QUANTIZED,
            nodes_to_exclude=_float_nodes(model),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "CalibMovingAverage": True,
                "CalibMovingAverageConstant": 0.05,
                "TensorQuantOverrides": {pixels: [exact]},
            },
        )
        logging.disable(logging.NOTSET)
        quantized = onnx.load(path)
    _feed_pixels_directly(quantized)
    return quantized


def export(network: Network, path: Path, calibration: Sequence[Sample]) -> None:
    """Write `path`, and beside it the INT8 twin if there are photos to calibrate with."""
    model = _to_onnx(network)
    content = model.SerializeToString()
    replace_file(path, content)
    if calibration:
        twin = _quantize(model, calibration, network.design.imgsz)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        helper.set_model_props(twin, {**metadata, "source_sha256": hashlib.sha256(content).hexdigest()})
        replace_file(int8_twin(path), twin.SerializeToString())
