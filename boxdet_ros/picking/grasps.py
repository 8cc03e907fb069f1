"""Suction and dual-arm grasps. Each planner returns the grasps, or the reason why there are none. The box's z is up."""

import math

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import BOTTOM, TOP, Box, Grasp
from boxdet_ros.core.pixels import Vector
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.solids import part_of, touching
from boxdet_ros.scene.evidence import may_be_a_stack
from boxdet_ros.scene.space import EDGE_PX, OBSTACLE_M2, Space, Survey, View, as_vector, occupied_area, survey

_MAX_HIDDEN = 0.15  # of a face
_MIN_SEEN = 0.5  # of a face or a cup's patch; the rest may be ordinary holes
_MAX_UNEVEN = 0.1  # of a cup's patch
_MIN_TOP_FACING = 0.3  # a top seen more obliquely than this is too poorly known for a cup
# In sides, from the centre.
_CUP_PLACES = ((0.0, 0.0), (0.15, 0.0), (-0.15, 0.0), (0.0, 0.15), (0.0, -0.15), (0.3, 0.0), (-0.3, 0.0))
_CUP_RIM = 0.005
_CUP_APPROACH = 0.15
_HAND_GAP = 0.015  # between a face and the space checked beside it, for the fit's error
_HAND_TIP = 0.06  # how far a hand reaches past the grip
_OWN_SHADOW = 0.045  # even from straight ahead, a carton hides a wedge this thick beside each of its sides
_MAX_UNKNOWN_M3 = 0.03**3
# An edge is known if its sigma is under a length, or under a share of the edge. A cup goes on a patch that was seen,
# and the edges only centre it; hands go where the edges say that the sides are.
_KNOWN, _CUP_SHARE, _HAND_SHARE = 0.012, 0.25, 0.1

Corners = tuple[list[float], list[float]]


def _in_doubt(box: Box, axis: int, share: float = _CUP_SHARE) -> bool:
    sigma = max(box.face_sigma[axis].tolist())
    return box.size_source[axis] == "assumed" or sigma > max(_KNOWN, share * float(box.size[axis]))


def _sides(box: Box, face: int) -> list[int]:
    """The axes along a face, the longer first."""
    return sorted((axis for axis in range(3) if axis != face // 2), key=lambda axis: -box.size[axis])


def _grasp(box: Box, face: int, position: Array, quality: float) -> Grasp:
    # On a top, x follows the box's own x, which tracking keeps from flipping when the sides are nearly equal.
    a, c = 0 if face == TOP else _sides(box, face)[0], face // 2
    inward = 1 - 2 * (face % 2)
    return Grasp(
        position, box.rotation[:, [a, 3 - a - c, c]] * (1, inward if (c + 1) % 3 == a else -inward, inward), quality
    )


def _beside(box: Box, face: int, near: float, far: float, corners: Corners) -> tuple[Vector, Vector]:
    """The corners of the volume from `near` to `far` outside a face, and within `corners` along it."""
    (low, high), axis, half = map(list, corners), face // 2, float(box.size[face // 2]) / 2
    low[axis], high[axis] = (half + near, half + far) if face % 2 else (-half - far, -half - near)
    return as_vector(low), as_vector(high)


def _survey(view: View, box: Box, solid: Array, face: int, corners: Corners) -> Survey:
    return survey(view, solid, *_beside(box, face, 0.0, 0.0, corners), face, 2 * box.tolerance)


def _face_seen(view: View, box: Box, solid: Array, face: int) -> float:
    """The share of a face that shows, short of its blurred edges; 0 if too little does."""
    inset = EDGE_PX * float(box.position[2]) / view.k[0]
    half = [max(edge / 2 - inset, edge / 4) for edge in box.size.tolist()]
    found = _survey(view, box, solid, face, ([-edge for edge in half], half))
    unknown = found.hidden + found.outside + found.blind + found.void
    return found.surface if unknown <= _MAX_HIDDEN and found.surface >= _MIN_SEEN else 0.0


def _occupied(view: View, box: Box, solids: Array, i: int, volume: tuple[Vector, Vector]) -> bool:
    """Whether depth or another box is found in a volume, given in the box's coordinates."""
    part = part_of(solids, i, *volume)
    return bool(touching(part, solids, 0.0)) or occupied_area(view, part, box.tolerance) > OBSTACLE_M2


def _unknown(space: Space, box: Box, solid: Array, volume: tuple[Vector, Vector]) -> bool:
    """Whether enough of a volume was never seen free to hold an obstacle."""
    size = math.prod(high - low for low, high in zip(*volume, strict=True))
    return size * space.unknown_share(solid, *volume, box.tolerance) > _MAX_UNKNOWN_M3


def suction(space: Space, box: Box, solids: Array, i: int, settings: Settings) -> list[Grasp] | Reason:
    """One grasp on a flat patch near the middle of the top or, where the top is out of view, of the front."""
    top, view, solid, size = box.face_centre(TOP), space.view, solids[i], box.size.tolist()
    top_in_view = -(solid[2] @ top) > _MIN_TOP_FACING * math.hypot(*top.tolist())
    face = TOP if top_in_view and not (_in_doubt(box, 0) or _in_doubt(box, 1)) else box.main_face
    longer, shorter = _sides(box, face)
    if face == BOTTOM or _in_doubt(box, longer) or _in_doubt(box, shorter):
        return Reason.EDGE_NOT_SEEN
    if not (seen := _face_seen(view, box, solid, face)):
        return Reason.FACE_HIDDEN
    radius, reason = settings.cup_diameter / 2, Reason.NO_FLAT_PATCH
    for place in _CUP_PLACES:
        local = [0.0] * 3
        local[longer], local[shorter] = place[0] * size[longer], place[1] * size[shorter]
        if any(abs(local[axis]) + radius + _CUP_RIM > size[axis] / 2 for axis in (longer, shorter)):
            continue
        corners = [value - radius for value in local], [value + radius for value in local]
        patch = _survey(view, box, solid, face, corners)
        roughness = math.sqrt(patch.variance) / box.tolerance
        if patch.surface < _MIN_SEEN or patch.surface + patch.hole < 1 - _MAX_UNEVEN or roughness > 1:
            continue
        approach = _beside(box, face, 2.5 * box.tolerance, _CUP_APPROACH, corners)
        # The way to a patch that is in view may leave the image, or cross the far background; nothing floats there.
        way = survey(view, solid, *approach, -1, box.tolerance)
        if _occupied(view, box, solids, i, approach):
            reason = Reason.NO_CLEARANCE
        elif way.hidden > _MAX_HIDDEN and _unknown(space, box, solid, approach):
            reason = Reason.CLEARANCE_UNKNOWN
        else:
            quality = seen * (1 - math.hypot(*place)) * (1 - 0.3 * roughness)
            return [_grasp(box, face, box.face_centre(face) + box.rotation @ local, quality)]
    return reason


def _hand_fault(
    space: Space, box: Box, solids: Array, i: int, face: int, heading: float, clearance: float
) -> Reason | None:
    """Why a hand cannot come to a side. It moves along the other level axis, the way of the sign of `heading`."""
    approach, (x, y, z) = 1 - face // 2, (box.size / 2).tolist()
    # The hands come in from the front, and stay clear of whatever the box stands on.
    low, high = [-x, -y, -0.6 * z], [x, y, 0.8 * z]
    front, back = (low, high) if heading > 0 else (high, low)
    front[approach] -= math.copysign(clearance, heading)
    gap = max(_HAND_GAP, 1.5 * box.tolerance)
    if _occupied(space.view, box, solids, i, _beside(box, face, gap, max(clearance, gap), (low, high))):
        return Reason.NO_CLEARANCE
    back[approach] = math.copysign(min(_HAND_TIP, abs(back[approach])), heading)
    swept = _beside(box, face, _OWN_SHADOW, max(clearance, _OWN_SHADOW + _HAND_GAP), (low, high))
    return Reason.CLEARANCE_UNKNOWN if _unknown(space, box, solids[i], swept) else None


def dual_arm(
    space: Space, box: Box, solids: Array, i: int, settings: Settings, forward: Array, height: float | None
) -> list[Grasp] | Reason:
    """Left and right grasps on opposing sides.

    `forward` is the robot's level heading, and `height` that of the box's centre.
    """
    if any(_in_doubt(box, axis, _HAND_SHARE) for axis in range(3)):
        return Reason.SIZE_ASSUMED
    if not _face_seen(space.view, box, solids[i], box.main_face):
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
        elif _in_doubt(box, 1 - approach, 0.0):  # the hands close on these faces
            reason = Reason.SIZE_ASSUMED
        elif faults := [
            fault
            for face in faces
            if (fault := _hand_fault(space, box, solids, i, face, ahead[approach], settings.side_clearance))
        ]:
            reason = Reason.NO_CLEARANCE if Reason.NO_CLEARANCE in faults else faults[0]
        else:
            return [_grasp(box, face, box.face_centre(face), abs(ahead[approach])) for face in faces]
    return reason
