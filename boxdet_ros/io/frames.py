"""The one step from decoded images and calibration to a checked, rectified and registered `Frame`."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.io.registration import rectified, register, undistort

ALIGN_HINT = "turn on the driver's alignment (RealSense: align_depth.enable, Orbbec: depth_registration)"
_MILLIMETRE = 0.001
_MAX_RANGE = 65.0
_MIN_VALID = 0.01
_BLACK = 8


def _metres(depth: Array, scale: float) -> Array:
    """uint16 counts of `scale` or float metres to float32 metres, with 0 for every invalid reading."""
    if depth.ndim != 2 or not (depth.dtype == np.uint16 or depth.dtype.kind == "f"):
        raise FrameError(
            "bad_image", f"expected depth as one channel of uint16 mm or float metres, got {depth.dtype} {depth.shape}"
        )
    if depth.dtype == np.uint16:
        depth = np.multiply(depth, np.float32(scale), dtype=np.float32)
        if scale <= _MILLIMETRE:
            return depth
    return np.where((depth > 0) & (depth < _MAX_RANGE), depth, 0).astype(np.float32, copy=False)


def _check_size(image: Array, camera: Camera, what: str) -> None:
    if image.shape[:2] != (camera.height, camera.width):
        sizes = f"{camera.width}x{camera.height}, but the image is {image.shape[1]}x{image.shape[0]}"
        raise FrameError("bad_calibration", f"the {what} calibration is for {sizes}")


def make_frame(
    color: Array,
    depth: Array,
    camera: Camera,
    header: Header = Header(),  # noqa: B008 (frozen)
    depth_camera: Camera | None = None,
    color_from_depth: Array | None = None,
    depth_scale: float = 0.0,
) -> Frame:
    """`color` is (H, W, 3) uint8 RGB, and `depth` float metres, or uint16 counts of `depth_scale` (0: millimetres).

    Depth is taken to be registered to colour, at any scale, unless it has a camera of its own.
    """
    _check_size(color, camera, "colour")
    depth, plain = _metres(depth, depth_scale or _MILLIMETRE), rectified(camera)
    if np.count_nonzero(depth[::7, ::7]) < _MIN_VALID * depth[::7, ::7].size:
        raise FrameError(
            "no_depth", f"under {_MIN_VALID:.0%} of the depth image is valid (above 0 and below {_MAX_RANGE:g} m)"
        )
    if color[::7, ::7].max() < _BLACK:
        raise FrameError("black_image", "the colour image is black")
    if depth_camera is not None:
        _check_size(depth, depth_camera, "depth")
    if depth_camera is not None and (rectified(depth_camera) != plain or color_from_depth is not None):
        shift = np.eye(4) if color_from_depth is None else np.ascontiguousarray(color_from_depth)
        depth = register(
            undistort(depth, depth_camera),
            depth_camera.intrinsics,
            shift,
            plain.intrinsics,
            camera.height,
            camera.width,
        )
    else:
        if depth.shape != color.shape[:2]:
            if abs(depth.shape[1] * camera.height / (depth.shape[0] * camera.width) - 1) > 0.005:
                sizes = f"{depth.shape[1]}x{depth.shape[0]} and colour is {camera.width}x{camera.height}"
                raise FrameError(
                    "unregistered_depth", f"depth is {sizes}, and depth has no calibration of its own; {ALIGN_HINT}"
                )
            depth = cv2.resize(depth, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        depth = undistort(depth, depth_camera or camera)
    return Frame(undistort(color, camera), depth, plain, header)
