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


def _is_marked(color: Array, bounds: tuple[int, int, int, int]) -> bool:
    """Whether thin dark lines lie outside the bounds. A wall of cartons is a plane too, but has gaps and print."""
    scale = _WIDTH_PX / color.shape[1]
    light = cv2.cvtColor(cv2.resize(color, (_WIDTH_PX, round(scale * len(color)) + 1)), cv2.COLOR_RGB2GRAY)
    around = cv2.morphologyEx(light, cv2.MORPH_CLOSE, _LINE)
    dark = cv2.convertScaleAbs(light, alpha=1 + _DARK, beta=_NOISE) < around
    x1, y1, x2, y2 = (max(round(scale * value), 0) for value in bounds)
    inside = dark[y1:y2, x1:x2]
    return np.count_nonzero(dark) - np.count_nonzero(inside) > _MAX_MARKED * (dark.size - inside.size)


def things_px(frame: Frame) -> tuple[int, int, int, int] | None:
    """The bounds of all that stands out of blank planes wider than any load; None if either is missing."""
    points, _, _, stride = coarse_cloud(frame, [])
    z = points[..., 2]
    planes = large_planes(points[1::3, 1::3], z[1::3, 1::3] > 0, _PLANES, _MIN_SHARE)
    things, slack = z > 0, np.maximum(typical_tolerance(z), _THINNEST)
    for plane in (wide := [plane for plane in planes if np.ptp(plane.points, axis=0).max() > WIDEST_LOAD]):
        things &= np.abs(points.reshape(-1, 3) @ plane.normal - plane.offset).reshape(z.shape) > slack
    x, y, width, height = cv2.boundingRect(cv2.erode(things.view(np.uint8), _SPECK, borderValue=(0,)))
    bounds = (x - 2) * stride, (y - 2) * stride, (x + width + 1) * stride, (y + height + 1) * stride
    return bounds if wide and width and not _is_marked(frame.color, bounds) else None
