"""The output layouts that we read, how a model's layout is identified, and how it is decoded."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import MAX_DETECTIONS
from boxdet_ros.core.errors import BoxdetError

_EXTRA_COLUMNS = {"detect": 0, "obb": 1, "segment": 32}
_NMS_IOU = 0.55  # packed cartons at 45 degrees overlap by 0.3 to 0.45 and must both survive
_MAX_CANDIDATES = 5 * MAX_DETECTIONS
_MIN_ANCHORS = 64  # a dense head has more rows than this at any usable input size, and few models have as many columns


@dataclass(frozen=True)
class Head:
    """A dense head is (1, columns, anchors) and needs NMS; an end-to-end head is (1, rows, columns) and does not."""

    task: str
    end_to_end: bool
    names: tuple[str, ...]


def _names(metadata: Mapping[str, str]) -> tuple[str, ...] | None:
    if "names" not in metadata:
        return None
    try:
        names = ast.literal_eval(metadata["names"])
        return tuple(str(names[index]) for index in range(len(names)))
    except (ValueError, SyntaxError, TypeError, KeyError) as error:
        raise BoxdetError(f"its `names` metadata is not a list of class names: {metadata['names'][:60]!r}") from error


def identify(shapes: Sequence[tuple[int, ...]], metadata: Mapping[str, str]) -> Head:
    """The one layout that fits a model's output shapes and metadata. None, or more than one, is an error."""
    names, fitting = _names(metadata), []
    tasks = ["segment"] if len(shapes) == 2 and len(shapes[1]) == 4 else ["detect", "obb"] if len(shapes) == 1 else []
    for task in tasks if len(shapes[0]) == 3 else []:
        _, rows, columns = shapes[0]
        classes = rows - 4 - _EXTRA_COLUMNS[task]
        if classes >= 1 and columns >= _MIN_ANCHORS and (len(names) == classes if names else columns > rows):
            fitting.append(
                Head(task, False, names or (("box",) if classes == 1 else tuple(f"class{i}" for i in range(classes))))
            )
        if columns == 6 + _EXTRA_COLUMNS[task]:
            fitting.append(Head(task, True, names or ()))
    fitting = [head for head in fitting if metadata.get("task", head.task) == head.task]
    if len(fitting) == 1:
        return fitting[0]
    found = (
        f"outputs {list(shapes)}, task {metadata.get('task', 'not given')}, {len(names) if names else 'no'} class names"
    )
    if fitting:
        options = " or ".join(f"{head.task} with {len(head.names)} classes" for head in fitting)
        raise BoxdetError(
            f"its layout is ambiguous ({found}): {options}. Export it again with `task` and `names` metadata"
        )
    raise BoxdetError(f"it is not a YOLO detect, OBB or segment model ({found})")


def _enclosing(xywh: Array, angles: Array | None) -> Array:
    half = xywh[:, 2:] / 2
    if angles is not None:
        half = half * np.abs(np.cos(angles))[:, None] + half[:, ::-1] * np.abs(np.sin(angles))[:, None]
    return np.hstack([xywh[:, :2] - half, xywh[:, :2] + half])


def _suppress(xywh: Array, angles: Array | None, scores: Array, classes: Array) -> Array:
    """Indices that survive NMS within each class, best first."""
    centres = xywh[:, :2] + classes[:, None] * 10_000.0
    if angles is None:
        kept = cv2.dnn.NMSBoxes(
            np.hstack([centres - xywh[:, 2:] / 2, xywh[:, 2:]]).tolist(), scores.tolist(), 0, _NMS_IOU
        )
    else:
        rectangles = list(zip(centres.tolist(), xywh[:, 2:].tolist(), np.degrees(angles).tolist(), strict=True))
        kept = cv2.dnn.NMSBoxesRotated(rectangles, scores.tolist(), 0, _NMS_IOU)
    return np.array(kept, np.int64).ravel()


def decode(output: Array, head: Head, min_score: float) -> tuple[Array, Array, Array]:
    """A model's first output to `xyxy` in input pixels, scores and classes, best first.

    A rotated box gives its bounds.
    """
    table = output[0] if head.end_to_end else output[0].T
    scores = table[:, 4] if head.end_to_end else output[0, 4 : 4 + len(head.names)].max(axis=0)
    chosen = np.flatnonzero(scores >= min_score)
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:_MAX_CANDIDATES]]
    table, scores = table[chosen].astype(np.float64), scores[chosen].astype(np.float64)
    angles = table[:, -1] if head.task == "obb" else None
    xyxy = table[:, :4] if head.end_to_end and angles is None else _enclosing(table[:, :4], angles)
    if head.end_to_end:
        classes, kept = table[:, 5].astype(np.int64), np.arange(len(table))
    else:
        classes = table[:, 4 : 4 + len(head.names)].argmax(axis=1)
        kept = _suppress(table[:, :4], angles, scores, classes)
    kept = kept[:MAX_DETECTIONS]
    return xyxy[kept], scores[kept], classes[kept]
