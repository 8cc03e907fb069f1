"""Which part of a frame is only bare floor and wall, and so need not be searched."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.planes import large_planes, typical_tolerance
from boxdet_ros.scene.sheets import WIDEST_LOAD

_PLANES, _MIN_SHARE = 2, 0.15
_THINNEST = 0.012
_SPECK = np.ones((2, 2), np.uint8)  # cells
_WIDTH_PX, _LINE = 384, np.ones((3, 3), np.uint8)  # of the image in which lines are looked for
_DARK, _NOISE, _MAX_MARKED = 0.08, 3, 0.004  # of a line: share of the brightness, and levels; share of the area


def is_blank(color: Array, cells: Array) -> bool:
    """Whether these cells of a coarse grid show no thin dark lines.

    A wall or a layer of cartons is a wide plane too, but has gaps and print.
    """
    size = _WIDTH_PX, _WIDTH_PX * len(color) // color.shape[1] + 1
    light = cv2.cvtColor(cv2.resize(color, size), cv2.COLOR_RGB2GRAY)
    dark = cv2.convertScaleAbs(light, alpha=1 + _DARK, beta=_NOISE) < cv2.morphologyEx(light, cv2.MORPH_CLOSE, _LINE)
    inside = cv2.resize(cv2.erode(cells.view(np.uint8), _LINE), size, interpolation=cv2.INTER_NEAREST)
    return cv2.mean(dark.view(np.uint8), inside)[0] < _MAX_MARKED


def things_px(frame: Frame) -> tuple[int, int, int, int] | None:
    """The bounds of all that stands out of blank planes wider than any load; None if either is missing."""
    points, _, _, stride = coarse_cloud(frame, [])
    z = points[..., 2]
    planes = large_planes(points[1::3, 1::3], z[1::3, 1::3] > 0, _PLANES, _MIN_SHARE)
    things, slack = z > 0, np.maximum(typical_tolerance(z), _THINNEST)
    for plane in (wide := [plane for plane in planes if np.ptp(plane.points, axis=0).max() > WIDEST_LOAD]):
        things &= np.abs(points.reshape(-1, 3) @ plane.normal - plane.offset).reshape(z.shape) > slack
    x, y, width, height = cv2.boundingRect(cv2.erode(things.view(np.uint8), _SPECK, borderValue=(0,)))
    x1, y1, outside = max(x - 2, 0), max(y - 2, 0), np.ones(z.shape, bool)
    outside[y1 : y + height, x1 : x + width] = False
    if wide and width and is_blank(frame.color, outside):
        return x1 * stride, y1 * stride, (x + width + 1) * stride, (y + height + 1) * stride
    return None
