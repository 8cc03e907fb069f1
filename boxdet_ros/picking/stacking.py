"""What rests on what, from the other boxes and from depth, which also shows the things that the network missed."""

import math

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import area_inside, part_of, touching

OBSTACLE_M2 = 0.0004  # a 2 cm square; less than this is noise
# A load is looked for this high: all the way up if only its top may show, and just at its foot if that must be in view.
_HEADROOM, _FOOT = 0.6, 0.12
_OBLIQUE = (0.05, 0.7)  # sines of the elevations from which a load's foot is seen
_INSET = 0.008  # neighbours in a pack, and the fattened outlines of stereo depth, come this close
_CONTACT = 0.03
_OVERHANG = 0.1  # how far a carton in a wall may stick out past the one that it rests on
_ABUTTING = 0.02
_TOP = 5


def mark_loads(frame: Frame, boxes: list[Box], solids: Array) -> None:
    """Fill `rests_on`, and bar each box that has something on it, or may have. The boxes' z axes point up."""
    for i, box in enumerate(boxes):
        x, y, z = (box.size / 2).tolist()
        clear = z + max(0.012, 1.5 * box.tolerance)
        top = box.face_centre(_TOP)
        ceiling = z + (_FOOT if _OBLIQUE[0] < -(top @ box.normal(_TOP)) / math.hypot(*top) < _OBLIQUE[1] else _HEADROOM)
        low, high = [_INSET - x, _INSET - y], [x - _INSET, y - _INSET]
        above = [
            j
            for j in touching(part_of(solids, i, (low[0], low[1], clear), (high[0], high[1], ceiling)), solids, -_INSET)
            if j != i
        ]
        for j in above:
            if abs(box.normal(_TOP) @ (boxes[j].face_centre(_TOP - 1) - box.position) - z) < _CONTACT:
                boxes[j].rests_on.append(box.id)
        if box.main_face < 4:
            (high if box.main_face % 2 else low)[box.main_face // 2] += _OVERHANG if box.main_face % 2 else -_OVERHANG
        if above or _occupied(frame, part_of(solids, i, (low[0], low[1], clear), (high[0], high[1], ceiling)), box):
            box.reasons.append(Reason.LOADED)
        elif box.main_face == _TOP:
            # From above, the free half of a half-covered carton looks just like a whole carton beside a taller one.
            beside = part_of(
                solids, i, (-x - _ABUTTING, -y - _ABUTTING, clear + _INSET), (x + _ABUTTING, y + _ABUTTING, ceiling)
            )
            if _occupied(frame, beside, box):
                box.reasons.append(Reason.MAY_BE_COVERED)


def _occupied(frame: Frame, part: Array, box: Box) -> bool:
    return area_inside(frame.depth, frame.camera.intrinsics, part, box.tolerance) > OBSTACLE_M2
