"""Which part of a frame the network looks at, and how closely."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.solids import window

_OVERHANG = 0.3  # how far a carton whose centre is in the workspace may reach out of it
_STEPS = 8  # a view's sides lie on this grid, so that a moving camera gives few input sizes


class View(NamedTuple):
    """`xyxy` in pixels, and the network's input size as a multiple of its usual one."""

    xyxy: tuple[int, int, int, int]
    zoom: float

    @classmethod
    def whole(cls, image: Array) -> "View":
        """All of it, at the usual size."""
        return cls((0, 0, image.shape[1], image.shape[0]), 1.0)


def choose_view(frame: Frame, workspace: Array) -> View:
    """`workspace` is (0 or 1, 5, 3), in the camera frame."""
    camera, (x1, y1, x2, y2) = frame.camera, View.whole(frame.color).xyxy
    for solid in workspace:
        step = np.array([camera.width, camera.height] * 2) / _STEPS
        cells = window(solid, camera.intrinsics, _OVERHANG, camera.height, camera.width) / step
        if (cells[2:] > cells[:2]).all():
            x1, y1, x2, y2 = (np.r_[np.floor(cells[:2]), np.ceil(cells[2:])] * step).round().astype(int).tolist()
    return View((x1, y1, x2, y2), 1.0)
