"""Slip sheets. From above, one has the shape of a carton's top, and only its size and blankness tell it from one."""

import math
from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box, Grasp, Rejection
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.surface import Surface
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.overhead import Overhead, finish

_PALLET = (0.7, 0.95)  # a top with sides as long as these covers a pallet, and is a carton only if it is a SKU
HALF_PALLET = (0.5, 0.7)
WIDEST_LOAD = 1.45  # a level plane that runs further is no layer of cartons, and no sheet
_THICKNESS = 0.002
_FILLED = 0.75
_SAME_HUE = 0.035  # of each channel's share of the brightness
_BESIDE = 0.04  # a carton that ends this near a sheet may run on under it
_SUCTION = ((-0.25, -0.25), (0.25, -0.25), (0.25, 0.25), (-0.25, 0.25))  # in sides, from the middle


def _is_too_large(box: Box, frame: Frame) -> bool:
    shorter, longer = sorted(box.size[:2].tolist())
    if shorter < HALF_PALLET[0] or longer < HALF_PALLET[1] or box.skus or "assumed" in box.size_source[:2]:
        return False
    if shorter >= _PALLET[0] and longer >= _PALLET[1]:
        return True
    return box.main_face == TOP and finish(frame, box.face_centre(TOP), box.rotation, box.size).blank


def without_sheets(boxes: list[Box], frame: Frame, cloud: Cloud) -> tuple[list[Box], list[Rejection], Cloud]:
    """The boxes that are cartons, the others as rejections, and the cloud without those. The boxes' z axes point up."""
    rows = [i for i, box in enumerate(boxes) if _is_too_large(box, frame)]
    if rows:
        cloud = cloud._replace(owners=np.where(np.isin(cloud.owners, rows), -1, cloud.owners))
    kept = [box for i, box in enumerate(boxes) if i not in rows]
    return kept, [Rejection(boxes[i].roi, Reason.SHEET) for i in rows], cloud


def find_sheet(frame: Frame, cloud: Cloud, over: Overhead, standing: Array, boxes: list[Box]) -> Surface | None:
    """A level, blank rectangle of one hue among the `standing` cells, of half a pallet or more, with nothing on it."""
    level, least = over.level & standing, _FILLED * math.prod(HALF_PALLET) / over.cell**2
    if np.count_nonzero(level) < least / 2:
        return None
    top = float(np.median(over.heights[level]))
    level = over.free & (np.abs(over.heights - top) < over.margin)
    colours = frame.color[:: cloud.stride, :: cloud.stride] + np.float32(10)
    hues = colours / colours.sum(axis=2, keepdims=True)
    if not level.any():
        return None
    level &= np.abs(hues - np.median(hues[level], axis=0)).max(axis=2) < _SAME_HUE
    solid = cv2.morphologyEx(level.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((3, 3))))
    if len(stats) < 2 or not (level := level & (parts == 1 + stats[1:, 4].argmax())).any():
        return None
    sheet = over.enclose("sheet", over.places[level], float(np.median(over.heights[level])), _THICKNESS)
    inside = sheet.covers(cloud.points, -2 * over.cell) & (cloud.points[..., 2] > 0)
    if not (
        HALF_PALLET[1] < sheet.size[0] < WIDEST_LOAD
        and sheet.size[1] > HALF_PALLET[0]
        and np.count_nonzero(level & inside) > _FILLED * np.count_nonzero(inside)
        and np.count_nonzero(inside & (over.heights > top + 2 * over.margin)) < 3
        and not any(sheet.covers(box.position, -_BESIDE) and _rise(sheet, box) > over.margin for box in boxes)
        and finish(frame, sheet.position, sheet.rotation, sheet.size).blank
    ):
        return None
    places = sheet.position + np.multiply(_SUCTION, sheet.size[:2]) @ sheet.rotation[:, :2].T
    return replace(sheet, grasps=tuple(Grasp(place, sheet.rotation * (1, -1, -1), 1.0) for place in places))


def _rise(sheet: Surface, box: Box) -> float:
    return float(sheet.local(box.face_centre(TOP))[2])


def clear_of(sheet: Surface | None, boxes: list[Box], margin: float) -> tuple[list[Box], list[Rejection]]:
    """The boxes that are not partly under the sheet, which depth would not show; and the others as rejections."""
    under = [
        box
        for box in boxes
        if sheet and _rise(sheet, box) < margin and sheet.covers(np.vstack([box.corners, box.position]), _BESIDE).any()
    ]
    return [box for box in boxes if box not in under], [Rejection(box.roi, Reason.UNDER_SHEET) for box in under]
