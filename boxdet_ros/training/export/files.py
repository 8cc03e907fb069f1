"""A trained network to ONNX, and to its INT8 twin for CPUs."""

import hashlib
import io
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper

from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.detection.loading import COLOUR_FORMAT, OUTLINE_FORMAT, load_detector
from boxdet_ros.detection.session import int8_twin
from boxdet_ros.io.files import replace_file
from boxdet_ros.training.export.quantize import quantize
from boxdet_ros.training.networks.network import Deployed, Network, size_of

_AXES = {
    "images": {1: "height", 2: "width"},
    "relief": {1: "rows", 2: "columns"},
    "output": {2: "cells"},
    "maps": {2: "map_rows", 3: "map_columns"},
}


def _to_onnx(network: Network) -> onnx.ModelProto:
    buffer, design = io.BytesIO(), network.design
    count = 1 + design.outlines
    inputs, outputs = ["images", "relief"][:count], ["output", "maps"][:count]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes about shapes, which the tests check at several sizes
        torch.onnx.export(
            Deployed(network),
            (torch.zeros(1, 64, 96, 3, dtype=torch.uint8), torch.zeros(1, 32, 48, 4, dtype=torch.uint8))[:count],
            buffer,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            opset_version=17,
            dynamo=False,
            dynamic_axes={name: _AXES[name] for name in inputs + outputs},
        )
    model = onnx.load_from_string(buffer.getvalue())
    parameters, gflops = size_of(network)
    names = repr(dict(enumerate(design.names)))
    helper.set_model_props(
        model,
        {
            "boxdet_format": OUTLINE_FORMAT if design.outlines else COLOUR_FORMAT,
            "task": network.layout.task,
            "arch": design.arch,
            "names": names,
            "imgsz": str(design.imgsz),
            "parameters": str(parameters),
            "gflops": f"{gflops:.3f}",
        },
    )
    return model


def _halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that stores its convolutions' weights in 16 bits. They are widened again when the model is loaded."""
    model, casts = onnx.load_from_string(model.SerializeToString()), []
    for tensor in model.graph.initializer:
        if len(tensor.dims) > 2 and tensor.data_type == onnx.TensorProto.FLOAT:
            casts.append(helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=onnx.TensorProto.FLOAT))
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f2"), casts[-1].input[0]))
    for cast in casts:
        model.graph.node.insert(0, cast)
    return model


def _write_working(path: Path, content: bytes) -> None:
    """Write a model only after it has loaded and run as it will on the robot."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / path.name).write_bytes(content)
        load_detector(str(Path(folder) / path.name), "cpu", 1, int8=False)
    replace_file(path, content)


def export(network: Network, path: Path, calibration: Sequence[Sample], half: bool = False) -> None:
    """Write `path`, and beside it the INT8 twin if there are photos to calibrate with."""
    model = _to_onnx(network)
    content = (_halved(model) if half else model).SerializeToString()
    _write_working(path, content)
    if calibration:
        twin = quantize(model, calibration, network.design.imgsz)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        helper.set_model_props(twin, {**metadata, "source_sha256": hashlib.sha256(content).hexdigest()})
        _write_working(int8_twin(path), twin.SerializeToString())
