"""When material is left and nothing is pickable, time is spent before giving up."""

import numpy as np

from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.result import Result
from boxdet_ros.detection.view import View, view_around

# What a better look may change.
_OPEN = {
    Reason.UNEXPLAINED,
    Reason.NO_RECTANGLE,
    Reason.NO_EDGES,
    Reason.NOT_A_CUBOID,
    Reason.CURVED,
    Reason.FLAT,
    Reason.EDGE_NOT_SEEN,
    Reason.POOR_FIT,
    Reason.AMBIGUOUS,
    Reason.LOADED,
    Reason.MAY_BE_COVERED,
    Reason.UNLISTED,
    Reason.FACE_HIDDEN,
    Reason.NO_FLAT_PATCH,
}
SURE_SCORE = 0.55  # each further try is another chance of a false box
_ZOOMS = (1.25, 0.8)  # of the network's usual input


def closer_views(frame: Frame, result: Result) -> list[View]:
    """Other ways to look at all that is left; none if they have no chance."""
    if not any(each.reason in _OPEN for each in result.in_the_way):
        return []
    xyxy, zoom = view_around(
        frame.color, np.array([box.roi for box in result.boxes] + [each.roi for each in result.in_the_way])
    )
    return [View(xyxy, zoom * closer) for closer in _ZOOMS]
