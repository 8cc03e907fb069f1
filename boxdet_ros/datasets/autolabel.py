"""Turn an RGB-D recording into a model-labelled dataset: varied frames, with the detections that the fit confirms."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.datasets.annotations import Page, format_cvat
from boxdet_ros.io.files import write_image
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.boxes import fit_boxes

_SAME = 3.0  # mean difference of two thumbnails, of 255: sensor noise and flicker
_DOUBTS = {Reason.POOR_FIT, Reason.AMBIGUOUS}
_LOW_SCORE = 0.6  # of the working threshold: depth can confirm a carton that the network is unsure of


def _farthest(pool: list[tuple[Frame, Array]], count: int) -> tuple[list[tuple[Frame, Array]], float]:
    """The `count` entries, in order, whose thumbnails are each most unlike those chosen before; and the last gap."""
    thumbnails = np.array([thumbnail for _, thumbnail in pool])
    chosen, gaps, gap = [], np.full(len(pool), np.inf), 0.0
    for _ in range(min(count, len(pool))):
        chosen.append(int(gaps.argmax()))
        gap, gaps = gaps.max(), np.minimum(gaps, np.abs(thumbnails - thumbnails[chosen[-1]]).mean(axis=1))
    return [pool[i] for i in sorted(chosen)], gap


def varied(frames: Iterable[Frame], count: int) -> list[Frame]:
    """At most `count` frames that differ most, in one pass that holds no more than three times as many."""
    pool: list[tuple[Frame, Array]] = []
    gap = _SAME
    for frame in frames:
        thumbnail = cv2.resize(frame.color, (32, 24), interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
        if all(np.abs(thumbnail - other).mean() >= gap for _, other in pool):
            pool.append((frame, thumbnail))
        if len(pool) == 3 * count:
            pool, gap = _farthest(pool, 2 * count)
    return [frame for frame, _ in _farthest(pool, count)[0]]


def label_frames(frames: list[Frame], pipeline: Pipeline, out: Path) -> int:
    """Write `images/`, `annotations.xml` and, beside `out`, the same as a zip for CVAT. Returns the number of boxes."""
    (out / "images").mkdir(parents=True)
    pages = []
    for frame in frames:
        fits = fit_boxes(frame, pipeline.detect(frame, min_score=_LOW_SCORE * pipeline.settings.min_score))[1]
        labels = [("box", np.reshape(box.roi, (2, 2))) for box, _, _ in fits if _DOUBTS.isdisjoint(box.reasons)]
        pages.append(Page(f"{frame.header.name}.jpg", np.array(frame.color.shape[1::-1]), labels))
        write_image(out / "images" / pages[-1].name, frame.color)
    (out / "annotations.xml").write_bytes(format_cvat(pages))
    shutil.make_archive(str(out), "zip", out)
    return sum(len(page.labels) for page in pages)
