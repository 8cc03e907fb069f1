"""Slip sheets. From above, one has the shape of a carton's top, and only its size and blankness tell it from one."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box, Rejection
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason

_PALLET = (0.7, 0.95)  # a top with sides as long as these covers a pallet, and is a carton only if it is a SKU
HALF_PALLET = (0.5, 0.7)
_MARK = 0.2  # change of brightness, as a share of it, at tape, print or the gap between two cartons
_MAX_MARKED = 0.02
_LOOKS = 24


def is_blank(brightness: Array, inside: Array) -> bool:
    """Whether the `inside` cells of a grid of brightness show no tape, print or gaps."""
    marked, pairs = 0, 0
    for values, cells in ((brightness, inside), (brightness.T, inside.T)):
        both = cells[1:] & cells[:-1]
        marked += int((both & (np.abs(values[1:] - values[:-1]) > _MARK * values[1:])).sum())
        pairs += int(both.sum())
    return marked < _MAX_MARKED * pairs


def _is_sheet(box: Box, frame: Frame) -> bool:
    shorter, longer = sorted(box.size[:2].tolist())
    if shorter < HALF_PALLET[0] or longer < HALF_PALLET[1] or box.skus or "assumed" in box.size_source[:2]:
        return False
    if shorter >= _PALLET[0] and longer >= _PALLET[1]:
        return True
    steps = np.linspace(-0.45, 0.45, _LOOKS)
    sides = box.rotation[:, :2] * box.size[:2]
    points = box.face_centre(TOP) + np.dstack(np.meshgrid(steps, steps)) @ sides.T
    u, v = frame.camera.project(points).clip(0, (frame.camera.width - 1, frame.camera.height - 1)).astype(int).T
    return box.main_face == TOP and is_blank(frame.color[v, u].sum(axis=2, dtype=float), np.ones(u.shape, bool))


def without_sheets(boxes: list[Box], frame: Frame) -> tuple[list[Box], list[Rejection]]:
    """The boxes that are cartons, and the others as rejections. The boxes' z axes point up."""
    sheets = [box for box in boxes if _is_sheet(box, frame)]
    return [box for box in boxes if box not in sheets], [Rejection(box.roi, Reason.SHEET) for box in sheets]
