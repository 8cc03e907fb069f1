"""Print and flap seams that the network took for outlines.

Two cartons seldom lie in one plane and in line on both sides unless they are alike, and then a gap shows between them
and no tape runs over it. Pieces that do are one carton.
"""

from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.scene.draft import Draft, Part
from boxdet_ros.scene.twins import is_among

_PARALLEL = 0.97
_FLUSH = 0.8  # tolerances
_IN_LINE, _UNLIKE = 0.15, 0.2  # of the shared width; of the longer length
_GAP, _DARK = 0.8, 0.8  # share of a line that is darker than this share of both its sides
_ACROSS_CELLS = np.linspace(-3, 3, 15)
_TAPED_SIDE = 0.12  # smaller cartons are folded or glued
_ON_TAPE, _OFF_TAPE, _TAPE_CONTRAST = (0.007, 0.011, 0.015), (0.05, 0.055, 0.06), 0.04
_LOOKS = 24


class _Pair(NamedTuple):
    """The `width` that two pieces share, the `shorter` of their lengths, and whether those are `alike`."""

    width: float
    shorter: float
    alike: bool


def _in_line(a: Fit, b: Fit) -> _Pair | None:
    """None unless the main face of `b` continues a face of `a`."""
    (axes, faces), (others, spans) = a.cuboid, b.cuboid
    turn = np.abs(axes @ others.T)
    if turn.max(axis=1).min() < _PARALLEL:
        return None
    normal, own, sides = int(turn[:, 2].argmax()), faces[1::2] - faces[::2], turn[:, :2] @ (spans[1:4:2] - spans[:4:2])
    apart = np.abs(axes @ b.middle - faces[::2] - own / 2)
    across, along = sorted({0, 1, 2} - {normal}, key=lambda axis: apart[axis])
    flush = abs(apart[normal] - own[normal] / 2) < _FLUSH * a.plane.tolerance * (1 + (normal != 2))
    if not (flush and apart[across] + abs(own[across] - sides[across]) / 2 < _IN_LINE * own[across]):
        return None
    shorter, longer = sorted((own[along], sides[along]))
    return _Pair(own[across], shorter, longer - shorter < _UNLIKE * longer)


def _is_false_line(draft: Draft, cells: Array, fit: Fit, taped: bool) -> bool:
    """Whether tape runs over a line of (N, 2) cells or, if it need not be `taped`, no gap shows there."""
    frame, regions = draft.frame, draft.regions
    across = np.linalg.eigh(np.cov(cells.T))[1][:, 0] * regions.cell_px
    line = (cells[:: 1 + len(cells) // _LOOKS] + 0.5) * regions.cell_px + regions.origin_px

    def read(steps: Array) -> tuple[Array, Array]:
        u, v = (line[:, None] + steps[:, None] * across).astype(int).clip(0, np.array(frame.depth.shape[::-1]) - 1).T
        return frame.color[v, u].sum(axis=2) + 30.0, frame.depth[v, u]

    if taped:
        cell = regions.cell_px[0] * fit.middle[2] / frame.camera.fx
        light = read(np.multiply.outer((-1, 1), (_ON_TAPE, _OFF_TAPE)).ravel() / cell)[0].reshape(2, 2, 3, -1)
        change = np.median(np.log(light[:, 0] / light[:, 1]).reshape(2, -1), axis=1)
        return bool(change.min() > _TAPE_CONTRAST or change.max() < -_TAPE_CONTRAST)
    light, z = read(_ACROSS_CELLS)
    dark = light[2:-2].min(axis=0) < _DARK * np.minimum(light[:2].max(axis=0), light[-2:].max(axis=0))
    return bool((dark | (z.max(axis=0) > np.maximum(z[0], z[-1]) + fit.plane.tolerance)).mean() <= _GAP)


def _seam(draft: Draft, a: Part, b: Part, listed: Array) -> tuple[float, float] | None:
    """The mean outline between two parts if they are one carton, and the doubt that joining them leaves."""
    if not (a.fit and b.fit and (pair := _in_line(a.fit, b.fit) or _in_line(b.fit, a.fit))):
        return None
    if pair.alike and (pair.width < _TAPED_SIDE or pair.shorter < _OFF_TAPE[-1]):
        return None
    if len(listed) and all(isinstance(part.verdict, Box) and is_among(part.verdict, listed) for part in (a, b)):
        return None
    labels, start = draft.cells([a, b])
    beside = cv2.dilate((labels == a.number).view(np.uint8), np.ones((3, 3))) & (labels == b.number)
    cells = np.argwhere(beside)[:, ::-1] + start
    if len(cells) < 4 or not _is_false_line(draft, cells, a.fit, pair.alike):
        return None
    return float(draft.regions.outline[cells[:, 1], cells[:, 0]].mean()), float(pair.alike)


def join_across_seams(draft: Draft, listed: Array) -> None:
    """The faintest go first. Parts that have the catalogue's faces, which are `listed` (N, 2), stay apart."""
    seams: dict[tuple[Part, Part], tuple[float, float]] = {}

    def look(part: Part, others: list[Part]) -> None:
        for other in filter(part.touches, others):
            if seam := _seam(draft, other, part, listed):
                seams[other, part] = seam

    for i, part in enumerate(draft.parts):
        look(part, draft.parts[:i])
    while seams:
        _, doubt = seams.pop(pair := min(seams, key=seams.__getitem__))
        if {*pair} <= {*draft.parts} and (whole := draft.join(*pair, doubt)):
            look(whole, [part for part in draft.parts if part is not whole])
