"""What the 2D stage hands to the 3D stage."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array

MAX_DETECTIONS = 1000


class Maps(NamedTuple):
    """What the outline head says of each place: is it on a carton, on a carton's outline, on the fold between two of
    its faces, and how near its middle.
    """

    carton: Any
    outline: Any
    crease: Any
    middle: Any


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
    """

    xyxy: Array
    scores: Array
    classes: Array
    names: tuple[str, ...] = ("box",)
    rotated: Array | None = None

    @classmethod
    def from_rois(cls, xyxy: Array) -> "Detections":
        """RoIs from a detector of the user's own, taken as certain."""
        xyxy = np.asarray(xyxy, np.float64).reshape(-1, 4)
        return cls(xyxy, np.ones(len(xyxy)), np.zeros(len(xyxy), np.int64))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Detections":
        rotated = None if self.rotated is None else self.rotated[rows]
        return Detections(self.xyxy[rows], self.scores[rows], self.classes[rows], self.names, rotated)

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
