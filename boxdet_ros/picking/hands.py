"""Two arms: the hands come in from the front, close on opposing sides, lift the carton and draw it out."""

import math

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Grasp
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.picking.grasps import (
    HAND_SHARE,
    MAX_HIDDEN,
    beside,
    face_seen,
    grasp_on,
    in_doubt,
    is_occupied,
    is_unknown,
)
from boxdet_ros.scene.evidence import may_be_a_stack
from boxdet_ros.scene.space import Space, survey

_HAND_GAP = 0.015  # between a face and the space checked beside it, for the fit's error
_HAND_TIP = 0.06  # how far a hand reaches past the grip, where its pad is not given
_OWN_SHADOW = 0.045  # even from straight ahead, a carton hides a wedge this thick beside each of its sides


def _hand_fault(
    space: Space, box: Box, solids: Array, i: int, face: int, heading: float, settings: Settings
) -> Reason | None:
    """Why a hand cannot come to a side. It moves along the other level axis, the way of the sign of `heading`."""
    approach, (x, y, z) = 1 - face // 2, (box.size / 2).tolist()
    clearance, (length, height) = settings.side_clearance, settings.pad_size
    # The hands stay clear of whatever the box stands on.
    low, high = [-x, -y, -height / 2 or -0.6 * z], [x, y, (height / 2 or 0.8 * z) + settings.lift]
    front, back = (low, high) if heading > 0 else (high, low)
    front[approach] -= math.copysign(clearance, heading)
    gap = max(_HAND_GAP, 1.5 * box.tolerance)
    if is_occupied(space.view, box, solids, i, beside(box, face, gap, max(clearance, gap), (low, high))):
        return Reason.NO_CLEARANCE
    back[approach] = math.copysign(length / 2 or min(_HAND_TIP, abs(back[approach])), heading)
    swept = beside(box, face, _OWN_SHADOW, max(clearance, _OWN_SHADOW + _HAND_GAP), (low, high))
    return Reason.CLEARANCE_UNKNOWN if is_unknown(space, box, solids[i], swept) else None


def _way_out_fault(
    space: Space, box: Box, solids: Array, i: int, approach: int, heading: float, lift: float
) -> Reason | None:
    """Why the carton cannot be raised by `lift`, and then drawn back by its own length."""
    gap, (x, y, z) = max(_HAND_GAP, 1.5 * box.tolerance), (box.size / 2).tolist()
    over = (-x + gap, -y + gap, z + gap), (x - gap, y - gap, z + gap + lift)
    corners = [-x + gap, -y + gap, -z + max(lift, gap) + gap], [x - gap, y - gap, z + lift]
    back = beside(box, 2 * approach + (heading < 0), gap, float(box.size[approach]), corners)
    if any(is_occupied(space.view, box, solids, i, volume) for volume in (over, back)):
        return Reason.NO_CLEARANCE
    # The way to a face that is in view may leave the image; nothing floats there.
    way = survey(space.view, solids[i], *back, -1, box.tolerance)
    unseen = way.hidden + way.blind > MAX_HIDDEN and is_unknown(space, box, solids[i], back)
    return Reason.CLEARANCE_UNKNOWN if unseen else None


def dual_arm(
    space: Space, box: Box, solids: Array, i: int, settings: Settings, forward: Array, height: float | None
) -> list[Grasp] | Reason:
    """Left and right grasps on opposing sides.

    `forward` is the robot's level heading, and `height` that of the box's centre.
    """
    if any(in_doubt(box, axis, HAND_SHARE) for axis in range(3)):
        return Reason.SIZE_ASSUMED
    if not face_seen(space.view, box, solids[i], box.main_face):
        return Reason.FACE_HIDDEN
    if may_be_a_stack(space.view, box):
        return Reason.AMBIGUOUS
    if height is not None and not settings.grip_height[0] <= height <= settings.grip_height[1]:
        return Reason.OUT_OF_REACH
    ahead, reason = (forward @ box.rotation).tolist(), Reason.APPROACH_ANGLE
    for approach in sorted((0, 1), key=lambda axis: -abs(ahead[axis])):
        if abs(ahead[approach]) < math.cos(math.radians(settings.max_approach_deg)) - 1e-9:
            break
        left = 2 * (1 - approach) + ((ahead[approach] > 0) == (approach == 0))
        faces = left, left ^ 1
        if not settings.grip_width[0] <= box.size[1 - approach] <= settings.grip_width[1]:
            reason = Reason.GRIP_WIDTH
        elif in_doubt(box, 1 - approach, 0.0):  # the hands close on these faces
            reason = Reason.SIZE_ASSUMED
        elif settings.pad_size[0] > box.size[approach] or settings.pad_size[1] > box.size[2]:
            reason = Reason.NO_FLAT_PATCH
        elif faults := [
            fault for face in faces if (fault := _hand_fault(space, box, solids, i, face, ahead[approach], settings))
        ]:
            reason = Reason.NO_CLEARANCE if Reason.NO_CLEARANCE in faults else faults[0]
        elif fault := _way_out_fault(space, box, solids, i, approach, ahead[approach], settings.lift):
            reason = fault
        else:
            return [grasp_on(box, face, box.face_centre(face), abs(ahead[approach])) for face in faces]
    return reason
