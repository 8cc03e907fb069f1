"""The ways of fitting a model to a new site that the depalletizer paper compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.evaluation.detections import Scores
from boxdet_ros.training.checkpoint import Checkpoint, starting_network
from boxdet_ros.training.networks.network import Network
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer

_BATCH = 4
_CROP = 0.75  # of the input size


@dataclass(frozen=True)
class Case:
    """With `from_cartons`, it starts from the carton model and, on photos, keeps its backbone; else from ImageNet."""

    from_cartons: bool
    augment: bool
    trains: bool = True


CASES = {
    "1a": Case(from_cartons=False, augment=False),
    "1b": Case(from_cartons=False, augment=True),
    "2a": Case(from_cartons=True, augment=False, trains=False),
    "3a": Case(from_cartons=True, augment=False),
    "3b": Case(from_cartons=True, augment=True),
}


def paper_f1(scores: Scores) -> float:
    """The harmonic mean of AP50 and average recall."""
    return 2 * scores.map50 * scores.average_recall / max(scores.map50 + scores.average_recall, 1e-9)


def adapt(start: Checkpoint, case: Case, samples: Sequence[Sample], imgsz: int, steps: int, out: Path) -> Network:
    """Train by one case, or go on with the run in `out`."""
    design = replace(start.design, names=["box"], imgsz=imgsz, outlines=start.design.outlines and case.from_cartons)
    # Outlines through unfamiliar print take more than a neck can learn, and frames have labels enough for it.
    frozen = case.from_cartons and not all(sample.rgbd for sample in samples)
    crop, rate = max(64, round(_CROP * imgsz / 32) * 32), 0.0007 if frozen else 0.0012 if case.from_cartons else 0.002
    recipe = Recipe(1, crop, _BATCH, rate, 0, case.augment, frozen, steps)
    if (out / STATE_FILE).exists():
        return Trainer.resumed(recipe, out, design.names, imgsz).fit(list(samples), [])
    network = starting_network(design, start if case.from_cartons else None, 0)
    return Trainer(network, recipe, out).fit(list(samples), []) if case.trains else network.eval()
