"""All of a frame's regions to boxes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.scene.draft import Draft, Fitted
from boxdet_ros.scene.neighbours import among_neighbours
from boxdet_ros.scene.pieces import join_pieces, join_scraps
from boxdet_ros.scene.seams import join_across_seams
from boxdet_ros.scene.station import Reference
from boxdet_ros.scene.tiling import tile_surfaces
from boxdet_ros.scene.twins import repeated_faces

_NO_FACES = np.empty((0, 2))


class Known(NamedTuple):
    """What is known before a frame: the catalogue's `listed` (N, 2) faces; those `learned` from picks, which may be
    the `only` ones of this load; the `station`, which is no box; and how earlier looks `revise` what the network drew.
    """

    listed: Array = _NO_FACES
    learned: Array = _NO_FACES
    only: bool = False
    station: Reference | None = None
    revise: Callable[[Draft], None] | None = None


def fit_boxes(
    frame: Frame, detections: Detections, prior: Known | None = None
) -> tuple[Detections, list[Fitted], list[Rejection]]:
    """Fit each detection, which must have a region.

    Returns the detections as sizes and occlusions have regrouped them, their boxes, and those that gave none.
    """
    listed, learned, only, station, revise = prior or Known()
    if not len(detections):
        return detections, [], []
    draft = Draft(frame, detections)
    join_across_seams(draft, np.vstack([listed, learned]))
    if draft.drawn:
        join_scraps(draft)
        if revise:
            revise(draft)
    boxes = [part.verdict for part in draft.parts if isinstance(part.verdict, Box)]
    known = np.vstack([listed if len(listed) or not draft.drawn else repeated_faces(boxes), learned])
    tile_surfaces(draft, known, firm=only or len(listed) > 0)
    if only:
        tile_surfaces(draft, learned, firm=True, only=True)
    if draft.drawn:
        join_pieces(draft, known)
    fitted = [Fitted(p.verdict, p.fit, p.number) for p in draft.parts if isinstance(p.verdict, Box) and p.fit]
    rejected = [Rejection(p.roi, p.verdict) for p in draft.parts if not isinstance(p.verdict, Box)]
    fitted, fixtures = station.without_fixtures(fitted) if station else (fitted, [])
    fitted, pictures = among_neighbours(fitted)
    return draft.detections(), fitted, rejected + fixtures + pictures
