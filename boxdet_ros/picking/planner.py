"""Which boxes may be picked, and in what order."""

import math
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import as_solids, touching
from boxdet_ros.core.transform import apply, invert
from boxdet_ros.picking.hands import dual_arm
from boxdet_ros.picking.stacking import mark_loads
from boxdet_ros.picking.suction import suction, take_along
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.space import Space
from boxdet_ros.scene.surroundings import Surroundings

_STEEP = math.cos(math.radians(12))  # a direction this near the vertical gives no heading
_TIE = 0.02  # picks this close in the chosen order are equal: familiar ones go first, then those known longest


def volumes(numbers: tuple[float, ...], frame: Frame) -> Array:
    """(N, 5, 3) solids in the camera frame, of a setting that lists minima and maxima in the target frame."""
    bounds = np.array(numbers).reshape(-1, 2, 3)
    bounds = bounds[bounds.any(axis=(1, 2))]
    camera_from_target = np.eye(4) if frame.target_from_camera is None else invert(frame.target_from_camera)
    solids = np.empty((len(bounds), 5, 3))
    solids[:, :3], solids[:, 4] = camera_from_target[:3, :3].T, (bounds[:, 1] - bounds[:, 0]) / 2
    solids[:, 3] = apply(camera_from_target, bounds.mean(axis=1))
    return solids


def within(solid: Array, points: Array) -> Array:
    """Whether each of (..., 3) points is inside a (5, 3) solid."""
    return np.asarray((np.abs((points - solid[3]) @ solid[:3].T) <= solid[4]).all(axis=-1))


def _robot(frame: Frame, ground: Ground, up: Array) -> tuple[Array, float | None]:
    """The robot's level heading, and the level that its heights are measured from, in the camera frame."""
    # Ahead is the target frame's x, or where the camera looks, however it is rolled; failing both, the image's top.
    headings, level = [np.array([0.0, 0.0, 1.0]), np.array([0.0, -1.0, 0.0])], ground.level
    if frame.target_from_camera is not None:
        camera_from_target = invert(frame.target_from_camera)
        headings, level = [camera_from_target[:3, 0], *headings], float(up @ camera_from_target[:3, 3])
    forward = next(heading for heading in headings if abs(up @ heading) < _STEEP)
    forward = forward - up * (up @ forward)
    return forward / np.linalg.norm(forward), level


def _ordered(boxes: list[Box], frame: Frame, up: Array | None, settings: Settings, stuck: Sequence[str]) -> list[Box]:
    target_from_camera = np.eye(4) if frame.target_from_camera is None else frame.target_from_camera

    def rank(box: Box) -> float:
        if settings.order == "highest" and up is not None:
            return -float(up @ box.face_centre(TOP))
        place = apply(target_from_camera, box.position)
        return float(
            place @ settings.order_direction / math.hypot(*settings.order_direction)
            if settings.order == "direction"
            else math.hypot(*place)
        )

    ranked, leader, turns = [], ((False, 0), -math.inf), {name: turn for turn, name in enumerate(stuck, 1)}
    for group, value, number, box in sorted(
        ((not box.pickable, turns.get(box.id, 0)), rank(box), int(box.id), box) for box in boxes
    ):
        leader = leader if group == leader[0] and value - leader[1] < _TIE else (group, value)
        ranked.append((leader, not box.familiar, number, box))
    return [box for *_, box in sorted(ranked)]


def plan_picks(
    frame: Frame, space: Space, boxes: list[Box], around: Surroundings, settings: Settings, stuck: Sequence[str]
) -> list[Box]:
    """Fill each tracked box's reasons and grasps, and return the boxes with the best pick first.

    Those that were `stuck` when they were tried come after the other picks.
    """
    ground, up = around.ground, around.ground.up
    if up is None:
        for box in boxes:
            box.reasons.append(Reason.UP_UNKNOWN)
        return _ordered(boxes, frame, up, settings, stuck)
    solids, workspace, exclusions = (
        as_solids(boxes),
        volumes(settings.volume, frame),
        volumes(settings.exclusions, frame),
    )
    mark_loads(space.view, boxes, solids)
    forward, level = _robot(frame, ground, up)
    solids = np.concatenate([solids, *(surface.walls for surface in around.surfaces)])
    for i, box in enumerate(boxes):
        edges = [size for size, source in zip(box.size.tolist(), box.size_source, strict=True) if source != "assumed"]
        faults = {
            Reason.TILTED: box.normal(TOP) @ up < math.cos(math.radians(settings.max_tilt_deg)),
            Reason.SIZE_LIMIT: not all(settings.edge_limits[0] <= edge <= settings.edge_limits[1] for edge in edges),
            Reason.OUTSIDE_WORKSPACE: len(workspace) and not within(workspace[0], box.position),
            Reason.EXCLUDED: len(exclusions) and touching(solids[i : i + 1], exclusions, 0.0),
            Reason.UNLISTED: settings.skus_only and not box.skus,
        }
        box.reasons += [reason for reason, found in faults.items() if found]
        if box.reasons:
            continue
        if settings.gripper == "suction":
            outcome = suction(space, box, solids, i, up, settings)
        else:
            outcome = dual_arm(
                space, box, solids, i, settings, forward, None if level is None else float(up @ box.position) - level
            )
        if isinstance(outcome, Reason):
            box.reasons.append(outcome)
        else:
            box.grasps = outcome
    ordered = _ordered(boxes, frame, up, settings, stuck)
    if (
        settings.max_boxes_a_pick > 1
        and settings.gripper == "suction"
        and not settings.inspectors
        and boxes
        and ordered[0].pickable
    ):
        take_along(space.view, boxes, solids, boxes.index(ordered[0]), up, settings)
    return ordered
