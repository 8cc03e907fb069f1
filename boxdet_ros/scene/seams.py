"""Print and flap seams that the network took for outlines.

Wherever two pieces lie flush and in line, a small classifier weighs all that is seen of the line between them, at the
frame's full resolution. `models/fit_seams.py` fits it, on rendered frames.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.scene.draft import Draft, Part
from boxdet_ros.scene.lines import IN_LINE, Line, read_line
from boxdet_ros.scene.space import View
from boxdet_ros.scene.twins import are_among

WEIGHTS = Path(__file__).parent.parent / "models/seams.json"
# The chance that two pieces are one carton: from which they are in doubt, joined, and joined beyond doubt.
_DOUBT, _JOIN, _SURE = 0.25, 0.4, 0.62
_GIVEN = 0.8  # the score that an RoI from elsewhere counts as
_TAPE = 0.05  # contrast
_ALONE, _FLAP, _ALIKE, _GROOVE, _TAPED = 0.42, 1.8, 0.8, 0.3, 0.12


class Seam(NamedTuple):
    """Two parts, the `line` between them, and the classifier's input."""

    a: Part
    b: Part
    line: Line
    evidence: list[float]


def find_seams(draft: Draft, part: Part, others: Sequence[Part]) -> Iterator[Seam]:
    """Between one part and each of the others that it continues."""
    view = View.of(draft.frame)
    for other in filter(part.touches, others):
        if (a := other.fit) and (b := part.fit):
            line = read_line(view, draft.regions, a.cuboid, b.cuboid, a.plane.tolerance) or read_line(
                view, draft.regions, b.cuboid, a.cuboid, b.plane.tolerance
            )
            if line:
                unsure = sorted(1 - (draft.score(each) if draft.drawn else _GIVEN) for each in (other, part))
                more = (
                    1 - line.shorter / line.longer,
                    min(a.edges.drop, b.edges.drop),
                    b.plane.noise / b.plane.tolerance,
                )
                yield Seam(other, part, line, [*line, *more, *unsure])


def all_seams(draft: Draft) -> list[Seam]:
    """Between each two parts, once."""
    return [seam for i, part in enumerate(draft.parts) for seam in find_seams(draft, part, draft.parts[:i])]


@cache
def _weights() -> dict[str, Array]:
    return {name: np.array(values) for name, values in json.loads(WEIGHTS.read_bytes()).items()}


def chances(evidence: Array, weights: dict[str, Array]) -> Array:
    """(N,) for (N, K) rows of `Seam.evidence`."""
    hidden = np.arcsinh(evidence / weights["scales"]) @ weights["first"] + weights["first_bias"]
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * (hidden.clip(0) @ weights["second"] + weights["second_bias"])))


def _are_flaps(seam: Seam) -> bool:
    """Two like, long halves that stand alone with no groove between them. Few rendered frames have such a pair, and
    nearly every real one is the lid of a shipping carton.
    """
    line, alone = seam.line, all(part.fit and part.fit.edges.drop > _ALONE for part in seam[:2])
    shaped = line.shorter > _ALIKE * line.longer and line.width > max(_FLAP * line.shorter, _TAPED)
    return alone and shaped and line.sunk < _GROOVE


def _are_listed(seam: Seam, listed: Array) -> bool:
    """Whether both have `listed` (N, 2) faces, and no longer one would hold the two."""
    if are_among([part.verdict for part in seam[:2] if isinstance(part.verdict, Box)], listed).sum() < 2:
        return False
    (widths, lengths), line = np.r_[listed, listed[:, ::-1]].T, seam.line
    return not (lengths[np.abs(widths / line.width - 1) < IN_LINE] > line.longer + line.shorter / 2).any()


def join_across_seams(draft: Draft, listed: Array) -> None:
    """The likeliest go first. `listed` (N, 2) are the faces that cartons here are known to have.

    RoIs that were given are overruled only across tape, and the box is then not picked.
    """
    waiting: list[tuple[float, Seam]] = []

    def weigh(seams: list[Seam]) -> None:
        found = chances(np.array([seam.evidence for seam in seams]), _weights()).tolist() if seams else []
        found = [
            max(chance, _SURE * (draft.drawn and _are_flaps(seam))) for chance, seam in zip(found, seams, strict=True)
        ]
        waiting.extend(
            (chance, seam)
            for chance, seam in zip(found, seams, strict=True)
            if chance > _DOUBT and (draft.drawn or seam.line.tape > _TAPE) and not _are_listed(seam, listed)
        )
        waiting.sort(key=lambda entry: entry[0])

    weigh(all_seams(draft))
    while waiting:
        chance, (a, b, _, _) = waiting.pop()
        if not {a, b} <= {*draft.parts}:
            continue
        if chance > _JOIN and (whole := draft.join(a, b, float(chance < _SURE or not draft.drawn))):
            weigh(list(find_seams(draft, whole, [part for part in draft.parts if part is not whole])))
        else:
            draft.doubt(a, b)
