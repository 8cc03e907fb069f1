"""What the 2D stage hands to the 3D stage."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled

MAX_DETECTIONS = 1000
REPEATED = -1  # in place of a region's number, where another detection has taken the same carton


class Maps(NamedTuple):
    """What the outline head says of each place: is it on a carton, on a carton's outline, on the fold between two of
    its faces, and how near its middle.
    """

    carton: Any
    outline: Any
    crease: Any
    middle: Any


@compiled
def _bounds(labels: Array, highest: int) -> Array:
    bounds = np.zeros((highest + 1, 4), np.int64)
    for j in range(labels.shape[0]):
        for i in range(labels.shape[1]):
            n = labels[j, i]
            if 0 < n <= highest:
                if not bounds[n, 3]:
                    bounds[n, 0], bounds[n, 1] = i, j
                bounds[n, 0], bounds[n, 2], bounds[n, 3] = min(bounds[n, 0], i), max(bounds[n, 2], i + 1), j + 1
    return bounds


class Regions(NamedTuple):
    """Which carton each cell of a grid shows: `labels` (h, w) int32, 0 for none; and two of its `Maps`, float32.

    The grid's corner is at `origin_px` from the image's corner, and a cell is `cell_px` across and down.
    """

    labels: Array
    outline: Array
    crease: Array
    origin_px: tuple[float, float]
    cell_px: tuple[float, float]

    @classmethod
    def from_labels(cls, labels: Array, origin_px: tuple[float, float], cell_px: tuple[float, float]) -> "Regions":
        """Masks from elsewhere, whose borders are taken as outlines."""
        border = cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        blank = np.zeros(labels.shape, np.float32)
        return cls(np.ascontiguousarray(labels, np.int32), blank + border, blank, origin_px, cell_px)

    def window(self, xyxy: Array) -> Array:
        """(..., 4) bounds in pixels to the cells that they touch."""
        cells = (xyxy - self.origin_px * 2) / (self.cell_px * 2)
        return (
            np.floor(np.add(cells, (1e-6, 1e-6, 1 - 1e-6, 1 - 1e-6)))
            .clip(0, self.labels.shape[::-1] * 2)
            .astype(np.int64)
        )

    def windows(self, numbers: Array) -> Array:
        """(N, 4) bounds of these regions, in cells; empty for one that has none."""
        return np.asarray(_bounds(self.labels, numbers.max(initial=0))[numbers.clip(0)])

    def polygons(self, number: int, window: list[int]) -> list[Array]:
        """(K, 2) pixels around each part of a region, given its row of `windows`."""
        x1, y1, x2, y2 = window
        # Contours run through the middles of cells; with a row and a column added, they run along their corners.
        mask = cv2.dilate(np.pad(self.labels[y1:y2, x1:x2] == number, (0, 1)).view(np.uint8), np.ones((2, 2), np.uint8))
        contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [(cv2.approxPolyDP(c, 1.0, True)[:, 0] + (x1, y1)) * self.cell_px + self.origin_px for c in contours]


def enclosing_rectangles(shapes: Iterable[Array]) -> Array:
    """(N, 5) the smallest rotated box around each set of (K, 2) points."""
    found = (cv2.minAreaRect(shape.astype(np.float32)) for shape in shapes)
    return np.array([(*centre, *size, np.radians(angle)) for centre, size, angle in found]).reshape(-1, 5)


def rectangle_corners(rotated: Array) -> Array:
    """(N, 4, 2) corners of (N, 5) rotated boxes, clockwise on the screen."""
    turned = (rotated[:, 2:3] * (-1, 1, 1, -1) + rotated[:, 3:4] * (-1j, -1j, 1j, 1j)) / 2 * np.exp(1j * rotated[:, 4:])
    return np.ascontiguousarray(np.stack([turned.real, turned.imag], axis=2) + rotated[:, None, :2])


@dataclass(frozen=True)
class Detections:
    """`xyxy` (N, 4) in pixels, measured from the image's corner; `scores` (N,) from 0 to 1; `classes` (N,) into
    `names`.

    `rotated` (N, 5), from a model that gives it, is cx, cy, w, h and the angle in radians from +x towards +y.

    With `regions`, `numbers` (N,) is each row's label in them, and `doubts` (N,) from 0 to 1 how likely it is that the
    region is only part of a carton, or holds two. Regions are `drawn` if outlines alone gave them, with no RoI or mask.
    """

    xyxy: Array
    scores: Array
    classes: Array
    names: tuple[str, ...] = ("box",)
    rotated: Array | None = None
    regions: Regions | None = None
    numbers: Array | None = None
    doubts: Array | None = None
    drawn: bool = False

    @classmethod
    def from_rois(cls, xyxy: Array) -> "Detections":
        """RoIs from a detector of the user's own, taken as certain."""
        xyxy = np.asarray(xyxy, np.float64).reshape(-1, 4)
        return cls(xyxy, np.ones(len(xyxy)), np.zeros(len(xyxy), np.int64))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Detections":
        columns = ("xyxy", "scores", "classes", "rotated", "numbers", "doubts")
        return replace(
            self, **{name: all_rows[rows] for name in columns if (all_rows := getattr(self, name)) is not None}
        )

    @property
    def outlines(self) -> list[list[Array]]:
        """For each row, a (K, 2) polygon in pixels around each part of its region; none without regions."""
        if self.regions is None or self.numbers is None:
            return [[] for _ in self.xyxy]
        windows = self.regions.windows(self.numbers).tolist()
        return list(map(self.regions.polygons, self.numbers.tolist(), windows))

    @property
    def upright(self) -> "Detections":
        """The same without rotated boxes."""
        return replace(self, rotated=None)

    @property
    def corners(self) -> Array:
        """(N, 4, 2), clockwise on the screen: of the rotated boxes if there are any."""
        if self.rotated is None:
            return np.ascontiguousarray(self.xyxy[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], np.float64)
        return rectangle_corners(self.rotated)

    @property
    def labels(self) -> list[str]:
        """The class name of each detection."""
        return [self.names[index] for index in self.classes.tolist()]
