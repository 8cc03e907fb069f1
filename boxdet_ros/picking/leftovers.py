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
from boxdet_ros.core.result import Hindrance, Scene
from boxdet_ros.core.solids import outside_by
from boxdet_ros.picking.planner import within
from boxdet_ros.scene.bare import is_blank
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.overhead import UPWARD
from boxdet_ros.scene.planes import typical_tolerance
from boxdet_ros.scene.sheets import WIDEST_LOAD
from boxdet_ros.scene.space import BLIND, VOID, Space, View, as_vector, judge_hole
from boxdet_ros.scene.surroundings import Surroundings

_LAYER = 0.05  # below the highest box's top
_EMPTY_M2 = 0.004  # less than the top of a small carton
_NEARBY = 2.0  # of the median depth; further off, a hole is the end of the sensor's range
_BORDER = 0.08  # of the image; registration leaves this much of it without depth
_FLOOR_IN_TF = 0.05
_MAX_UNSEEN = 0.02  # of a workspace
_SUPPORT_SEEN = 0.5  # of a station's support, as in its reference
_PLUMB, _TRAILER = math.sin(math.radians(5)), 2.6
_MOST_HEAPS = 8
_NO_THINGS = (Reason.DUPLICATE, Reason.BAD_ROI, Reason.STATION, Reason.SHEET)


class Leftovers(NamedTuple):
    """What the scene is, the square metres that no box explains, and what stands in the way if nothing is pickable."""

    scene: Scene
    area: float
    in_the_way: list[Hindrance]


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
            heights[j, i], upward[j, i] = dot(up, point), dot(up, normal) > UPWARD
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


def _in_rois(rejected: list[Rejection], cloud: Cloud) -> Array:
    inside = np.zeros(cloud.owners.shape, bool)
    for rejection in rejected:
        if rejection.reason not in _NO_THINGS:
            x1, y1, x2, y2 = (max(math.ceil(value / cloud.stride), 0) for value in rejection.roi)
            inside[y1:y2, x1:x2] = True
    return inside


def _is_support(frame: Frame, ground: Ground) -> bool:
    """Whether the lowest plane is known to be the floor, and not the top of a load that fills the view."""
    if ground.floor is None:
        return False
    if frame.fixed_from_camera is not None and abs(frame.fixed_from_camera[2, 3] + ground.floor.offset) < _FLOOR_IN_TF:
        return True
    return bool(np.ptp(ground.floor.points, axis=0).max() > WIDEST_LOAD)


def _on_walls(frame: Frame, cloud: Cloud, ground: Ground, up: Array) -> Array:
    """The cells on blank, upright planes that are wider than a trailer, and so are no load."""
    on, slack = np.zeros(cloud.owners.shape, bool), 1.5 * typical_tolerance(cloud.points[..., 2])
    for plane in ground.planes:
        if abs(plane.normal @ up) < _PLUMB and np.ptp(plane.points @ np.cross(up, plane.normal)) > _TRAILER:
            wall = np.abs(cloud.points @ plane.normal - plane.offset) < slack
            on |= wall & is_blank(frame.color, wall)
    return on


def _heaps(frame: Frame, cloud: Cloud, areas: Array, level: Array, rejected: list[Rejection]) -> list[Hindrance]:
    """The largest patches of unexplained `areas`. Those with no depth are placed on the plane `level . p = 1`."""
    count, labels, stats, middles = cv2.connectedComponentsWithStats(
        cv2.dilate((areas > 0).view(np.uint8), np.ones((2, 2)))
    )
    totals, heaps = np.bincount(labels.ravel().astype(int), areas.ravel(), count), []
    for number in np.argsort(-totals)[: min(_MOST_HEAPS, int((totals >= _EMPTY_M2 / 2).sum()))].tolist():
        points, (x, y, width, height) = cloud.points[(labels == number) & (areas > 0)], stats[number, :4] * cloud.stride
        seen, (u, v) = points[points[:, 2] > 0], middles[number] * cloud.stride
        sight = frame.camera.back_project(np.array([u, v]), 1.0)
        around = (each.reason for each in rejected if each.roi[0] < u < each.roi[2] and each.roi[1] < v < each.roi[3])
        reason = next(around, Reason.UNEXPLAINED if len(seen) else Reason.NO_DEPTH)
        position = np.median(seen, axis=0) if len(seen) else sight / (level @ sight)
        heaps.append(Hindrance(reason, [float(x), float(y), float(x + width), float(y + height)], position))
    return heaps


def account(
    frame: Frame, space: Space, around: Surroundings, boxes: list[Box], rejected: list[Rejection], workspace: Array
) -> Leftovers:
    """Unexplained are, with boxes in view, upward surfaces from the top layer up; with none, all that stands on the
    support; and either way, what lies in a rejected RoI, and holes that may be things. `workspace` is (0 or 1, 5, 3).
    """
    cloud, ground, over, station, carrier = around.cloud, around.ground, around.over, around.station, around.carrier
    up, inside = over.axes[:, 2], [box for box in boxes if not len(workspace) or within(workspace[0], box.position)]
    tops = [(float(up @ box.face_centre(TOP)), float(box.size[2])) for box in inside if ground.up is not None]
    level = max(tops)[0] if tops else -over.z if ground.level is None else ground.level
    if len(workspace) and not tops:
        level = float(up @ workspace[0, 3])
    cells = _cells(space.view, cloud, as_vector(up.tolist()), level, _NEARBY * over.z, not boxes, workspace)
    left, hole, suspect, standing = cells.surface > 0, cells.hole, _in_rois(rejected, cloud), around.standing
    if station is not None:
        left, hole = left & standing, hole * station.known

    support_seen = False
    if tops:
        layer = cells.upward & (cells.heights > level - min(_LAYER, max(tops)[1] / 2))
        left &= layer | (suspect & standing)
        left &= ~carrier.own if carrier else True
    elif station is not None:
        shown = station.on_support & station.known
        support_seen = bool((shown & station.same).sum() > _SUPPORT_SEEN * shown.sum())
    elif len(workspace):
        corners = as_vector((-workspace[0, 4]).tolist()), as_vector(workspace[0, 4].tolist())
        support_seen = not boxes and space.unknown_share(workspace[0], *corners, 0.0) < _MAX_UNSEEN
    elif carrier is not None and carrier.bare:
        # What stands around a tote, such as its rack, is not in it.
        within_reach = carrier.surface.covers(cloud.points) | suspect | (carrier.surface.kind == "pallet")
        support_seen, left = True, left & ~carrier.own & standing & within_reach
    elif ground.floor is not None:
        support_seen = _is_support(frame, ground) and not suspect.any()
        standing = standing & ~_on_walls(frame, cloud, ground, up) if support_seen else standing
        left &= standing if support_seen else standing | suspect
        if not support_seen and not (left.any() or hole.any()):
            left = cells.surface > 0  # this plane may itself be the load

    areas = cells.surface * left + hole
    if not boxes:
        # A thing's rim has no normals, and is most of a small one.
        rim = (cv2.dilate(left.view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & (cells.surface == 0) & standing
        rim &= ~carrier.own if carrier else True
        areas += rim * (cloud.points[..., 2] * cloud.stride / frame.camera.fx) ** 2
    area, sheeted = float(areas.sum()), around.sheet or any(each.reason == Reason.SHEET for each in rejected)
    scene: Scene = "boxes" if boxes else "sheet" if sheeted else "unknown"
    if scene == "unknown" and support_seen and area < _EMPTY_M2:
        return Leftovers("empty", area, [])
    if any(box.pickable for box in boxes):
        return Leftovers(scene, area, [])
    carrying = {name for box in boxes for name in box.rests_on}
    barred = [Hindrance(box.reasons[0], box.roi, box.position, box.id) for box in inside if box.id not in carrying]
    named = [each for each in rejected if each.reason not in _NO_THINGS]
    if sheeted:
        named = [Rejection([0.0, 0.0, *frame.depth.shape[::-1]], Reason.SHEET)]
    found = barred + _heaps(frame, cloud, areas, up / level, named)
    return Leftovers(scene, area, sorted(found, key=lambda each: -float(up @ each.position)))
