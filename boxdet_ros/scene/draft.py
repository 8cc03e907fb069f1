"""A frame's regions with a fit for each, which can be redrawn and fitted again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.detections import REPEATED, Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.fit.cuboid import Fit, fit_region
from boxdet_ros.fit.plane import Window
from boxdet_ros.fit.verdict import judge

_MIN_ROI_PX = 8
DOUBTFUL = 0.4
_STRICTER = 0.8  # a doubtful region must fit this much better


@dataclass(eq=False)
class Part:
    """One region: the `row` of the detection that it came from, its bounds in pixels and in cells, and its fit."""

    row: int
    number: int
    roi: list[float]
    window: list[int]
    doubt: float
    fit: Fit | None = None
    verdict: Box | Reason = Reason.BAD_ROI

    @property
    def is_sound(self) -> bool:
        """Whether a cuboid explains it well."""
        return isinstance(self.verdict, Box) and Reason.POOR_FIT not in self.verdict.reasons

    def touches(self, other: "Part") -> bool:
        """Whether their bounds meet, or have one cell between them."""
        (x1, y1, x2, y2), (left, top, right, bottom) = self.window, other.window
        return left <= x2 + 1 and x1 <= right + 1 and top <= y2 + 1 and y1 <= bottom + 1


class Fitted(NamedTuple):
    """A box in the camera frame with its main face on +z, the fit that it came from, and its region's number."""

    box: Box
    fit: Fit
    number: int


def bounds(parts: Sequence[Part]) -> Window:
    """Of all these parts, in cells."""
    x1, y1, x2, y2 = zip(*(part.window for part in parts), strict=True)
    return min(x1), min(y1), max(x2), max(y2)


class Draft:
    """`parts` are the regions as they stand. The labels in `regions` are its own copy."""

    def __init__(self, frame: Frame, found: Detections) -> None:
        if found.regions is None or found.numbers is None:
            raise ValueError("the detections have no regions; see `scene.rois.with_regions`")
        self.frame, self._found, self._redrawn = frame, found, False
        self.regions, self._names = found.regions._replace(labels=found.regions.labels.copy()), found.labels
        self._last = max(int(self.regions.labels.max()), int(found.numbers.max()))
        self.drawn = found.drawn
        doubts = np.zeros(len(found)) if found.doubts is None else found.doubts
        columns = (found.numbers, found.xyxy, self.regions.windows(found.numbers), doubts)
        self.parts = [
            self._fitted(Part(i, *row)) for i, row in enumerate(zip(*map(np.ndarray.tolist, columns), strict=True))
        ]

    def _fitted(self, part: Part) -> Part:
        frame, (height, width), (x1, y1, x2, y2) = self.frame, self.frame.depth.shape, part.roi
        if part.number == REPEATED:
            part.verdict = Reason.DUPLICATE
        elif min(x2, width) - max(x1, 0) >= _MIN_ROI_PX <= min(y2, height) - max(y1, 0):
            k, label, score = frame.camera.intrinsics, self._names[part.row], self.score(part)
            part.fit = fit_region(frame.depth, frame.color, k, self.regions, part.number, bounds([part]))
            strictness = 1 + _STRICTER * min(part.doubt / DOUBTFUL, 1) ** 2
            part.verdict = (
                judge(part.fit, frame.camera, label, score, part.roi, strictness) if part.fit else Reason.NO_DEPTH
            )
        if part.doubt > DOUBTFUL:
            self.doubt(part)
        return part

    def score(self, part: Part) -> float:
        """That of the detection that it came from."""
        return float(self._found.scores[part.row])

    def new_number(self) -> int:
        """One that no region has."""
        self._last += 1
        return self._last

    def fit(self, number: int, like: Part, doubt: float) -> Part:
        """The region that has this number now, with the class and score of another."""
        [window], origin, cell = self.regions.windows(np.array([number])), self.regions.origin_px, self.regions.cell_px
        return self._fitted(Part(like.row, number, (window * (cell * 2) + origin * 2).tolist(), window.tolist(), doubt))

    def cells(self, parts: Sequence[Part]) -> tuple[Array, tuple[int, int]]:
        """A view of the labels around these parts, and the column and row at which it starts."""
        x1, y1, x2, y2 = bounds(parts)
        return self.regions.labels[y1:y2, x1:x2], (x1, y1)

    def doubt(self, *parts: Part) -> None:
        """Bar these as ambiguous."""
        for part in parts:
            part.doubt = 1.0
            if isinstance(part.verdict, Box) and Reason.AMBIGUOUS not in part.verdict.reasons:
                part.verdict.reasons.append(Reason.AMBIGUOUS)

    def join(self, a: Part, b: Part, doubt: float) -> Part | None:
        """Make two parts one, if a cuboid explains that well."""
        labels = self.cells([a, b])[0]
        moved = labels == b.number
        labels[moved] = a.number
        if (whole := self.fit(a.number, a, doubt)).is_sound:
            self.exchange([a, b], [whole])
            return whole
        labels[moved] = b.number
        return None

    def exchange(self, old: Sequence[Part], new: Sequence[Part]) -> None:
        """Put some parts in the place of others."""
        self.parts = sorted([*(part for part in self.parts if part not in old), *new], key=lambda part: part.row)
        self._redrawn = True

    def detections(self) -> Detections:
        """One row for each part."""
        if not self._redrawn:
            return self._found
        rows, numbers, xyxy, doubts = map(
            np.array, zip(*((p.row, p.number, p.roi, p.doubt) for p in self.parts), strict=True)
        )
        return replace(self._found[rows].upright, xyxy=xyxy, regions=self.regions, numbers=numbers, doubts=doubts)
