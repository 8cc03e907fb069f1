"""All that the pipeline says about one frame."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Header
from boxdet_ros.core.surface import Surface
from boxdet_ros.core.transform import apply

Scene = Literal["boxes", "sheet", "empty", "unknown"]
Outcome = Literal["went", "stayed", "moved", "took_neighbour"]


@dataclass(frozen=True)
class LastPick:
    """What became of the box `id`, as the frame at `stamp_ns` showed. `size` is length, width and height, with None for
    what could not be measured. `along` are the ids of boxes that went with it.
    """

    id: str
    outcome: Outcome
    stamp_ns: int
    size: tuple[float | None, ...] = (None, None, None)
    along: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hindrance:
    """Something that is left while nothing is pickable. `id` is its box's, if it has one."""

    reason: str
    roi: list[float]
    position: Array
    id: str = ""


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
    surfaces: list[Surface] = field(default_factory=list)
    last_pick: LastPick | None = None
    in_the_way: list[Hindrance] = field(default_factory=list)

    def moved(self, frame_id: str, transform: Array) -> "Result":
        """A copy in another frame, given `other_from_own` (4, 4)."""
        return replace(
            self,
            frame_id=frame_id,
            target_from_camera=transform @ self.target_from_camera,
            boxes=[box.moved(transform) for box in self.boxes],
            surfaces=[surface.moved(transform) for surface in self.surfaces],
            in_the_way=[replace(each, position=apply(transform, each.position)) for each in self.in_the_way],
        )

    @classmethod
    def failed(cls, header: Header, error: FrameError) -> "Result":
        """The result of a frame that could not be used."""
        return cls(header, header.frame_id, status=error.status, message=str(error))
