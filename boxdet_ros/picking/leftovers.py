"""Material on the top layer that no box explains, so that "nothing detected" never reads as "pallet empty"."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.picking.planner import volumes, within
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground

_MIN_HEIGHT = 0.03  # above the floor
_LAYER = 0.05  # below the highest box's top
_DECK_HEIGHTS = (0.10, 0.17)
_MAX_BOARD = 0.2
_MIN_DECK_M2 = 0.3


def _bare_deck(heights: Array, solid: Array, cell: float) -> Array:
    """The cells of an empty pallet: a large area at deck height, nearly all of it in strips no wider than a board."""
    deck = (solid & (heights > _DECK_HEIGHTS[0]) & (heights < _DECK_HEIGHTS[1])).astype(np.uint8)
    side = min(int(_MAX_BOARD / cell) + 2, len(deck) // 2 + 1)
    wide = cv2.morphologyEx(deck, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    _, _, pieces, _ = cv2.connectedComponentsWithStats(deck)
    boards = pieces[1:, 2:4].max(axis=1, initial=0) * cell > 3 * _MAX_BOARD
    is_deck = pieces[1:, 4][boards].sum() * cell**2 > _MIN_DECK_M2 and wide.sum() < 0.5 * deck.sum()
    return np.asarray(deck > 0 if is_deck else np.zeros_like(solid))


def unexplained_area(frame: Frame, cloud: Cloud, boxes: list[Box], ground: Ground, settings: Settings) -> float:
    """Square metres.

    With boxes in view: upward surfaces from the top layer up. With none: all that stands on the floor.
    """
    z, workspace = cloud.points[..., 2], volumes(settings.workspace, frame)
    counted = (cloud.owners < 0) & cloud.normals.any(axis=2)
    if len(workspace):
        counted &= within(workspace[0], cloud.points)
        boxes = [box for box in boxes if within(workspace[0], box.position)]
    if ground.up is not None and counted.any():
        heights = cloud.points @ ground.up
        if boxes:
            top, box = max(((float(ground.up @ box.face_centre(5)), box) for box in boxes), key=lambda pair: pair[0])
            counted &= (heights > top - min(_LAYER, box.size[2] / 2)) & (cloud.normals @ ground.up > 0.7)
        elif ground.level is not None and not len(workspace):
            cell = float(np.median(z[counted])) * cloud.stride / frame.camera.fx
            counted &= (heights > ground.level + _MIN_HEIGHT) & ~_bare_deck(heights - ground.level, z > 0, cell)
            counted &= (heights > ground.level + _DECK_HEIGHTS[1]) | (cloud.normals @ ground.up > 0.7)
    points, normals = cloud.points[counted], cloud.normals[counted]
    slant = np.maximum(np.abs((points * normals).sum(axis=1)) / points[:, 2], 0.3)
    return float((points[:, 2] ** 2 / slant).sum() * cloud.stride**2 / (frame.camera.fx * frame.camera.fy))
