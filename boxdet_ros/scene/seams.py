"""Print and flap seams that the network took for outlines.

Small boxes seldom lie flush and in line on both sides unless they are alike, so unlike pieces that do, with no gap
between them, are one box. Shipping cartons often do: those are joined only across a faint line, and left in doubt.
"""

import math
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
_LARGE = 0.15
_ON_TAPE, _OFF_TAPE, _TAPE_CONTRAST = (0.008, 0.012, 0.016), (0.05, 0.055, 0.06), 0.04
_LOOKS = 24
_FAINT, _CLEAR = 0.8, 0.88  # of the outline around two like halves: that on a flap seam, and that on a gap
_THREE = np.ones((3, 3), np.uint8)


class _Pair(NamedTuple):
    """The `width` that two pieces share, and their lengths."""

    width: float
    shorter: float
    longer: float

    @property
    def is_alike(self) -> bool:
        """Whether they are as long as each other."""
        return self.longer - self.shorter < _UNLIKE * self.longer

    @property
    def is_large(self) -> bool:
        """Whether they could be shipping cartons in a row, of one size or of any."""
        in_step = abs(math.remainder(self.longer, self.shorter)) < _UNLIKE * self.shorter
        return self.width > _TAPED_SIDE and self.shorter > (_OFF_TAPE[-1] if in_step else _LARGE)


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
    return _Pair(own[across], *sorted((own[along], sides[along])))


def _across(draft: Draft, cells: Array, steps: Array) -> tuple[Array, Array]:
    """(S, K) brightness and depth at (S,) `steps` of a cell across a line of (N, 2) cells, at K places along it."""
    frame, regions = draft.frame, draft.regions
    places = cells[:: 1 + len(cells) // _LOOKS, None] + 0.5 + steps[:, None] * np.linalg.eigh(np.cov(cells.T))[1][:, 0]
    u, v = (places * regions.cell_px + regions.origin_px).astype(int).clip(0, np.array(frame.depth.shape[::-1]) - 1).T
    return frame.color[v, u].sum(axis=2) + 30.0, frame.depth[v, u]


def _is_taped(draft: Draft, cells: Array, fit: Fit) -> bool:
    """Whether a band, lighter or darker than the card, runs along both sides of a line."""
    cell = draft.regions.cell_px[0] * fit.middle[2] / draft.frame.camera.fx
    steps = np.multiply.outer((-1, 1), (_ON_TAPE, _OFF_TAPE)).ravel() / cell
    light = _across(draft, cells, steps)[0].reshape(2, 2, len(_ON_TAPE), -1)
    change = np.median(np.log(light[:, 0] / light[:, 1]), axis=2)
    return bool(change.min() > _TAPE_CONTRAST or change.max() < -_TAPE_CONTRAST)


def _shows_gap(draft: Draft, cells: Array, fit: Fit) -> bool:
    """Whether a line is dark, or a groove."""
    light, z = _across(draft, cells, _ACROSS_CELLS)
    dark = light[2:-2].min(axis=0) < _DARK * np.minimum(light[:2].max(axis=0), light[-2:].max(axis=0))
    return bool((dark | (z.max(axis=0) > np.maximum(z[0], z[-1]) + fit.plane.tolerance)).mean() > _GAP)


def _seam(draft: Draft, a: Part, b: Part, listed: Array) -> tuple[float, float] | None:
    """If two parts are one carton, the outline between them as a share of that around them, and the doubt left."""
    if not (a.fit and b.fit and (pair := _in_line(a.fit, b.fit) or _in_line(b.fit, a.fit))):
        return None
    if not (pair.is_large if pair.is_alike else draft.drawn):
        return None
    if len(listed) and all(isinstance(part.verdict, Box) and is_among(part.verdict, listed) for part in (a, b)):
        return None
    labels, start = draft.cells([a, b])
    first, second = ((labels == part.number).view(np.uint8) for part in (a, b))
    line = cv2.dilate(first, _THREE) & second > 0
    if line.sum() < 4:
        return None
    outline = cv2.dilate(draft.regions.outline[start[1] :, start[0] :][: len(labels), : labels.shape[1]], _THREE)
    rim = cv2.erode(first | second, _THREE, borderValue=0) < first | second
    strength = float(outline[line].mean() / (np.median(outline[rim]) + 1e-6))
    cells = np.argwhere(line)[:, ::-1] + start
    if not pair.is_large:
        return None if _shows_gap(draft, cells, a.fit) else (strength, 0.0)
    taped = strength < _CLEAR and pair.is_alike and _is_taped(draft, cells, a.fit)
    if strength < _CLEAR and (taped or draft.drawn):
        if strength < _FAINT:
            return strength, float(not (taped and draft.drawn))
        draft.doubt(a, b)
    return None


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
