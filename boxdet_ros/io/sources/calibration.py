"""CameraInfo messages and calibration files to a `Camera`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.io.files import read_mapping

_PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial", "brown conrady")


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


def _from_mapping(content: Mapping[str, Any]) -> Camera:
    if "camera_matrix" in content:
        k, d, p = (
            content.get(key, {}).get("data")
            for key in ("camera_matrix", "distortion_coefficients", "projection_matrix")
        )
    elif "K" in content or "k" in content:
        k, d, p = (content.get(key, content.get(key.upper())) for key in "kdp")
    else:
        k, d, p = [content["fx"], 0, content["cx"], 0, content["fy"], content["cy"]], None, None
    size = [
        float(content[f"image_{side}"] if f"image_{side}" in content else content[side]) for side in ("width", "height")
    ]
    k, d, p = ([float(value) for value in numbers] for numbers in (k, d or [], p or [0]))
    return _camera(int(size[0]), int(size[1]), k, d, p, str(content.get("distortion_model") or ""), False)


def read_calibration(path: Path) -> tuple[Camera, Array | None]:
    """A `camera.json`, a ROS calibration YAML or an echoed CameraInfo; and the rough up, if the file gives one."""
    content = read_mapping(path)
    try:
        up = None if content.get("up") is None else np.array(content["up"], np.float64)
        if up is not None and not (up.shape == (3,) and np.isfinite(up).all() and up.any()):
            raise ValueError(f"`up` must be a direction of three numbers, got {content['up']}")
        return _from_mapping(content), up
    except KeyError as error:
        raise BoxdetError(
            f"{path}: {error} is missing; expected width, height, fx, fy, cx and cy, or a ROS calibration"
        ) from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError, FrameError) as error:
        raise BoxdetError(f"{path}: not a usable calibration: {error}") from error
