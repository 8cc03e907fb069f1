"""One checked, rectified and registered RGB-D frame."""

from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import FrameError

OPTICAL_FRAME = "camera_color_optical_frame"


@dataclass(frozen=True)
class Header:
    """A frame's name, time, and the optical frame that it was taken in."""

    name: str = ""
    stamp_ns: int = 0
    frame_id: str = OPTICAL_FRAME


@dataclass(frozen=True)
class Frame:
    """`color` is (H, W, 3) uint8 RGB; `depth` is (H, W) float32 Z in metres, 0 where invalid. `io.frames.make_frame`
    builds one.

    `up` (3,) is a rough up in the camera frame. The two (4, 4) transforms are set when their frames are.
    """

    color: Array
    depth: Array
    camera: Camera
    header: Header = Header()
    up: Array | None = None
    target_from_camera: Array | None = None
    fixed_from_camera: Array | None = None

    def __post_init__(self) -> None:
        # Compiled code indexes these without bounds checks.
        size = (self.camera.height, self.camera.width)
        for name, image, shape, dtype in (
            ("color", self.color, (*size, 3), np.uint8),
            ("depth", self.depth, size, np.float32),
        ):
            if image.shape != shape or image.dtype != dtype:
                raise FrameError(
                    "bad_image", f"expected {name} as {np.dtype(dtype)} {shape}, got {image.dtype} {image.shape}"
                )
            # A strided or read-only array would have Numba compile everything again for it.
            object.__setattr__(self, name, np.require(image, requirements=["C", "W", "A"]))
