"""Whether this frame bears out what memory or the catalogue says of a box."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.solids import as_solids
from boxdet_ros.scene.space import EDGE_PX, View, as_vector, survey

_SEEN_THROUGH = 0.1  # of the far end of the box
_END = 0.03
_GONE = 0.5  # of a face
_WAIST, _LINE, _ACROSS, _LOOKS = 0.008, 0.12, 0.85, 24  # metres from the middle; contrast; share of the width


def seen_through(view: View, box: Box, axis: int, size: float) -> bool:
    """Whether the camera sees free space where the box would end, if it were `size` long along `axis`."""
    margin = 2 * box.tolerance + EDGE_PX * float(box.position[2]) / view.k[0]
    low, high = box.face_sigma[axis].tolist()
    sign = 1 - 2 * (box.main_face % 2) if axis == box.main_face // 2 else 1 if high > low else -1
    half = [max(edge / 2 - margin, 0.0) for edge in box.size.tolist()]
    near, far = [-edge for edge in half], half
    end = size - float(box.size[axis]) / 2 - margin
    near[axis], far[axis] = sign * (end - min(_END, size / 4)), sign * end
    return survey(view, as_solids([box])[0], as_vector(near), as_vector(far), -1, margin).free > _SEEN_THROUGH


def is_gone(view: View, solid: Array, face: int, tolerance: float) -> bool:
    """Whether the camera sees through the place where a face of a (5, 3) solid was."""
    low, high = (-solid[4]).tolist(), solid[4].tolist()
    low[face // 2] = high[face // 2] = (high if face % 2 else low)[face // 2]
    return survey(view, solid, as_vector(low), as_vector(high), face, 2 * tolerance).free > _GONE


def has_waistline(view: View, box: Box) -> bool:
    """Whether a level line runs right across the middle of the front, as where two like cartons are stacked.

    The box's z axis points up.
    """
    front = min(range(4), key=lambda face: float(box.normal(face) @ box.position))
    axis, (fx, fy, cx, cy), (height, width) = 1 - front // 2, view.k, view.depth.shape
    pixel = float(box.position[2]) / fx
    ups, alongs = (
        np.arange(-_WAIST - pixel, _WAIST + 2 * pixel, pixel),
        np.linspace(-0.45, 0.45, _LOOKS) * box.size[axis],
    )
    points = box.face_centre(front) + ups[:, None, None] * box.rotation[:, 2] + alongs[:, None] * box.rotation[:, axis]
    u, v = (
        (points[..., :2] / points[..., 2:] * (fx, fy) + (cx, cy)).round().clip(0, (width - 1, height - 1)).astype(int).T
    )
    light = np.log(view.color[v, u].sum(axis=2) + 30.0)
    steps = np.abs(light[:, 2:] - light[:, :-2]) > _LINE
    return bool((steps[:, 1:] | steps[:, :-1]).mean(axis=0).max() > _ACROSS)
