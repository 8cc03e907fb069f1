"""CameraInfo messages and calibration files to a `Camera`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, Field, field_validator

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.validation import Number, Whole, validated
from boxdet_ros.io.files import read_mapping

_PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial", "brown conrady")
_PLAIN_KEYS = "width, height, fx, fy, cx and cy, and optionally up and depth_scale (metres a count)"
_MAX_DEPTH_SCALE = 0.01  # other tools use the same key for counts a metre, or for millimetres a count


def _camera(
    width: int, height: int, k: Sequence[float], d: Sequence[float], p: Sequence[float], model: str, rectified: bool
) -> Camera:
    """K and D describe a raw image and P a rectified one; some drivers fill only P."""
    if p[0] > 1 and k[0] != 0 and (rectified or k[0] == 1):
        return Camera(width, height, float(p[0]), float(p[5]), float(p[2]), float(p[6]))
    if k[0] == 1:
        raise FrameError("uncalibrated", "the camera is uncalibrated: K is the identity and P is not set")
    fisheye = model.lower() in ("equidistant", "fisheye")
    distortion = tuple(map(float, d)) if (any(d) or fisheye) and not rectified else ()
    if distortion and not (
        len(d) == 4 if fisheye else model.lower() in _PINHOLE_MODELS and len(d) in (4, 5, 8, 12, 14)
    ):
        raise FrameError("bad_calibration", f"distortion model {model!r} with {len(d)} coefficients is not supported")
    return Camera(
        width, height, float(k[0]), float(k[4]), float(k[2]), float(k[5]), distortion, fisheye and bool(distortion)
    )


def camera_from_info(info: Any, topic: str) -> Camera:
    """From a ROS 1 or ROS 2 CameraInfo.

    The images' `topic` says by its name, as is the custom, whether they are rectified.
    """
    k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)
    full = _camera(
        info.width, info.height, k, d, p, info.distortion_model, "rect" in topic.replace("/", "_").split("_")
    )
    across, down, roi = max(info.binning_x, 1), max(info.binning_y, 1), info.roi
    return Camera(
        (roi.width or full.width) // across,
        (roi.height or full.height) // down,
        full.fx / across,
        full.fy / down,
        (full.cx - roi.x_offset + 0.5) / across - 0.5,
        (full.cy - roi.y_offset + 0.5) / down - 0.5,
        full.distortion,
        full.fisheye,
    )


def _spelt(*names: str, matrix: str = "") -> Any:
    return Field(validation_alias=AliasChoices(*names, *([AliasPath(matrix, "data")] if matrix else [])))


class _CameraFile(BaseModel):
    """What all forms share. Each tool adds keys of its own, so unknown ones are left alone."""

    width: Annotated[Whole, _spelt("width", "image_width")]
    height: Annotated[Whole, _spelt("height", "image_height")]
    d: Annotated[list[Number] | None, _spelt("d", "D", matrix="distortion_coefficients")] = None
    distortion_model: str | None = None
    up: tuple[Number, Number, Number] | None = None
    depth_scale: Annotated[Number, Field(ge=0, le=_MAX_DEPTH_SCALE)] = 0.0

    @field_validator("up")
    @classmethod
    def _direction(cls, up: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if up is not None and not any(up):
            raise ValueError("zeros are no direction")
        return up


class _PlainFile(_CameraFile):
    fx: Number
    fy: Number
    cx: Number
    cy: Number

    @property
    def matrices(self) -> tuple[Sequence[float], Sequence[float]]:
        return [self.fx, 0, self.cx, 0, self.fy, self.cy], [0]


class _RosFile(_CameraFile):
    k: Annotated[list[Number], Field(min_length=9, max_length=9), _spelt("k", "K", matrix="camera_matrix")]
    p: Annotated[list[Number] | None, Field(min_length=12), _spelt("p", "P", matrix="projection_matrix")] = None

    @property
    def matrices(self) -> tuple[Sequence[float], Sequence[float]]:
        return self.k, self.p or [0]


class Calibration(NamedTuple):
    """A camera file: the camera, the rough up (3,) if it gives one, and its metres a count of depth, or 0."""

    camera: Camera
    up: Array | None
    depth_scale: float


def read_calibration(path: Path) -> Calibration:
    """A `camera.json`, a ROS calibration YAML or an echoed CameraInfo."""
    content = read_mapping(path, echoed=True)
    file: _PlainFile | _RosFile = (
        validated(_RosFile, content, path, "a ROS calibration or CameraInfo")
        if content.keys() & {"k", "K", "camera_matrix"}
        else validated(_PlainFile, content, path, _PLAIN_KEYS)
    )
    k, p = file.matrices
    try:
        camera = _camera(file.width, file.height, k, file.d or [], p, file.distortion_model or "", False)
    except FrameError as error:
        raise BoxdetError(f"{path}: not a usable calibration: {error}") from error
    return Calibration(camera, None if file.up is None else np.array(file.up), file.depth_scale)
