"""What suction and two arms share: a grasp's frame, and the tests of a face and of the space by it. A box's z is up."""

import math

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box, Grasp
from boxdet_ros.core.pixels import Vector
from boxdet_ros.core.solids import part_of, touching
from boxdet_ros.scene.space import EDGE_PX, OBSTACLE_M2, Space, Survey, View, as_vector, occupied_area, survey

MAX_HIDDEN = 0.15  # of a face
MIN_SEEN = 0.5  # of a face or a cup's patch; the rest may be ordinary holes
_MAX_UNKNOWN_M3 = 0.03**3
# An edge is known if its sigma is under a length, or under a share of the edge. A cup goes on a patch that was seen,
# and the edges only centre it; hands go where the edges say that the sides are.
_KNOWN, CUP_SHARE, HAND_SHARE = 0.012, 0.25, 0.1
_ALONG = ((1, 2), (0, 2), (0, 1))

Corners = tuple[list[float], list[float]]


def in_doubt(box: Box, axis: int, share: float) -> bool:
    """Whether an edge is too poorly known."""
    sigma = max(box.face_sigma[axis].tolist())
    return box.size_source[axis] == "assumed" or sigma > max(_KNOWN, share * float(box.size[axis]))


def sides_of(box: Box, face: int) -> list[int]:
    """The axes along a face, the longer first."""
    a, b = _ALONG[face // 2]
    return [a, b] if box.size.item(a) >= box.size.item(b) else [b, a]


def grasp_on(box: Box, face: int, position: Array, quality: float, cups: tuple[int, ...] = ()) -> Grasp:
    """With x along the face's longer edge."""
    # On a top, x follows the box's own x, which tracking keeps from flipping when the sides are nearly equal.
    a, c = 0 if face == TOP else sides_of(box, face)[0], face // 2
    inward = 1 - 2 * (face % 2)
    return Grasp(
        position,
        box.rotation.take((a, 3 - a - c, c), axis=1) * (1, inward if (c + 1) % 3 == a else -inward, inward),
        quality,
        cups,
    )


def beside(box: Box, face: int, near: float, far: float, corners: Corners) -> tuple[Vector, Vector]:
    """The corners of the volume from `near` to `far` outside a face, and within `corners` along it."""
    (low, high), axis, half = map(list, corners), face // 2, float(box.size[face // 2]) / 2
    low[axis], high[axis] = (half + near, half + far) if face % 2 else (-half - far, -half - near)
    return as_vector(low), as_vector(high)


def survey_face(view: View, box: Box, solid: Array, face: int, corners: Corners) -> Survey:
    """Of the part of a face within `corners`."""
    return survey(view, solid, *beside(box, face, 0.0, 0.0, corners), face, 2 * box.tolerance)


def face_seen(view: View, box: Box, solid: Array, face: int) -> float:
    """The share of a face that shows, short of its blurred edges; 0 if too little does."""
    inset = EDGE_PX * float(box.position[2]) / view.k[0]
    half = [max(edge / 2 - inset, edge / 4) for edge in box.size.tolist()]
    found = survey_face(view, box, solid, face, ([-edge for edge in half], half))
    unknown = found.hidden + found.outside + found.blind + found.void
    return found.surface if unknown <= MAX_HIDDEN and found.surface >= MIN_SEEN else 0.0


def is_occupied(view: View, box: Box, solids: Array, i: int, volume: tuple[Vector, Vector]) -> bool:
    """Whether depth or another box is found in a volume, given in the box's coordinates."""
    part = part_of(solids, i, *volume)
    return bool(touching(part, solids, 0.0)) or occupied_area(view, part, box.tolerance) > OBSTACLE_M2


def is_unknown(space: Space, box: Box, solid: Array, volume: tuple[Vector, Vector]) -> bool:
    """Whether enough of a volume was never seen free to hold an obstacle."""
    size = math.prod(high - low for low, high in zip(*volume, strict=True))
    return size * space.unknown_share(solid, *volume, box.tolerance) > _MAX_UNKNOWN_M3
