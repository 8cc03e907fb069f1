"""All of a frame's regions to boxes."""

from typing import NamedTuple

from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.fit.cuboid import Fit, fit_region
from boxdet_ros.fit.verdict import judge

_MIN_ROI_PX = 8
_DOUBTFUL = 0.4


class Fitted(NamedTuple):
    """A box in the camera frame with its main face on +z, the fit that it came from, and its region's number."""

    box: Box
    fit: Fit
    number: int


def fit_boxes(frame: Frame, detections: Detections) -> tuple[list[Fitted], list[Rejection]]:
    """One fit for each detection, which must have a region; and those that gave no box."""
    fitted, rejected, regions = [], [], detections.regions
    if not len(detections):
        return [], []
    if regions is None or detections.numbers is None:
        raise ValueError("the detections have no regions; see `scene.rois.with_regions`")
    doubts = [0.0] * len(detections) if detections.doubts is None else detections.doubts.tolist()
    for roi, window, number, label, score, doubt in zip(
        detections.xyxy.tolist(),
        regions.windows(detections.numbers).tolist(),
        detections.numbers.tolist(),
        detections.labels,
        detections.scores.tolist(),
        doubts,
        strict=True,
    ):
        if not (roi[2] - roi[0] >= _MIN_ROI_PX and roi[3] - roi[1] >= _MIN_ROI_PX):
            rejected.append(Rejection(roi, Reason.BAD_ROI))
        elif (
            fit := fit_region(frame.depth, frame.color, frame.camera.intrinsics, regions, number, (*window,))
        ) is None:
            rejected.append(Rejection(roi, Reason.NO_DEPTH))
        elif isinstance(box := judge(fit, frame.camera, label, score, roi), Reason):
            rejected.append(Rejection(roi, box))
        else:
            box.reasons += [Reason.AMBIGUOUS] * (doubt > _DOUBTFUL)
            fitted.append(Fitted(box, fit, number))
    return fitted, rejected
