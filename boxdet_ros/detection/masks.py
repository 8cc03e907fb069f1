"""A segment model's masks as regions."""

from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections, Regions

_PROTOTYPE_STRIDE, _FINER = 4, 2


def with_masks(found: Detections, weights: Array, prototypes: Array) -> Detections:
    """Each mask is (N, K) `weights` times (K, h, w) `prototypes`, within its box. The surer takes a shared cell."""
    rows, columns = prototypes.shape[1:]
    labels, best = (np.zeros((_FINER * rows, _FINER * columns), kind) for kind in (np.int32, np.float32))
    cells = (found.xyxy / _PROTOTYPE_STRIDE).round().clip(0, (columns, rows) * 2).astype(int)
    for number, (weight, (x1, y1, x2, y2)) in enumerate(zip(weights, cells.tolist(), strict=True), 1):
        if x2 > x1 and y2 > y1:
            logits = cv2.resize(np.tensordot(weight, prototypes[:, y1:y2, x1:x2], 1), None, fx=_FINER, fy=_FINER)
            part = np.s_[_FINER * y1 : _FINER * y2, _FINER * x1 : _FINER * x2]
            labels[part][logits > best[part]] = number
            best[part] = np.maximum(best[part], logits)
    regions = Regions.from_labels(labels, (0.0, 0.0), (_PROTOTYPE_STRIDE / _FINER,) * 2)
    return replace(found, regions=regions, numbers=np.arange(1, len(found) + 1))
