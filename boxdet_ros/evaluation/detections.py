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
    """Precision, recall and F1 are at IoU 0.5 and the working threshold; so is `false_boxes`, a count.

    `average_recall` is over IoU 0.5 to 0.95. `curve` is the precision at 101 recalls. The rotated figures are None
    unless some labels are polygons.
    """

    images: int
    objects: int
    precision: float
    recall: float
    f1: float
    map50: float
    map50_95: float
    false_boxes: int
    average_recall: float = 0.0
    rotated_map50: float | None = None
    rotated_map50_95: float | None = None
    curve: tuple[float, ...] = ()


def _coco(frames: Sequence[Detections], classes: int, reach: list[int]) -> Any:
    rows = [
        {
            "image_id": image,
            "category_id": label,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "segmentation": [corners],
            "area": (x2 - x1) * (y2 - y1),
            "score": score,
        }
        for image, frame in enumerate(frames)
        for (x1, y1, x2, y2), corners, score, label in zip(
            frame.xyxy.tolist(),
            frame.corners.reshape(-1, 8).tolist(),
            frame.scores.tolist(),
            frame.classes.tolist(),
            strict=True,
        )
    ]
    return COCO(
        {
            "images": [{"id": image, "width": side, "height": side} for image, side in enumerate(reach)],
            "categories": [{"id": label} for label in range(classes)],
            "annotations": [{"id": i, "iscrowd": 0, **row} for i, row in enumerate(rows, 1)],
        }
    )


def _curves(found: Sequence[Detections], truth: Sequence[Detections], rotated: bool = False) -> tuple[Array, Array]:
    """Precision (IoU, recall, class) and recall (IoU, class); -1 for a class with no objects.

    Rotated boxes are compared as masks.
    """
    classes = len(truth[0].names)
    reach = [int(max(a.xyxy.max(initial=0), b.xyxy.max(initial=0))) + 1 for a, b in zip(found, truth, strict=True)]
    evaluator = COCOeval_faster(
        _coco(truth, classes, reach),
        _coco(found, classes, reach),
        "segm" if rotated else "bbox",
        print_function=lambda *_: None,
    )
    evaluator.params.maxDets = [MAX_DETECTIONS]
    evaluator.params.areaRng, evaluator.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    return evaluator.eval["precision"][..., 0, 0], evaluator.eval["recall"][..., 0, 0]


def score_detections(found: Sequence[Detections], truth: Sequence[Detections], min_score: float) -> Scores:
    """Compare each image's detections with its labels."""
    labels, sure = np.concatenate([frame.classes for frame in truth]), [f[f.scores >= min_score] for f in found]
    counts, claimed = np.bincount(labels, minlength=len(truth[0].names)), sum(map(len, sure))
    if not len(labels):
        return Scores(len(truth), 0, 0.0, 0.0, 0.0, 0.0, 0.0, claimed)
    curves, recalls = (table[..., counts > 0] for table in _curves(found, truth))
    hits = round(float(_curves(sure, truth)[1][0] @ counts))
    polygons = any(frame.rotated is not None for frame in truth)
    rotated = _curves(found, truth, True)[0][..., counts > 0] if polygons else None
    return Scores(
        images=len(truth),
        objects=len(labels),
        precision=hits / max(claimed, 1),
        recall=hits / len(labels),
        f1=2 * hits / (claimed + len(labels)),
        map50=float(curves[0].mean()),
        map50_95=float(curves.mean()),
        false_boxes=claimed - hits,
        average_recall=float(recalls.mean()),
        rotated_map50=None if rotated is None else float(rotated[0].mean()),
        rotated_map50_95=None if rotated is None else float(rotated.mean()),
        curve=tuple(curves[0].mean(axis=1).round(4).tolist()),
    )
