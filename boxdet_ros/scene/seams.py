"""Print and flap seams that the network took for outlines.

Small boxes seldom lie flush and in line on both sides unless they are alike, so unlike pieces that do, with no gap
between them, are one box. Shipping cartons often do: those are joined only across a faint line, and left in doubt
unless it is taped or, between unlike ones, shows no gap.
"""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import quantile, row
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.fit.model import Cuboid, side_length, to_camera, to_local, within
from boxdet_ros.fit.plane import Window
from boxdet_ros.scene.draft import Draft, Part, bounds
from boxdet_ros.scene.twins import is_among

_PARALLEL = 0.97
_FLUSH = 0.8  # tolerances
_IN_LINE, _UNLIKE = 0.15, 0.2  # of the shared width; of the longer length
_GAP, _DARK = 0.8, 0.8  # share of a line that is darker than this share of both its sides
_ACROSS_CELLS = np.linspace(-3, 3, 15)
_TAPED_SIDE = 0.12  # smaller cartons are folded or glued
_LARGE = 0.15
_ALONE, _FLAP = 0.45, 1.8  # share of a rim where depth falls away; a flap's length over its width
_ON_TAPE, _OFF_TAPE, _TAPE_CONTRAST = (0.008, 0.012, 0.016), (0.05, 0.055, 0.06), 0.04
_LOOKS = 24
_FAINT, _CLEAR = 0.8, 0.88  # of the outline around two like halves: that on a flap seam, and that on a gap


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


@compiled
def _in_line(a: Cuboid, b: Cuboid, tolerance: float) -> tuple[float, float, float]:
    """A `_Pair` if the main face of `b` continues a face of `a`; else zeros."""
    middle, own, sides, apart, normal = (
        to_local(a, to_camera(b, within(b, 0.5, 0.5, 1.0))),
        np.zeros(3),
        np.zeros(3),
        np.zeros(3),
        -1,
    )
    for axis in range(3):
        x, y, z = to_local(b, row(a.axes, axis))
        if max(abs(x), abs(y), abs(z)) < _PARALLEL:
            return 0.0, 0.0, 0.0
        own[axis], sides[axis] = side_length(a, axis), abs(x) * side_length(b, 0) + abs(y) * side_length(b, 1)
        apart[axis], normal = (
            abs(middle[axis] - a.faces[2 * axis] - own[axis] / 2),
            axis if abs(z) >= _PARALLEL else normal,
        )
    across = (normal + 1 + (apart[(normal + 1) % 3] > apart[(normal + 2) % 3])) % 3
    along = 3 - normal - across
    flush = abs(apart[normal] - own[normal] / 2) < _FLUSH * tolerance * (1 + (normal != 2))
    if not (flush and apart[across] + abs(own[across] - sides[across]) / 2 < _IN_LINE * own[across]):
        return 0.0, 0.0, 0.0
    return own[across], min(own[along], sides[along]), max(own[along], sides[along])


@compiled
def _border(regions: Regions, a: int, b: int, window: Window) -> tuple[Array, float]:
    """The (N, 2) cells of region `b` beside `a`, and the outline there as a share of that around both."""
    labels, outline, most = regions.labels, regions.outline, 4 * (window[2] - window[0] + window[3] - window[1])
    cells, rim, count, rims, total = np.empty((most, 2), np.int64), np.empty(most), 0, 0, 0.0
    for j in range(max(window[1], 1), min(window[3], len(labels) - 1)):
        for i in range(max(window[0], 1), min(window[2], labels.shape[1] - 1)):
            own, beside, outer, peak = labels[j, i], False, False, 0.0
            if own not in (a, b) or own == labels[j, i - 1] == labels[j, i + 1] == labels[j - 1, i] == labels[j + 1, i]:
                continue
            for v in range(j - 1, j + 2):
                for u in range(i - 1, i + 2):
                    beside, outer = beside or labels[v, u] == a, outer or labels[v, u] not in (a, b)
                    peak = max(peak, outline[v, u])
            if own == b and beside and count < most:
                cells[count, 0], cells[count, 1], count, total = i, j, count + 1, total + peak
            if outer and rims < most:
                rim[rims], rims = peak, rims + 1
    return cells[:count], total / (count * quantile(rim, rims, 0.5) + 1e-6)


def _across(draft: Draft, cells: Array, steps: Array) -> tuple[Array, Array]:
    """(S, K) brightness and depth at (S,) `steps` of a cell across a line of (N, 2) cells, at K places along it."""
    frame, regions = draft.frame, draft.regions
    places = cells[:: 1 + len(cells) // _LOOKS, None] + 0.5 + steps[:, None] * np.linalg.eigh(np.cov(cells.T))[1][:, 0]
    u, v = (places * regions.cell_px + regions.origin_px).astype(int).clip(0, np.array(frame.depth.shape[::-1]) - 1).T
    return frame.color[v, u].sum(axis=2) + 30.0, frame.depth[v, u]


def _is_taped(draft: Draft, cells: Array, fit: Fit, share: float) -> bool:
    """Whether a band, lighter or darker than the card, runs along a line, at least this `share` as wide as tape."""
    cell = draft.regions.cell_px[0] * fit.middle[2] / draft.frame.camera.fx
    steps = np.multiply.outer((-1, 1), np.r_[np.multiply(_ON_TAPE, share), _OFF_TAPE]).ravel() / cell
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
    if not (a.fit and b.fit):
        return None
    first, second = a.fit.cuboid, b.fit.cuboid
    pair = _Pair(*max(_in_line(first, second, a.fit.plane.tolerance), _in_line(second, first, b.fit.plane.tolerance)))
    if not pair.width:
        return None
    if not (pair.is_large if pair.is_alike else draft.drawn):
        return None
    if len(listed) and all(isinstance(part.verdict, Box) and is_among(part.verdict, listed) for part in (a, b)):
        widths, lengths = np.r_[listed, listed[:, ::-1]].T
        if not (lengths[np.abs(widths / pair.width - 1) < _IN_LINE] > pair.longer + pair.shorter / 2).any():
            return None
    cells, strength = _border(draft.regions, a.number, b.number, bounds([a, b]))
    if len(cells) < 4:
        return None
    if not pair.is_large:
        return None if _shows_gap(draft, cells, a.fit) else (strength, 0.0)
    # Two like halves that stand alone look like a lid's flaps, however clear the line between them.
    flaps = pair.is_alike and min(a.fit.edges.drop, b.fit.edges.drop) > _ALONE and pair.width > _FLAP * pair.shorter
    if strength > _CLEAR and not (flaps and draft.drawn):
        return None
    taped = pair.is_alike and _is_taped(draft, cells, a.fit, 0.55 if flaps else 1.0)
    if taped or draft.drawn:
        if strength < _FAINT or (flaps and taped):
            sure = taped if pair.is_alike else not _shows_gap(draft, cells, a.fit)
            return strength, float(not (sure and draft.drawn))
        draft.doubt(a, b)
    return None


def join_across_seams(draft: Draft, listed: Array) -> None:
    """The faintest go first. Parts with `listed` (N, 2) faces stay apart, unless a longer one holds both."""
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
