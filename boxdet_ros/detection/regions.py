"""Both heads' answers as one: the outline head says where cartons end, and the box head how sure each one is."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import MAX_DETECTIONS, Detections, Maps, Regions
from boxdet_ros.detection.basins import find_basins
from boxdet_ros.detection.relief import CELL_PX

_MIN_CELLS = 24


def as_regions(
    logits: Array, boxes: Detections, origin_px: tuple[float, float], every: Detections | None = None
) -> Detections:
    """A detection for each region, best first, in input pixels. `logits` (4, h, w) are those of `Maps`.

    `every` has the box head's boxes before repeats were suppressed.
    """
    maps, cell_px = Maps(*(1 / (1 + cv2.exp(-layer)) for layer in logits)), (float(CELL_PX),) * 2
    both = [boxes] if every is None else [boxes, every]
    cells = (np.concatenate([each.xyxy for each in both]) - origin_px * 2) / CELL_PX
    basins = find_basins(maps, cells, np.concatenate([each.scores for each in both]), len(boxes))
    numbers = np.flatnonzero(basins.cells >= _MIN_CELLS)
    xyxy = basins.xyxy[numbers] * CELL_PX + origin_px * 2
    drawn = ((basins.carton[numbers] - 0.2) / 0.7).clip(0, 1) * (basins.middle[numbers] / 0.6).clip(0, 1)
    scores = drawn * np.sqrt(0.15 + 0.85 * (basins.backing[numbers] / 0.8).clip(0, 1))
    doubts = np.max([basins.joined - 0.2, 1 - basins.parted, 1 - basins.backing / 0.5], axis=0)[numbers].clip(0, 1)
    regions = Regions(basins.labels, maps.outline, maps.crease, origin_px, cell_px)
    found = Detections(
        xyxy, scores, np.zeros(len(numbers), np.int64), boxes.names, None, regions, numbers, doubts, True
    )
    return found[np.argsort(-scores, kind="stable")[:MAX_DETECTIONS]]
