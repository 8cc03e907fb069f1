"""Pictures of a 2D evaluation: precision-recall curves, and the photos with the worst errors."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.overlap import overlaps
from boxdet_ros.evaluation.detections import Scores

_RIGHT, _FALSE, _MISSED = (40, 230, 90), (255, 60, 60), (255, 220, 0)
_WIDTH_PX = 800


def matches(found: Detections, truth: Detections) -> tuple[Array, Array]:
    """The rows of detections and of their labels, at an IoU of 0.5 between upright boxes."""
    table = overlaps(found.upright.corners, truth.upright.corners) * (found.classes[:, None] == truth.classes)
    rows, columns = linear_sum_assignment(table * (table >= 0.5), maximize=True)
    hit = table[rows, columns] >= 0.5
    return rows[hit], columns[hit]


def errors(found: Detections, truth: Detections) -> tuple[Array, Array]:
    """Which detections are false, and which labels are missed."""
    rows, columns = matches(found, truth)
    return ~np.isin(np.arange(len(found)), rows), ~np.isin(np.arange(len(truth)), columns)


def draw_errors(photo: Array, found: Detections, truth: Detections, title: str) -> Array:
    """The photo, 800 px wide, with right detections in green, false ones in red and missed labels in yellow."""
    scale, (false, missed) = _WIDTH_PX / photo.shape[1], errors(found, truth)
    image = cv2.resize(photo, (_WIDTH_PX, max(1, round(photo.shape[0] * scale))), interpolation=cv2.INTER_AREA)
    for boxes, colour in ((found[~false], _RIGHT), (truth[missed], _MISSED), (found[false], _FALSE)):
        cv2.polylines(image, list((boxes.corners * scale).round().astype(np.int32)), True, colour, 2, cv2.LINE_AA)
    image = cv2.copyMakeBorder(image, 26, 0, 0, 0, cv2.BORDER_CONSTANT, value=(0, 0, 0))
    caption = f"{title}: {false.sum()} false (red), {missed.sum()} missed (yellow)"
    return cv2.putText(image, caption, (5, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)


def plot_curves(scores: Mapping[str, Scores], path: Path) -> None:
    """Precision against recall at IoU 0.5, one line for each name; the dot is the working threshold."""
    from matplotlib.figure import Figure  # scores alone need only what the robot has

    figure = Figure((7, 5), layout="tight")
    axes = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.01))
    lines, captions = [], []
    for name, score in scores.items():
        if score.curve:
            lines += axes.plot(np.linspace(0, 1, len(score.curve)), score.curve)
            axes.plot(score.recall, score.precision, "o", color=lines[-1].get_color())
            captions.append(f"{name}: AP50 {100 * score.map50:.1f}")
    for text in axes.legend(lines, captions, loc="lower left").get_texts():
        text.set_parse_math(False)
    figure.savefig(path)
