"""A model file to a `Detector`, on the CPU or a GPU."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.gpu import SQUARE_SIDES_PX, Inputs, gpu_providers, open_on_gpu, pad_to_square
from boxdet_ros.detection.heads import decode, identify
from boxdet_ros.detection.letterbox import PAD_VALUE, letterbox
from boxdet_ros.detection.relief import no_relief
from boxdet_ros.detection.session import CPU, find_model, int8_twin, open_session

DEFAULT_MODEL = "yolo-refb"
COLOUR_FORMAT, OUTLINE_FORMAT = "1", "2"  # the second has the depth input and the outline maps
_MAX_INPUT_PX = 4096
_FLOAT_INPUTS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_USUAL_FRAMES = ((480, 640, 3), (720, 1280, 3))  # a GPU is made ready for these


def _cpu_session(path: Path, threads: int, int8: bool) -> tuple[onnxruntime.InferenceSession, Path]:
    if int8 and int8_twin(path).exists():
        twin = open_session(int8_twin(path), threads)
        # A twin left behind by an earlier model of the same name must not stand in for this one.
        source = twin.get_modelmeta().custom_metadata_map.get("source_sha256")
        if source == hashlib.sha256(path.read_bytes()).hexdigest():
            return twin, int8_twin(path)
    return open_session(path, threads), path


def _feeder(entries: list[onnxruntime.NodeArg], version: str | None) -> Callable[..., Inputs]:
    """The step from an image, and its relief if there is one, to a model's named inputs."""
    if version not in (None, COLOUR_FORMAT, OUTLINE_FORMAT):
        raise BoxdetError(f"model format {version} needs a newer boxdet_ros")
    if not entries:
        raise BoxdetError("it has no input")
    first, *others = entries
    if version is None and (others or first.type not in _FLOAT_INPUTS or len(first.shape) != 4 or first.shape[1] != 3):
        raise BoxdetError(f"expected one float input of shape (1, 3, H, W), got {first.type} {first.shape}")

    def feed(image: Array, relief: Array | None = None) -> Inputs:
        if version is None:
            image = np.multiply(image.transpose(2, 0, 1), 1 / 255, dtype=_FLOAT_INPUTS[first.type], order="C")
        rest = {entry.name: (no_relief(image.shape) if relief is None else relief)[None] for entry in others}
        return {first.name: image[None], **rest}

    return feed


def _on_cpu(session: onnxruntime.InferenceSession, path: Path) -> tuple[Detector, Callable[..., Inputs]]:
    metadata = session.get_modelmeta().custom_metadata_map
    version = metadata.get("boxdet_format")
    feed, shape = _feeder(session.get_inputs(), version), session.get_inputs()[0].shape
    fixed = version is None and all(isinstance(side, int) for side in shape[2:])
    sides = shape[2:] if fixed else [int(side) for side in re.findall(r"\d+", metadata.get("imgsz", ""))] or [640]
    if not 0 < min(sides) <= max(sides) <= _MAX_INPUT_PX:
        raise BoxdetError(f"expected input sides of 1 to {_MAX_INPUT_PX} px, got {sides}")
    limit_hw, outlines = (sides[0], sides[-1]), version == OUTLINE_FORMAT

    def network(*images: Array) -> list[Array]:
        return list(session.run(None, dict(feed(*images))))

    trial = network(letterbox(np.full(_USUAL_FRAMES[0], PAD_VALUE, np.uint8), limit_hw, fixed)[0])
    head = identify(trial[:1] if outlines else trial, metadata)
    decode(trial, head, 1.0)  # compiles the suppression
    return Detector(network, head, limit_hw, fixed, str(path), CPU, metadata, outlines), feed


def load_detector(
    model: str = DEFAULT_MODEL, device: str = "auto", threads: int = 0, int8: bool = True, any_size: bool = False
) -> Detector:
    """Open one of our exports or an Ultralytics one, and run it once.

    On the CPU, the model's INT8 twin is preferred. With `any_size`, a GPU pads images to one of a few squares.
    """
    original, has_gpu = find_model(model), bool(gpu_providers(device))
    session, path = _cpu_session(original, threads, int8)
    try:
        detector, feed = _on_cpu(session, path)
    except Exception as error:  # ours, or ONNX Runtime's, which share no narrower base class
        raise BoxdetError(f"{path}: {' '.join(str(error).split())}") from error
    if not has_gpu:
        return detector
    squared = any_size and not detector.fixed

    def gpu_feed(*images: Array) -> Inputs:
        return feed(pad_to_square(images[0], PAD_VALUE)) if squared else feed(*images)

    examples = (
        [np.zeros((side, side, 3), np.uint8) for side in SQUARE_SIDES_PX]
        if squared
        else [letterbox(np.zeros(shape, np.uint8), detector.limit_hw, detector.fixed)[0] for shape in _USUAL_FRAMES]
    )
    if (run := open_on_gpu(original, device, [gpu_feed(image) for image in examples])) is None:
        return detector
    return replace(detector, network=lambda *images: run(gpu_feed(*images)), model=str(original), provider=run.provider)
