"""The pipeline against the simulator, in single looks."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.evaluation.poses import Truth
from boxdet_ros.io.frames import make_frame
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.shots import Shot
from boxdet_ros.sim.truth import is_loaded

_ROI_JITTER = 0.02
_IN_FULL_VIEW = 0.95


def truths(shot: Shot) -> list[Truth]:
    """The shot's cartons, in the camera frame."""
    loads = [is_loaded(carton.solid, shot.scene) for carton in shot.cartons]
    return [
        Truth(
            carton.camera_from_carton,
            carton.solid.size,
            carton.face,
            carton.face_visible >= _IN_FULL_VIEW and not loaded,
            loaded,
        )
        for carton, loaded in zip(shot.cartons, loads, strict=True)
    ]


def look(
    pipeline: Pipeline, shot: Shot, jitter: np.random.Generator | None, stamp_ns: int = 0, tf: bool = False
) -> Result:
    """With `jitter`, the true RoIs, disturbed by 2 %, take the network's place.

    Up is given roughly, or by `tf` exactly.
    """
    pose, frame = (
        shot.scene.world_from_camera,
        make_frame(shot.color, shot.depth_mm, shot.camera, Header(stamp_ns=stamp_ns)),
    )
    frame = replace(frame, fixed_from_camera=pose) if tf else replace(frame, up=(2 * pose[2, :3]).round())
    if jitter is None:
        return pipeline(frame)
    noise = jitter.normal(0, _ROI_JITTER, shot.rois.shape) * np.tile(shot.rois[:, 2:] - shot.rois[:, :2], 2)
    return pipeline(frame, Detections.from_rois(shot.rois + noise))
