"""Which part of a frame is only bare floor and wall, and so need not be searched."""

import cv2
import numpy as np

from boxdet_ros.core.frame import Frame
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.planes import large_planes, typical_tolerance
from boxdet_ros.scene.sheets import WIDEST_LOAD

_PLANES, _MIN_SHARE = 2, 0.15
_THINNEST = 0.012
_SPECK = np.ones((2, 2), np.uint8)  # cells


def things_px(frame: Frame) -> tuple[int, int, int, int] | None:
    """The bounds of all that stands out of planes wider than any load; None with no such plane, or nothing on it."""
    points, _, _, stride = coarse_cloud(frame, [])
    z = points[..., 2]
    planes = large_planes(points[1::3, 1::3], z[1::3, 1::3] > 0, _PLANES, _MIN_SHARE)
    things, slack = z > 0, np.maximum(typical_tolerance(z), _THINNEST)
    for plane in (wide := [plane for plane in planes if np.ptp(plane.points, axis=0).max() > WIDEST_LOAD]):
        things &= np.abs(points.reshape(-1, 3) @ plane.normal - plane.offset).reshape(z.shape) > slack
    x, y, width, height = cv2.boundingRect(cv2.erode(things.view(np.uint8), _SPECK, borderValue=(0,)))
    return ((x - 1) * stride, (y - 1) * stride, (x + width) * stride, (y + height) * stride) if wide and width else None
