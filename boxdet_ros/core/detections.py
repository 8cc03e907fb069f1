"""What the 2D stage hands to the 3D stage."""

from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array

MAX_DETECTIONS = 1000


@dataclass(frozen=True)
class Detections:
    """`xyxy` (N, 4) in pixels, measured from the image's corner; `scores` (N,) from 0 to 1; `classes` (N,) into
    `names`.
    """

    xyxy: Array
    scores: Array
    classes: Array
    names: tuple[str, ...] = ("box",)

    @classmethod
    def from_rois(cls, xyxy: Array) -> "Detections":
        """RoIs from a detector of the user's own, taken as certain."""
        xyxy = np.asarray(xyxy, np.float64).reshape(-1, 4)
        return cls(xyxy, np.ones(len(xyxy)), np.zeros(len(xyxy), np.int64))

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def labels(self) -> list[str]:
        """The class name of each detection."""
        return [self.names[index] for index in self.classes.tolist()]
