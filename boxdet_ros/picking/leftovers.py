"""What no box explains, so that "nothing detected" never reads as "pallet empty". Empty needs evidence."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box, Rejection
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import Vector, dot, ray, row, scaled
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.result import Scene
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import outside_by
from boxdet_ros.picking.planner import volumes, within
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import DECK_HEIGHTS, Ground
from boxdet_ros.scene.planes import typical_tolerance
from boxdet_ros.scene.sheets import HALF_PALLET, is_blank
from boxdet_ros.scene.space import BLIND, VOID, Space, View, as_vector, judge_hole

_MIN_HEIGHT = 0.02  # above the floor or the deck
_LAYER = 0.05  # below the highest box's top
_UPWARD = 0.7
_MAX_BOARD = 0.2
_MIN_DECK_M2, _MOST_WIDE, _DARK = 0.3, 0.7, 0.7
_EMPTY_M2 = 0.004  # less than the top of a small carton
_NEARBY = 2.0  # of the median depth; further off, a hole is the end of the sensor's range
_BORDER = 0.08  # of the image; registration leaves this much of it without depth
_WIDEST_LOAD = 1.45  # a level plane that runs further is no layer of cartons, and no sheet
_FLOOR_IN_TF = 0.05
_MAX_UNSEEN = 0.02  # of a workspace
_RECTANGULAR = 0.85


class _Cells(NamedTuple):
    """For each cell of the cloud: square metres of `surface` that no box owns, or of a `hole` that may be a thing."""

    surface: Array
    hole: Array
    heights: Array
    upward: Array


@compiled
def _cells(view: View, cloud: Cloud, up: Vector, level: float, farthest: float, void: bool, workspace: Array) -> _Cells:
    """Holes are placed on the plane `up . p = level`, out to Z = `farthest`; endless ones count only with `void`.

    `workspace` is (0 or 1, 5, 3).
    """
    rows, columns = cloud.owners.shape
    surface, hole, heights = np.zeros((rows, columns)), np.zeros((rows, columns)), np.zeros((rows, columns))
    upward, cell = np.zeros((rows, columns), np.bool_), cloud.stride**2 / (view.k[0] * view.k[1])
    for j in range(rows):
        for i in range(columns):
            point, normal = row(cloud.points[j], i), row(cloud.normals[j], i)
            heights[j, i], upward[j, i] = dot(up, point), dot(up, normal) > _UPWARD
            if point[2] > 0:
                inside = not len(workspace) or outside_by(workspace, 0, point) < 0
                if inside and cloud.owners[j, i] < 0 and dot(normal, normal) > 0:
                    surface[j, i] = cell * point[2] ** 2 / max(abs(dot(point, normal)) / point[2], 0.3)
            elif i % 2 == 0 and j % 2 == 0 and max(abs(i / columns - 0.5), abs(j / rows - 0.5)) < 0.5 - _BORDER:
                sight = ray(view.k, float(i * cloud.stride), float(j * cloud.stride))
                z = level / dot(up, sight)
                inside = not len(workspace) or outside_by(workspace, 0, scaled(sight, z)) < _LAYER
                if inside and 0 < z < farthest:
                    state = judge_hole(view, i * cloud.stride, j * cloud.stride, z, math.inf)
                    hole[j, i] = 4 * cell * z * z * (state == BLIND or (void and state == VOID))
    return _Cells(surface, hole, heights, upward)


def _bare_deck(heights: Array, cells: _Cells, light: Array, cell: float, margin: float) -> Array:
    """The cells of an empty pallet: a large area at deck height in strips no wider than a board, and all below it."""
    deck = (cells.surface > 0) & cells.upward & (heights > DECK_HEIGHTS[0]) & (heights < DECK_HEIGHTS[1])
    if cells.surface[deck].sum() < _MIN_DECK_M2 / 2:  # cells at the edges of boards have no normal
        return np.zeros_like(deck)
    top = float(np.median(heights[deck]))
    boards = (np.abs(heights - top) < margin).astype(np.uint8)
    side = min(int(_MAX_BOARD / cell) + 2, len(boards) // 2 + 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    _, labels, pieces, _ = cv2.connectedComponentsWithStats(boards)
    long = np.flatnonzero(pieces[1:, 2:4].max(axis=1, initial=0) * cell > 3 * _MAX_BOARD) + 1
    if (
        pieces[long, 4].sum() * cell**2 < _MIN_DECK_M2
        or cv2.morphologyEx(boards, cv2.MORPH_OPEN, disc).sum() > _MOST_WIDE * boards.sum()
    ):
        return np.zeros_like(deck)
    # Stereo closes some of the slits, which still show as dark.
    wide = cv2.morphologyEx(boards * (light > _DARK * np.median(light[deck])), cv2.MORPH_OPEN, disc)
    outline = cv2.convexHull(np.argwhere(np.isin(labels, long))[:, ::-1].astype(np.int32))
    pallet = cv2.dilate(cv2.fillConvexPoly(np.zeros_like(boards), outline, 1), np.ones((3, 3), np.uint8))
    return np.asarray((pallet > wide) & (heights < top + margin))


def _has_sheet(frame: Frame, cloud: Cloud, cells: _Cells, left: Array, margin: float) -> bool:
    """Whether most of what is `left` is one level, blank rectangle of at least half a pallet."""
    level = left & cells.upward
    if cells.surface[level].sum() < _RECTANGULAR * math.prod(HALF_PALLET):
        return False
    level &= np.abs(cells.heights - np.median(cells.heights[level])) < margin
    outline = cv2.convexHull(np.argwhere(level).astype(np.int32)) if level.any() else None
    if outline is None or level.sum() < 0.6 * cv2.contourArea(outline) or level.sum() < 0.5 * left.sum():
        return False
    return is_blank(frame.color[:: cloud.stride, :: cloud.stride].sum(axis=2, dtype=float), level)


def _in_rois(rejected: list[Rejection], cloud: Cloud) -> Array:
    inside = np.zeros(cloud.owners.shape, bool)
    for rejection in rejected:
        if rejection.reason not in (Reason.DUPLICATE, Reason.BAD_ROI):
            x1, y1, x2, y2 = (max(math.ceil(value / cloud.stride), 0) for value in rejection.roi)
            inside[y1:y2, x1:x2] = True
    return inside


def _is_support(frame: Frame, ground: Ground) -> bool:
    """Whether the lowest plane is known to be the floor, and not the top of a load that fills the view."""
    if ground.floor is None:
        return False
    if frame.fixed_from_camera is not None and abs(frame.fixed_from_camera[2, 3] + ground.floor.offset) < _FLOOR_IN_TF:
        return True
    return bool(np.ptp(ground.floor.points, axis=0).max() > _WIDEST_LOAD)


def account(
    frame: Frame,
    space: Space,
    cloud: Cloud,
    ground: Ground,
    boxes: list[Box],
    rejected: list[Rejection],
    settings: Settings,
) -> tuple[Scene, float]:
    """What the scene is, and the square metres that no box explains.

    That is, with boxes in view, upward surfaces from the top layer up; with none, all that stands on the floor; and
    either way, what lies in a rejected RoI, and holes that may be things.
    """
    workspace, depths = volumes(settings.workspace, frame), cloud.points[::4, ::4, 2]
    depths = np.sort(depths[depths > 0]) if depths.any() else np.ones(1)
    z, up = float(depths[len(depths) // 2]), np.array([0.0, 0.0, -1.0]) if ground.up is None else ground.up
    margin = max(_MIN_HEIGHT, 1.5 * typical_tolerance(z))
    tops = [(float(up @ box.face_centre(TOP)), float(box.size[2])) for box in boxes if ground.up is not None]
    if len(workspace):
        tops = [top for top, box in zip(tops, boxes, strict=False) if within(workspace[0], box.position)]
    level = max(tops)[0] if tops else -z if ground.level is None else ground.level
    if len(workspace) and not tops:
        level = float(up @ workspace[0, 3])
    if sheets := [rejection for rejection in rejected if rejection.reason == Reason.SHEET]:
        cloud = cloud._replace(owners=np.where(_in_rois(sheets, cloud), -1, cloud.owners))
    cells = _cells(space.view, cloud, as_vector(up.tolist()), level, _NEARBY * z, not boxes, workspace)
    left, suspect = cells.surface > 0, _in_rois(rejected, cloud)
    heights = cells.heights if ground.floor is None else cloud.points @ ground.floor.normal - ground.floor.offset
    standing = heights > margin if ground.floor is not None else left

    support_seen = False
    if tops:
        layer = cells.upward & (cells.heights > level - min(_LAYER, max(tops)[1] / 2))
        left &= layer | (suspect & standing)
    elif len(workspace):
        corners = as_vector((-workspace[0, 4]).tolist()), as_vector(workspace[0, 4].tolist())
        support_seen = not boxes and space.unknown_share(workspace[0], *corners, 0.0) < _MAX_UNSEEN
    elif ground.floor is not None:
        light = frame.color[:: cloud.stride, :: cloud.stride].sum(axis=2)
        deck = _bare_deck(heights, cells, light, z * cloud.stride / frame.camera.fx, margin)
        support_seen = bool(deck.any()) or (_is_support(frame, ground) and not suspect.any())
        left &= ~deck & (standing if support_seen else standing | suspect)
        if not support_seen and not (left.any() or cells.hole.any()):
            left = cells.surface > 0  # this plane may itself be the load

    area = float(cells.surface.ravel() @ left.ravel() + cells.hole.sum())
    if boxes:
        return "boxes", area
    if sheets or _has_sheet(frame, cloud, cells, left & standing, margin):
        return "sheet", area
    return "empty" if support_seen and area < _EMPTY_M2 else "unknown", area
