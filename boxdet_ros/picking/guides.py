"""The settings and the unknown space of a frame, as things to draw."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.guides import Guides
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import as_solids
from boxdet_ros.core.transform import invert
from boxdet_ros.picking.planner import volumes, within
from boxdet_ros.picking.suction import body_size
from boxdet_ros.scene.space import View, unknown_points

_CUBES, _AROUND = 24, 0.25  # along the longest side of what is read; how far that reaches past the boxes
_CUP_HEIGHT, _HAND = 0.03, (0.12, 0.12)


def _tool(box: Box, settings: Settings) -> Array:
    parts = []
    for grasp in box.grasps:
        axes, size = grasp.rotation, body_size(settings)
        if settings.gripper == "dual_arm":
            upright = abs(axes[:, 0] @ box.rotation[:, 2]) > 0.5
            size = np.array(
                [
                    *(settings.pad_size if any(settings.pad_size) else _HAND)[:: -1 if upright else 1],
                    settings.side_clearance,
                ]
            )
        size[2] = size[2] or _CUP_HEIGHT
        parts.append([*axes.T, grasp.position - axes[:, 2] * size[2] / 2, size / 2])
        for cup in np.reshape(settings.cups, (-1, 2))[list(grasp.cups)]:
            parts.append(
                [*axes.T, grasp.position + axes[:, :2] @ cup, np.array([1, 1, 0.1]) * settings.cup_diameter / 2]
            )
    return np.reshape(parts, (-1, 5, 3))


def _unknown(frame: Frame, boxes: list[Box], workspace: Array) -> tuple[Array, float]:
    """In the workspace or, with none, around the boxes and no lower than they are."""
    if len(workspace):
        space = workspace[0]
    elif boxes:
        axes = boxes[0].rotation
        corners = np.concatenate([box.corners for box in boxes]) @ axes
        low, high = corners.min(axis=0) - (_AROUND, _AROUND, 0), corners.max(axis=0) + _AROUND
        space = np.array([*axes.T, axes @ (low + high) / 2, (high - low) / 2])
    else:
        return np.empty((0, 3)), 0.0
    cube = 2 * float(space[4].max()) / _CUBES
    steps = (np.arange(-half + cube / 2, half, cube) for half in space[4])
    points = np.stack(np.meshgrid(*steps), axis=3).reshape(-1, 3) @ space[:3] + space[3]
    points = unknown_points(View.of(frame), points, cube / 2)
    for solid in as_solids(boxes):
        points = points[~within(solid, points)]
    return points, cube


def guides(frame: Frame, result: Result, settings: Settings) -> Guides:
    """For a result of this frame."""
    boxes = [box.moved(invert(result.target_from_camera)) for box in result.boxes]
    workspace, tool = volumes(settings.volume, frame), _tool(boxes[0], settings) if boxes else np.empty((0, 5, 3))
    return Guides(
        workspace, volumes(settings.exclusions, frame), tool, *_unknown(frame, boxes, workspace), frame.depth == 0
    )
