"""A carton that something lies across shows as two regions. They are joined if one cuboid explains both."""

import itertools

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.scene.draft import Draft

_HIDDEN = 0.4  # of an edge
_IN_LINE = 0.25  # of a piece's width
_COPLANAR = 2.0  # tolerances
_SLACK = 0.1  # of a known edge


def _runs_on_to(fit: Fit, other: Fit, known: Array) -> bool:
    """Whether the other piece lies in line beyond a hidden edge, and no `known` face would end before it does."""
    axes, faces = fit.cuboid
    offset, sides = axes @ (other.middle - fit.middle), faces[1:4:2] - faces[:4:2]
    axis = int(np.abs(offset[:2] / sides).argmax())
    if fit.edges.hidden[2 * axis + (offset[axis] > 0)] < _HIDDEN or abs(offset[1 - axis]) > _IN_LINE * sides[1 - axis]:
        return False
    lengths = np.r_[known[:, 0], known[:, 1]][np.abs(np.r_[known[:, 1], known[:, 0]] / sides[1 - axis] - 1) < _SLACK]
    long_enough = not len(lengths) or lengths.max() > abs(offset[axis]) + sides[axis] / 2
    return bool(long_enough and abs(offset[2]) < _COPLANAR * fit.plane.tolerance + _SLACK * abs(offset[axis]))


def join_pieces(draft: Draft, known: Array) -> None:
    """`known` (N, 2) are the faces of the catalogue and of like cartons."""
    pieces = [(part, part.fit) for part in draft.parts if part.fit and part.fit.edges.hidden.max() >= _HIDDEN]
    for (a, first), (b, second) in itertools.combinations(pieces, 2):
        if _runs_on_to(first, second, known) and _runs_on_to(second, first, known) and {a, b} <= {*draft.parts}:
            draft.join(a, b, max(a.doubt, b.doubt))
