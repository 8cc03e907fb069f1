"""All that the pipeline says about one frame."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Header

Scene = Literal["boxes", "sheet", "empty", "unknown"]


@dataclass(frozen=True)
class Result:
    """`boxes` are in the frame `frame_id`, pickable ones first and best first. `status` is "ok" or names a fault.

    `scene` is "empty" only if the support itself was seen, with nothing on it.
    """

    header: Header
    frame_id: str
    detections: Detections = field(default_factory=lambda: Detections.from_rois(np.empty((0, 4))))
    boxes: list[Box] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    unexplained_m2: float = 0.0
    target_from_camera: Array = field(default_factory=lambda: np.eye(4))
    timing_ms: dict[str, float] = field(default_factory=lambda: {"detect": 0.0, "fit": 0.0, "total": 0.0})
    status: str = "ok"
    message: str = ""
    scene: Scene = "unknown"

    @classmethod
    def failed(cls, header: Header, error: FrameError) -> "Result":
        """The result of a frame that could not be used."""
        return cls(header, header.frame_id, status=error.status, message=str(error))
