"""The pinhole camera. Optical frame: x right, y down, z forward. Pixel (0, 0) is the first pixel's centre."""

import math
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError

MAX_SIDE_PX = 8192
Pinhole = tuple[float, float, float, float]  # fx, fy, cx, cy


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. `distortion` is empty for a rectified image."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        if not (all(map(math.isfinite, numbers)) and self.fx > 0 and self.fy > 0):
            raise FrameError("uncalibrated", f"the camera is uncalibrated: fx={self.fx:g}, fy={self.fy:g}")
        if not (0 < self.width <= MAX_SIDE_PX and 0 < self.height <= MAX_SIDE_PX):
            raise FrameError(
                "bad_calibration", f"expected image sides of 1 to {MAX_SIDE_PX} px, got {self.width}x{self.height}"
            )

    @property
    def intrinsics(self) -> Pinhole:
        """The form that compiled code takes."""
        return float(self.fx), float(self.fy), float(self.cx), float(self.cy)

    @property
    def matrix(self) -> Array:
        """(3, 3) K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=np.float64)

    def project(self, points: Array) -> Array:
        """(..., 3) metres in the camera frame to (..., 2) pixels, with no distortion."""
        return np.asarray(points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy))

    def back_project(self, pixels: Array, z: Array | float) -> Array:
        """(..., 2) pixels at these Z to (..., 3) points in the camera frame."""
        sight = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.asarray(np.concatenate([sight, np.ones_like(sight[..., :1])], axis=-1) * np.asarray(z)[..., None])

    def points(self, depth: Array, stride: int = 1) -> Array:
        """(H, W) Z in metres to (H / stride, W / stride, 3) points in the camera frame."""
        z = depth[::stride, ::stride]
        x = (np.arange(0, self.width, stride, dtype=np.float32) - self.cx) / self.fx
        y = (np.arange(0, self.height, stride, dtype=np.float32) - self.cy) / self.fy
        return np.dstack([z * x, z * y[:, None], z])
