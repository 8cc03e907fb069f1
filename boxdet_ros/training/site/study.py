"""The depalletizer paper's experiment: each case, at growing numbers of photos, over folds."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.evaluation.scoring import examine
from boxdet_ros.io.files import read_mapping, replace_file
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.networks.network import as_detector
from boxdet_ros.training.site.commissioning import CASES, adapt, paper_f1

RESULTS_FILE = "study.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Plan:
    """What a study's results depend on. `photos` are the names of all that it draws from."""

    model: str
    sizes: list[int]
    folds: int
    imgsz: int
    steps: int
    photos: list[str]


def split_folds(samples: Sequence[Sample], folds: int) -> list[list[int]]:
    """Photos dealt out by their number of labels, so that the folds hold about as many each."""
    order = sorted(np.random.default_rng(0).permutation(len(samples)).tolist(), key=lambda i: len(samples[i].classes))
    return [order[fold::folds] for fold in range(folds)]


def run_study(start: Checkpoint, samples: Sequence[Sample], plan: Plan, out: Path) -> Array:
    """F1 (cases, sizes, folds). Each result is saved as it comes, and those in `out` are not computed again."""
    folds, path = split_folds(samples, plan.folds), out / RESULTS_FILE
    if plan.folds < 2 or not folds[-1] or max(plan.sizes) > len(samples) - len(folds[0]):
        raise BoxdetError(
            f"{len(samples)} photos in {plan.folds} folds leave {len(samples) - len(folds[0])} to train on, but "
            f"--sizes asks for {max(plan.sizes)}; a study needs 2 folds or more, and a photo in each"
        )
    record: dict[str, Any] = {"version": _FORMAT_VERSION, "plan": asdict(plan), "f1": {}}
    record = read_mapping(path) if path.exists() else record
    if changed := [key for key, value in asdict(plan).items() if record.get("plan", {}).get(key) != value]:
        raise BoxdetError(
            f"{path} is of a study with other {', '.join(changed)}; repeat its command, or name another folder"
        )
    table = np.empty((len(CASES), len(plan.sizes), plan.folds))
    for fold, (column, size), (row, (name, case)) in product(
        range(plan.folds), enumerate(plan.sizes), enumerate(CASES.items())
    ):
        key = f"{name}/{size if case.trains else 0}/{fold}"
        if key not in record["f1"]:
            # Each size's photos include those of the sizes before it.
            others = np.random.default_rng(fold).permutation(np.setdiff1d(range(len(samples)), folds[fold]))
            with tempfile.TemporaryDirectory(dir=out) as work:
                network = adapt(start, case, [samples[i] for i in others[:size]], plan.imgsz, plan.steps, Path(work))
            sitting = examine(as_detector(network), [samples[i] for i in folds[fold]], ["box"], 0.5)
            record["f1"][key] = paper_f1(sitting.scores)
            replace_file(path, json.dumps(record, indent=1).encode())
            print(f"Case {name}, {size} photos, fold {fold + 1} of {plan.folds}: F1 {100 * record['f1'][key]:.1f}")
        table[row, column, fold] = record["f1"][key]
    return table
