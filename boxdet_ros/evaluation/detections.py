"""2D accuracy, by the COCO protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import MAX_DETECTIONS, Detections

CURVE_MIN_SCORE = 0.01  # detect down to here, so that the precision-recall curve is whole


@dataclass(frozen=True)
class Scores:
    """Precision, recall and F1 are at IoU 0.5 and the working threshold; so is `false_boxes`, a count."""

    images: int
    objects: int
    precision: float
    recall: float
    f1: float
    map50: float
    map50_95: float
    false_boxes: int


def _coco(frames: Sequence[Detections], classes: int, min_score: float = 0.0) -> Any:
    rows = [
        {
            "image_id": image,
            "category_id": label,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "area": (x2 - x1) * (y2 - y1),
            "score": score,
        }
        for image, frame in enumerate(frames)
        for (x1, y1, x2, y2), score, label in zip(
            frame.xyxy.tolist(), frame.scores.tolist(), frame.classes.tolist(), strict=True
        )
        if score >= min_score
    ]
    return COCO(
        {
            "images": [{"id": image} for image in range(len(frames))],
            "categories": [{"id": label} for label in range(classes)],
            "annotations": [{"id": i, "iscrowd": 0, **row} for i, row in enumerate(rows, 1)],
        }
    )


def _curves(
    found: Sequence[Detections], truth: Sequence[Detections], classes: int, min_score: float
) -> tuple[Array, Array]:
    """Precision (IoU, recall, class) and recall (IoU, class); -1 for a class with no objects."""
    evaluator = COCOeval_faster(
        _coco(truth, classes), _coco(found, classes, min_score), "bbox", print_function=lambda *_: None
    )
    evaluator.params.maxDets, evaluator.params.areaRng, evaluator.params.areaRngLbl = (
        [MAX_DETECTIONS],
        [[0, 1e10]],
        ["all"],
    )
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][..., 0, 0], evaluator.eval["recall"][..., 0, 0]


def score_detections(found: Sequence[Detections], truth: Sequence[Detections], min_score: float) -> Scores:
    """Compare each image's detections with its labels."""
    labels, classes = np.concatenate([frame.classes for frame in truth]), len(truth[0].names)
    counts, claimed = (
        np.bincount(labels, minlength=classes),
        sum(int((frame.scores >= min_score).sum()) for frame in found),
    )
    if not len(labels):
        return Scores(len(truth), 0, 0.0, 0.0, 0.0, 0.0, 0.0, claimed)
    curves = _curves(found, truth, classes, 0.0)[0][..., counts > 0]
    hits = round(float(_curves(found, truth, classes, min_score)[1][0] @ counts))
    precision, recall, f1 = hits / max(claimed, 1), hits / len(labels), 2 * hits / (claimed + len(labels))
    return Scores(
        len(truth), len(labels), precision, recall, f1, float(curves[0].mean()), float(curves.mean()), claimed - hits
    )
