"""The output layouts that we read, how a model's layout is identified, and how it is decoded."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import MAX_DETECTIONS, Detections, rectangle_corners
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.overlap import suppress
from boxdet_ros.detection import vectors
from boxdet_ros.detection.masks import with_masks

_EXTRA_COLUMNS = {"detect": 0, "obb": 1, "segment": 32, "vectors": vectors.COLUMNS}
_NMS_IOU = 0.55  # packed cartons at 45 degrees overlap by 0.3 to 0.45 and must both survive
_ROTATED_NMS_IOU = 0.45  # rotated boxes of neighbours hardly overlap, so half of a carton can yield to the whole
_MAX_CANDIDATES = 5 * MAX_DETECTIONS
_MAX_SHARE = 2.0  # of the image; among a table's boxes in pixels, some reach much further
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


def _require_pixels(output: Array, head: Head) -> Head:
    """A DETR's table has a YOLO's shape, and only its values tell them apart. All zeros is an empty table."""
    if 0 < np.abs(output[0, :, :4] if head.end_to_end else output[0, :4]).max(initial=0) <= _MAX_SHARE:
        raise BoxdetError(
            "its boxes are shares of the image, as RT-DETR's are, not pixels; use a YOLO detect, OBB or segment model"
        )
    return head


def identify(outputs: Sequence[Array], metadata: Mapping[str, str]) -> Head:
    """The one layout that fits a model's metadata and its outputs for any image. None, or several, is an error."""
    shapes, names, fitting = [output.shape for output in outputs], _names(metadata), []
    tasks = ["segment"] if len(shapes) == 2 and len(shapes[1]) == 4 else ["detect", "obb"] if len(shapes) == 1 else []
    tasks = ["vectors"] if metadata.get("task") == "vectors" else tasks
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
        return _require_pixels(outputs[0], fitting[0])
    found = (
        f"outputs {list(shapes)}, task {metadata.get('task', 'not given')}, {len(names) if names else 'no'} class names"
    )
    if fitting:
        options = " or ".join(f"{head.task} with {len(head.names)} classes" for head in fitting)
        raise BoxdetError(
            f"its layout is ambiguous ({found}): {options}. Export it again with `task` and `names` metadata"
        )
    raise BoxdetError(f"it is not a YOLO detect, OBB or segment model ({found})")


def decode(outputs: Sequence[Array], head: Head, min_score: float, raw: bool = False) -> Detections:
    """A model's outputs to detections in input pixels, best first. If `raw`, upright and with repeats."""
    output = outputs[0]
    table = output[0] if head.end_to_end else output[0].T
    scores = table[:, 4] if head.end_to_end else output[0, 4 : 4 + len(head.names)].max(axis=0)
    chosen = np.flatnonzero(scores >= min_score)
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:_MAX_CANDIDATES]]
    table, scores = table[chosen].astype(np.float64), scores[chosen].astype(np.float64)
    classes = table[:, 5].astype(np.int64) if head.end_to_end else table[:, 4 : 4 + len(head.names)].argmax(axis=1)
    xyxy = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])
    if raw:
        return Detections(xyxy, scores, classes, head.names)
    rotated = None
    if head.task == "vectors":
        rotated = vectors.decode(table[:, :4], table[:, -vectors.COLUMNS :])
    elif head.task == "obb":
        rotated = table[:, [0, 1, 2, 3, -1]]
        xyxy = np.hstack([rectangle_corners(rotated).min(axis=1), rectangle_corners(rotated).max(axis=1)])
    elif head.end_to_end:
        xyxy = table[:, :4]
    names = head.names or ("box", *(f"class{i}" for i in range(1, classes.max(initial=0) + 1)))
    found, kept = Detections(xyxy, scores, classes, names, rotated), np.arange(len(scores))
    if not head.end_to_end:
        kept = kept[suppress(found.corners, xyxy, classes, _NMS_IOU if rotated is None else _ROTATED_NMS_IOU) == kept]
    kept = kept[:MAX_DETECTIONS]
    if head.task == "segment":
        return with_masks(found[kept], table[kept, -_EXTRA_COLUMNS["segment"] :], outputs[1][0])
    return found[kept]
