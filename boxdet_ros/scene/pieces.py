"""Pieces of one carton, which something across it or its print has parted. They join if one cuboid explains both."""

import itertools

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.scene.draft import Draft, Part

_HIDDEN = 0.4  # of an edge
_IN_LINE = 0.25  # of a piece's width
_COPLANAR = 2.0  # tolerances
_PARALLEL, _BORDER = 0.95, 0.5  # cosine; of a scrap's side
_SLACK = 0.1  # of a known edge


def _runs_on_to(fit: Fit, other: Fit, known: Array) -> bool:
    """Whether the other piece lies in line beyond a hidden edge, and no `known` face would end before it does."""
    axes, faces = fit.cuboid
    offset, sides = axes @ np.subtract(other.middle, fit.middle), faces[1:4:2] - faces[:4:2]
    axis = int(np.abs(offset[:2] / sides).argmax())
    if fit.edges.hidden[2 * axis + (offset[axis] > 0)] < _HIDDEN or abs(offset[1 - axis]) > _IN_LINE * sides[1 - axis]:
        return False
    lengths = known[np.abs(known[:, ::-1] / sides[1 - axis] - 1) < _SLACK]
    long_enough = not len(lengths) or lengths.max() > abs(offset[axis]) + sides[axis] / 2
    return bool(long_enough and abs(offset[2]) < _COPLANAR * fit.plane.tolerance + _SLACK * abs(offset[axis]))


def join_pieces(draft: Draft, known: Array) -> None:
    """`known` (N, 2) are the faces of the catalogue and of like cartons."""
    pieces = [(part, part.fit) for part in draft.parts if part.fit and part.fit.edges.hidden.max() >= _HIDDEN]
    for (a, first), (b, second) in itertools.combinations(pieces, 2):
        if _runs_on_to(first, second, known) and _runs_on_to(second, first, known) and {a, b} <= {*draft.parts}:
            draft.join(a, b, max(a.doubt, b.doubt))


def _meets(draft: Draft, scrap: Part, other: Part) -> bool:
    """Whether most of a scrap's main face lies on a face of the other, and they share a border."""
    if not (scrap.fit and other.fit and scrap.touches(other)):
        return False
    (axes, faces), along = other.fit.cuboid, other.fit.cuboid.axes @ scrap.fit.cuboid.axes[2]
    axis = int(np.abs(along).argmax())
    rise = axes[axis] @ scrap.fit.middle - faces[2 * axis + (along[axis] > 0)]
    if abs(along[axis]) < _PARALLEL or abs(rise) > other.fit.plane.tolerance * (1 + (axis != 2)):
        return False
    labels = draft.cells([scrap, other])[0]
    own = (labels == scrap.number).view(np.uint8)
    return bool(
        (labels[cv2.dilate(own, np.ones((3, 3), np.uint8)) > 0] == other.number).sum() > _BORDER * own.sum() ** 0.5
    )


def join_scraps(draft: Draft) -> None:
    """Print that runs any way leaves pieces that are no cuboids. Two of those join if together they make one."""
    for a, b in itertools.permutations([part for part in draft.parts if not part.is_sound], 2):
        if {a, b} <= {*draft.parts} and _meets(draft, b, a):
            draft.join(a, b, 0.0)
