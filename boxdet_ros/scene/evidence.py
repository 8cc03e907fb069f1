"""Whether this frame bears out what memory or the catalogue says of a box."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import combine, moved, row, scaled
from boxdet_ros.core.solids import as_solids
from boxdet_ros.scene.space import EDGE_PX, FREE, HIDDEN, SURFACE, View, as_vector, state_at, survey

_SEEN_THROUGH = 0.1  # of the far end of the box
_END = 0.03
_GRID, _INNER = 7, 0.8  # looks along a face, and the share of it that they span
_LOOKS, _CONTRAST, _ACROSS, _REPEATS = 24, 0.05, 0.8, 0.5  # columns; of a mark; share of a line; correlation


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


class FaceStates(NamedTuple):
    """(N,) shares of each face's place that are seen through, seen as a surface, behind something, or have no depth."""

    free: Array
    surface: Array
    hidden: Array
    unknown: Array


@compiled
def face_states(view: View, solids: Array, faces: Array, margins: Array) -> FaceStates:
    """What a view says of one face of each of (N, 5, 3) solids, short of its rim."""
    shares = np.zeros((4, len(solids)))
    for n in range(len(solids)):
        solid, c, sign = solids[n], faces[n] // 2, 2.0 * (faces[n] % 2) - 1
        a, b = (c + 1) % 3, (c + 2) % 3
        for look in range(_GRID * _GRID):
            x, y = _INNER * (2 * (look % _GRID) / (_GRID - 1) - 1), _INNER * (2 * (look // _GRID) / (_GRID - 1) - 1)
            place = combine(
                row(solid, a), x * solid[4, a], row(solid, b), y * solid[4, b], row(solid, c), sign * solid[4, c]
            )
            state = state_at(view, moved(place, row(solid, 3), 1.0), scaled(row(solid, c), sign), margins[n])[0]
            shares[0 if state == FREE else 1 if state == SURFACE else 2 if state == HIDDEN else 3, n] += 1 / _GRID**2
    return FaceStates(shares[0], shares[1], shares[2], shares[3])


def may_be_a_stack(view: View, box: Box) -> bool:
    """Whether the front looks like that of like cartons on each other: a dark line crosses its middle, or its print
    repeats. The box's z axis points up.
    """
    front = min(range(4), key=lambda face: float(box.normal(face) @ box.position))
    (fx, fy, cx, cy), (height, width), sides = view.k, view.depth.shape, (box.rotation * box.size).T
    rows = 12 * min(max(round(float(box.size[2] * fx / box.position[2]) / 12), 2), 10)
    ups, alongs = (np.arange(rows)[:, None, None] + 0.5) / rows - 0.5, np.linspace(-0.45, 0.45, _LOOKS)[:, None]
    points = box.face_centre(front) + ups * sides[2] + alongs * sides[1 - front // 2]
    u, v = (points[..., :2] / points[..., 2:] * (fx, fy) + (cx, cy)).round().clip(0, (width - 1, height - 1)).T
    light = np.log(view.color[v.astype(int), u.astype(int)].sum(axis=2) + 30.0)
    waist = light[:, rows // 2 - 4 : rows // 2 + 4]
    if (waist[:, 2:-2].min(axis=1) < waist[:, [0, 1, -2, -1]].min(axis=1) - _CONTRAST).mean() > _ACROSS:
        return True
    light = np.diff(light[:, 1:-1].reshape(_LOOKS, -1, 2).mean(axis=2), axis=1)
    pairs = [(light[:, :-step].ravel(), light[:, step:].ravel()) for step in (rows // 4, rows // 6)]
    return any(a @ b > _REPEATS * max(a @ a, b @ b, len(a) * (_CONTRAST / 2) ** 2) for a, b in pairs)
