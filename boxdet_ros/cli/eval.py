"""`boxdet eval`."""

import json
from argparse import Namespace
from dataclasses import asdict
from time import perf_counter

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.detector import load_detector
from boxdet_ros.evaluation.detections import CURVE_MIN_SCORE, score_detections
from boxdet_ros.io.dataset import load_labelled, read_dataset
from boxdet_ros.io.files import require_new


def run(args: Namespace) -> None:
    """Print one row for each source of the split."""
    settings = settings_from(args)
    if args.json:
        require_new(args.json)
    dataset = read_dataset(args.data, (args.split,))
    sources = dataset.splits.get(args.split, dataset.splits.get("train"))
    if not sources:
        raise BoxdetError(f"{args.data} has no `{args.split}` split")
    detector = load_detector(settings.model, settings.device, settings.threads, int8=not args.fp32)
    if detector.head.names and len(detector.head.names) != len(dataset.names):
        raise BoxdetError(f"the model knows {list(detector.head.names)}, but the dataset has {dataset.names}")
    table, figures = (
        Table("source", "images", "objects", "P", "R", "F1", "mAP50", "mAP50-95", "false", "ms", box=None),
        {},
    )
    for source, samples in sources.items():
        found, truth, times = [], [], []
        for photo, labels in (load_labelled(sample, dataset.names) for sample in samples):
            start = perf_counter()
            found.append(detector(photo, min(CURVE_MIN_SCORE, settings.min_score)))
            times.append(1e3 * (perf_counter() - start))
            truth.append(labels)
        scores, ms = score_detections(found, truth, settings.min_score), float(np.median(times))
        shares = (
            f"{100 * x:.1f}" if scores.objects else "-"
            for x in (scores.precision, scores.recall, scores.f1, scores.map50, scores.map50_95)
        )
        table.add_row(
            Text(source), str(scores.images), str(scores.objects), *shares, str(scores.false_boxes), f"{ms:.1f}"
        )
        figures[source] = {**asdict(scores), "ms": ms}
    print(f"{detector.model} on {detector.provider}; P, R, F1 and false boxes at score {settings.min_score}")
    Console(width=120).print(table)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1))
