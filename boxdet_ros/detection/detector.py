"""The 2D detector."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnxruntime

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections, Maps
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.detection.gpu import SQUARE_SIDES_PX, gpu_providers, open_on_gpu, pad_to_square
from boxdet_ros.detection.heads import Head, decode, identify
from boxdet_ros.detection.letterbox import MAX_EXCESS, PAD_VALUE, STRIDE, letterbox
from boxdet_ros.detection.regions import as_regions
from boxdet_ros.detection.relief import CELL_PX, encode_relief, no_relief
from boxdet_ros.detection.session import CPU, find_model, int8_twin, open_session
from boxdet_ros.detection.view import View

FORMAT_VERSION = 2  # 1 has no depth input and no outlines
_HINT_SCORE = 0.05  # a box this unsure still says something about a region
_MAX_INPUT_PX = 4096
_FLOAT_INPUTS = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


@dataclass(frozen=True)
class Detector:
    """Letterbox, network, decode. `network` takes one (H, W, 3) RGB image and, if it draws `outlines`, its relief, and
    returns all its outputs. `provider` is the one really in use.
    """

    network: Callable[..., Sequence[Array]]
    head: Head
    limit_hw: tuple[int, int]
    fixed: bool = False
    model: str = ""
    provider: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    outlines: bool = False

    def __call__(self, color: Array, min_score: float, exceed: bool = True) -> Detections:
        """Boxes in a photo, (H, W, 3) uint8 RGB. See `letterbox` for `exceed`."""
        padded, scale, offset = letterbox(color, self.limit_hw, self.fixed, exceed)
        outputs = self.network(padded, no_relief(padded.shape)) if self.outlines else self.network(padded)
        return _in_image(decode(outputs[0], self.head, min_score), scale, offset, color.shape)

    def inputs(self, frame: Frame, view: View | None = None) -> tuple[list[Array], Array, Array]:
        """What the network is given of a frame; and the scale and offset with `input_xy = xy * scale + offset`."""
        (x1, y1, x2, y2), zoom = view or View((0, 0, *frame.depth.shape[::-1]), 1.0)
        limit_hw = self.limit_hw if self.fixed else (round(self.limit_hw[0] * zoom), round(self.limit_hw[1] * zoom))
        padded, scale, offset = letterbox(frame.color[y1:y2, x1:x2], limit_hw, self.fixed)
        offset = offset - scale * (x1, y1)
        if not self.outlines:
            return [padded], scale, offset
        depth_from_input = np.c_[np.diag(1 / scale), (0.5 - offset) / scale - 0.5]
        return [padded, encode_relief(frame.depth, frame.camera.fx, depth_from_input, padded.shape)], scale, offset

    def look(self, frame: Frame, min_score: float, view: View | None = None) -> Detections:
        """Cartons in an RGB-D frame, with regions if the model gives outlines or masks."""
        inputs, scale, offset = self.inputs(frame, view)
        outputs, (x, y), (across, down) = self.network(*inputs), (-offset / scale).tolist(), (1 / scale).tolist()
        found = decode(outputs[0], self.head, min(min_score, _HINT_SCORE) if self.outlines else min_score)
        found = _in_image(found, scale, offset, frame.color.shape)
        if self.outlines:
            maps = Maps(*(1 / (1 + np.exp(-outputs[1][0].clip(-20, 20)))))
            found = as_regions(maps, found, (x, y), (CELL_PX * across, CELL_PX * down))
            found = replace(found, xyxy=found.xyxy.clip(0, frame.depth.shape[::-1] * 2))
        return found[found.scores >= min_score]


def _in_image(found: Detections, scale: Array, offset: Array, shape: tuple[int, ...]) -> Detections:
    """From the network's pixels to the image's."""
    xyxy = ((found.xyxy.reshape(-1, 2, 2) - offset) / scale).clip(0, shape[1::-1]).reshape(-1, 4)
    rotated = None if found.rotated is None else (found.rotated - (*offset, 0, 0, 0)) / (*scale, *scale, 1)
    regions = found.regions
    if regions is not None:
        (x, y), (across, down) = ((regions.origin_px - offset) / scale).tolist(), (regions.cell_px / scale).tolist()
        regions = regions._replace(origin_px=(x, y), cell_px=(across, down))
    return replace(found, xyxy=xyxy, rotated=rotated, regions=regions)[(xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)]


def _cpu_session(path: Path, threads: int, int8: bool) -> tuple[onnxruntime.InferenceSession, Path]:
    if int8 and int8_twin(path).exists():
        twin = open_session(int8_twin(path), threads)
        # A twin left behind by an earlier model of the same name must not stand in for this one.
        source = twin.get_modelmeta().custom_metadata_map.get("source_sha256")
        if source == hashlib.sha256(path.read_bytes()).hexdigest():
            return twin, int8_twin(path)
    return open_session(path, threads), path


def load_detector(
    model: str = "yolo-refb", device: str = "auto", threads: int = 0, int8: bool = True, any_size: bool = False
) -> Detector:
    """Open one of our exports or an Ultralytics one, and run it once.

    On the CPU, the model's INT8 twin is preferred. On a GPU, the input has one size, or a few with `any_size`.
    """
    original, has_gpu = find_model(model), bool(gpu_providers(device))
    session, path = _cpu_session(original, threads, int8)
    metadata, (entry, *others) = session.get_modelmeta().custom_metadata_map, session.get_inputs() or [None]
    ours = "boxdet_format" in metadata
    if ours and metadata["boxdet_format"] != str(FORMAT_VERSION):
        raise BoxdetError(f"{path}: model format {metadata['boxdet_format']} needs a newer boxdet_ros")
    if entry is None:
        raise BoxdetError(f"{path}: it has no input")
    if not ours and (others or entry.type not in _FLOAT_INPUTS or len(entry.shape) != 4 or entry.shape[1] != 3):
        raise BoxdetError(f"{path}: expected one float input of shape (1, 3, H, W), got {entry.type} {entry.shape}")

    def tensor(image: Array) -> Array:
        if not ours:
            image = np.multiply(image.transpose(2, 0, 1), 1 / 255, dtype=_FLOAT_INPUTS[entry.type], order="C")
        return image[None]

    fixed = not ours and all(isinstance(side, int) for side in entry.shape[2:])
    sides = entry.shape[2:] if fixed else [int(side) for side in re.findall(r"\d+", metadata.get("imgsz", ""))] or [640]
    if not 0 < min(sides) <= max(sides) <= _MAX_INPUT_PX:
        raise BoxdetError(f"{path}: expected input sides of 1 to {_MAX_INPUT_PX} px, got {sides}")
    limit_hw = (sides[0], sides[-1])
    steady = fixed or not any_size
    padded_hw = limit_hw if fixed or not has_gpu else (math.ceil(max(sides) * MAX_EXCESS / STRIDE) * STRIDE,) * 2
    blank = tensor(np.full((*padded_hw, 3), PAD_VALUE, np.uint8))
    try:
        trial = session.run(None, {entry.name: blank})
        head = identify(trial, metadata)
    except Exception as error:  # ours, or ONNX Runtime's, which share no narrower base class
        raise BoxdetError(f"{path}: {' '.join(str(error).split())}") from error
    decode(trial[0], head, 1.0)  # compiles the suppression

    def inputs(image: Array) -> dict[str, Array]:
        return {entry.name: tensor(image if steady else pad_to_square(image, PAD_VALUE))}

    sizes = [padded_hw] if steady else [(side, side) for side in SQUARE_SIDES_PX]
    if has_gpu and (run := open_on_gpu(original, device, [inputs(np.zeros((*hw, 3), np.uint8)) for hw in sizes])):
        limit_hw = padded_hw if steady else limit_hw
        return Detector(
            lambda image: run(inputs(image))[0], head, limit_hw, steady, str(original), run.provider, metadata
        )
    first = [session.get_outputs()[0].name]
    return Detector(
        lambda image: session.run(first, {entry.name: tensor(image)})[0],
        head,
        limit_hw,
        fixed,
        str(path),
        CPU,
        metadata,
    )
