"""Suction and dual-arm grasps. Each planner returns the grasps, or the reason why there are none. The box's z is up."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Grasp
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import area_inside, part_of, touching
from boxdet_ros.fit.verify import survey_face
from boxdet_ros.picking.stacking import OBSTACLE_M2

MIN_FACE_SEEN = 0.85
_MIN_TOP_FACING = 0.3  # a top seen more obliquely than this is too poorly known for a cup
_CUP_PLACES = ((0, 0), (0.15, 0), (-0.15, 0), (0, 0.15), (0, -0.15), (0.3, 0), (-0.3, 0))  # in sides, from the centre
_CUP_RIM = 0.005
_CUP_APPROACH = 0.15
_HAND_GAP = 0.015  # between a face and the space checked beside it, for the fit's error
_TOP = 5


def _survey(frame: Frame, box: Box, face: int, centre: Array, half: Array) -> tuple[float, ...]:
    """`survey_face` of a cuboid with the box's axes."""
    axes = np.ascontiguousarray(box.rotation.T)
    bounds = (axes @ centre)[:, None] + half[:, None] * (-1, 1)
    return survey_face(frame.depth, frame.camera.intrinsics, box.tolerance, axes, bounds, face)


def _sides(box: Box, face: int) -> list[int]:
    """The axes along a face, the longer first."""
    return sorted((axis for axis in range(3) if axis != face // 2), key=lambda axis: -box.size[axis])


def _grasp(box: Box, face: int, position: Array, quality: float) -> Grasp:
    # On a top, x follows the box's own x, which tracking keeps from flipping when the sides are nearly equal.
    a, c = 0 if face == _TOP else _sides(box, face)[0], face // 2
    inward = 1 - 2 * (face % 2)
    return Grasp(
        position, box.rotation[:, [a, 3 - a - c, c]] * (1, inward if (c + 1) % 3 == a else -inward, inward), quality
    )


def _blocked(
    frame: Frame, box: Box, solids: Array, i: int, face: int, near: float, far: float, low: Array, high: Array
) -> bool:
    """Whether depth or another box is found between `near` and `far` outside a face, within the corners `low` and
    `high`.
    """
    axis, half = face // 2, box.size[face // 2] / 2
    low[axis], high[axis] = (half + near, half + far) if face % 2 else (-half - far, -half - near)
    part = part_of(solids, i, tuple(low.tolist()), tuple(high.tolist()))
    return (
        bool(touching(part, solids, 0.0))
        or area_inside(frame.depth, frame.camera.intrinsics, part, box.tolerance) > OBSTACLE_M2
    )


def suction(frame: Frame, box: Box, solids: Array, i: int, settings: Settings) -> list[Grasp] | Reason:
    """One grasp on a flat patch near the middle of the top or, where the top is out of view, of the front."""
    top = box.face_centre(_TOP)
    top_in_view = (
        -(box.normal(_TOP) @ top) > _MIN_TOP_FACING * math.hypot(*top) and "assumed" not in box.size_source[:2]
    )
    face = _TOP if top_in_view else box.main_face
    longer, shorter = _sides(box, face)
    if face == _TOP - 1 or "assumed" in (box.size_source[longer], box.size_source[shorter]):
        return Reason.SIZE_ASSUMED
    seen = _survey(frame, box, face, box.position, box.size / 2)[0]
    if seen < MIN_FACE_SEEN:
        return Reason.FACE_HIDDEN
    radius, reason = settings.cup_diameter / 2 + _CUP_RIM, Reason.NO_FLAT_PATCH
    half = np.full(3, radius)
    half[face // 2] = 0
    for place in _CUP_PLACES:
        local = np.zeros(3)
        local[longer], local[shorter] = place[0] * box.size[longer], place[1] * box.size[shorter]
        if any(abs(local[axis]) + radius > box.size[axis] / 2 for axis in (longer, shorter)):
            continue
        position = box.face_centre(face) + box.rotation @ local
        patch_seen, through, _, bulge, roughness = _survey(frame, box, face, position, half)
        if patch_seen >= MIN_FACE_SEEN and not through and max(abs(bulge), roughness) < box.tolerance:
            if not _blocked(
                frame, box, solids, i, face, 2.5 * box.tolerance, _CUP_APPROACH, local - half, local + half
            ):
                return [
                    _grasp(box, face, position, seen * (1 - math.hypot(*place)) * (1 - 0.3 * roughness / box.tolerance))
                ]
            reason = Reason.NO_CLEARANCE
    return reason


def dual_arm(
    frame: Frame, box: Box, solids: Array, i: int, settings: Settings, forward: Array, height: float | None
) -> list[Grasp] | Reason:
    """Left and right grasps on opposing sides.

    `forward` is the robot's level heading, and `height` that of the box's centre.
    """
    if "assumed" in box.size_source:
        return Reason.SIZE_ASSUMED
    if _survey(frame, box, box.main_face, box.position, box.size / 2)[0] < MIN_FACE_SEEN:
        return Reason.FACE_HIDDEN
    if height is not None and not settings.grip_height[0] <= height <= settings.grip_height[1]:
        return Reason.OUT_OF_REACH
    ahead, reason = (forward @ box.rotation).tolist(), Reason.APPROACH_ANGLE
    for approach in sorted((0, 1), key=lambda axis: -abs(ahead[axis])):
        if abs(ahead[approach]) < math.cos(math.radians(settings.max_approach_deg)) - 1e-9:
            break
        if not settings.grip_width[0] <= box.size[1 - approach] <= settings.grip_width[1]:
            reason = Reason.GRIP_WIDTH
            continue
        left = 2 * (1 - approach) + ((ahead[approach] > 0) == (approach == 0))
        # The hands come in from the front, and stay clear of whatever the box stands on.
        low, high = -box.size / 2 * (1, 1, 0.6), box.size / 2 * (1, 1, 0.8)
        (low if ahead[approach] > 0 else high)[approach] -= math.copysign(settings.side_clearance, ahead[approach])
        gap = max(_HAND_GAP, 1.5 * box.tolerance)
        if any(
            _blocked(frame, box, solids, i, face, gap, max(settings.side_clearance, gap), low, high)
            for face in (left, left ^ 1)
        ):
            reason = Reason.NO_CLEARANCE
            continue
        return [_grasp(box, face, box.face_centre(face), abs(ahead[approach])) for face in (left, left ^ 1)]
    return reason
