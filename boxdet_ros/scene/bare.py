"""Which part of a frame is only bare floor and wall, and so need not be searched."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.planes import Plane, large_planes, typical_tolerance
from boxdet_ros.scene.sheets import WIDEST_LOAD

_PLANES, _MIN_SHARE = 2, 0.15
_THINNEST = 0.012
_LEVEL = 0.8  # cosine, to a rough up
_LOAD_HEIGHT, _LOAD_M2, _MAX_BELOW_M2 = 0.2, 0.25, 0.005  # a deck and a carton; over a quarter of a pallet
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


def _is_floor(heights: Array, slack: Array, plane: Plane, up: Array | None, areas: Array) -> bool:
    """Whether it is level, nothing is seen below it, and a load stands on it. `areas` are those of the cells."""
    if up is None or plane.normal @ up < _LEVEL * np.linalg.norm(up):
        return False
    below, load = areas[heights < -2 * slack].sum(), areas[heights > _LOAD_HEIGHT].sum()
    return bool(below < _MAX_BELOW_M2 and load > _LOAD_M2)


def things_px(frame: Frame, up: Array | None = None) -> tuple[int, int, int, int] | None:
    """The bounds of all that stands out of planes wider than any load, which are blank or, given a rough `up`, the
    floor under a load. None if either is missing.
    """
    points, _, _, stride = coarse_cloud(frame, [])
    z = points[..., 2]
    planes = large_planes(points[1::3, 1::3], z[1::3, 1::3] > 0, _PLANES, _MIN_SHARE)
    things, slack, floors = z > 0, np.maximum(typical_tolerance(z), _THINNEST), []
    for plane in (plane for plane in planes if np.ptp(plane.points.T.copy(), axis=1).max() > WIDEST_LOAD):
        heights = (points.reshape(-1, 3) @ plane.normal - plane.offset).reshape(z.shape)
        things &= np.abs(heights) > slack
        floors.append(_is_floor(heights, slack, plane, up, (z * stride / frame.camera.fx) ** 2))
    x, y, width, height = cv2.boundingRect(cv2.erode(things.view(np.uint8), _SPECK, borderValue=(0,)))
    x1, y1, outside = max(x - 2, 0), max(y - 2, 0), np.ones(z.shape, bool)
    outside[y1 : y + height, x1 : x + width] = False
    if floors and width and (all(floors) or is_blank(frame.color, outside)):
        return x1 * stride, y1 * stride, (x + width + 1) * stride, (y + height + 1) * stride
    return None
