"""Run a detector over labelled photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.datasets.labelled import Sample, depth_of, load_labelled
from boxdet_ros.detection.detector import Detector
from boxdet_ros.evaluation.detections import CURVE_MIN_SCORE, Scores, score_detections
from boxdet_ros.evaluation.pictures import draw_errors, errors
from boxdet_ros.io.files import read_photo


@dataclass(frozen=True)
class Sitting:
    """For each of the `samples`, what was `found` at the working threshold and the `truth`. `ms` is a median."""

    samples: Sequence[Sample]
    found: list[Detections]
    truth: list[Detections]
    scores: Scores
    ms: float

    def worst(self, count: int) -> list[int]:
        """The photos with the most false and missed boxes, of those that have any."""
        faults = [sum(kind.sum() for kind in errors(*pair)) for pair in zip(self.found, self.truth, strict=True)]
        return [i for i in sorted(range(len(faults)), key=lambda i: -faults[i])[:count] if faults[i]]

    def picture(self, index: int, title: str) -> Array:
        """One photo with its errors."""
        return draw_errors(read_photo(self.samples[index].image), self.found[index], self.truth[index], title)


def examine(detector: Detector, samples: Sequence[Sample], names: list[str], min_score: float) -> Sitting:
    """Detect in each photo, and score the result."""
    found, truth, times = [], [], []
    for sample in samples:
        photo, labels = load_labelled(sample, names)
        depth, start = depth_of(sample, photo.shape), perf_counter()
        found.append(detector(photo, min(CURVE_MIN_SCORE, min_score), depth=depth))
        times.append(1e3 * (perf_counter() - start))
        truth.append(labels)
    sure = [frame[frame.scores >= min_score] for frame in found]
    return Sitting(samples, sure, truth, score_detections(found, truth, min_score), float(np.median(times)))
