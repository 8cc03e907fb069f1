"""`boxdet eval`."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import is_labelled_frames, read_dataset
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.frames import FAULTS, SHARES, figures, judge_folder
from boxdet_ros.evaluation.pictures import plot_curves
from boxdet_ros.evaluation.scoring import Sitting, examine
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.files import require_new, write_image
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.pipeline import Pipeline

_WORST = 6


def print_scores(heading: str, sittings: Mapping[str, Sitting]) -> None:
    """One row for each sitting."""
    columns = {"P": "precision", "R": "recall", "F1": "f1", "mAP50": "map50", "mAP50-95": "map50_95"}
    if any(sitting.scores.rotated_map50 is not None for sitting in sittings.values()):
        columns |= {"rotated mAP50": "rotated_map50", "rotated mAP50-95": "rotated_map50_95"}
    table = Table(heading, "images", "objects", *columns, "false", "ms", box=None)
    for name, sitting in sittings.items():
        scores = sitting.scores
        shares = (getattr(scores, figure) if scores.objects else None for figure in columns.values())
        cells = [scores.images, scores.objects, *("-" if x is None else f"{100 * x:.1f}" for x in shares)]
        table.add_row(Text(name), *map(str, cells), str(scores.false_boxes), f"{sitting.ms:.1f}")
    Console(width=160).print(table)


def _draw(sittings: Mapping[str, Sitting], out: Path) -> None:
    out.mkdir(exist_ok=True)
    plot_curves({source: sitting.scores for source, sitting in sittings.items()}, out / "precision_recall.png")
    for number, sitting in enumerate(sittings.values(), 1):
        for rank, index in enumerate(sitting.worst(_WORST), 1):
            photo = sitting.samples[index].image
            write_image(out / f"worst_{number}_{rank}_{photo.stem}.jpg", sitting.picture(index, photo.name[-40:]))


def _score_frames(args: Namespace, folders: list[Path]) -> None:
    settings, totals = settings_from(args), {folder.resolve().name: Counter[str]() for folder in folders}
    # The labels are in the image, so the robot's frames and volumes do not apply.
    settings = replace(settings, target_frame="", fixed_frame="", workspace=(0.0,) * 6, exclusions=(0.0,) * 6)
    pipeline = Pipeline(settings, read_catalogue(settings.catalogue))
    pipeline.detector = load_detector(settings.model, settings.device, settings.threads, int8=not args.fp32)
    for folder, (name, total) in zip(folders, totals.items(), strict=True):
        for frame, result, counts in judge_folder(pipeline, folder):
            total.update(counts)
            if args.out and (counts["right"] < counts["cartons"] or any(counts[key] for key in ("extra", *FAULTS))):
                args.out.mkdir(exist_ok=True)
                picture = draw_overlay(frame.color, result, frame.camera)
                write_image(args.out / f"{name}_{frame.header.name}.jpg", picture)
    if len(totals) > 1:
        totals["all folders"] = sum(totals.values(), Counter())
    rows = {name: figures(total) for name, total in totals.items()}
    table = Table("folder", "frames", "cartons", *SHARES, *FAULTS, "extra", box=None)
    for name, row in rows.items():
        shares = ("-" if (share := row[key]) is None else f"{share:.2f}" for key in SHARES)
        faults = (f"{row[part]}/{row[whole]}" for part, whole in FAULTS.items())
        table.add_row(Text(name), str(row["frames"]), str(row["cartons"]), *shares, *faults, str(row["extra"]))
    print(f"{pipeline.detector.model} on {pipeline.detector.provider}")
    Console(width=160).print(table)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))


def _score_photos(args: Namespace) -> None:
    settings = settings_from(args, photos=True)
    dataset = read_dataset(args.data, (args.split,))
    sources = dataset.splits.get(args.split, dataset.splits.get("train"))
    if not sources:
        raise BoxdetError(f"{args.data} has no `{args.split}` split")
    detector = load_detector(settings.model, settings.device, settings.threads, int8=not args.fp32)
    if detector.head.names and len(detector.head.names) != len(dataset.names):
        raise BoxdetError(f"the model knows {list(detector.head.names)}, but the dataset has {dataset.names}")
    sittings = {
        name: examine(detector, samples, dataset.names, settings.min_score) for name, samples in sources.items()
    }
    print(f"{detector.model} on {detector.provider}; P, R, F1 and false boxes at score {settings.min_score}")
    size = {key: float(detector.metadata[key]) for key in ("parameters", "gflops") if key in detector.metadata}
    print(
        f"{size['parameters'] / 1e6:.2f} M parameters, {size['gflops']:.1f} GFLOPs at 640x640"
        if len(size) == 2
        else "The model does not record its parameters and FLOPs; `boxdet export` does that"
    )
    print_scores("source", sittings)
    if args.out:
        _draw(sittings, args.out)
    if args.json:
        rows = {name: {**asdict(sitting.scores), "ms": sitting.ms, **size} for name, sitting in sittings.items()}
        args.json.write_text(json.dumps(rows, indent=1))


def run(args: Namespace) -> None:
    """Print one row for each labelled frame folder, or for each source of the split."""
    for path in filter(None, (args.json, args.out)):
        require_new(path)
    inside = sorted(args.data.iterdir()) if args.data.is_dir() and not (args.data / "data.yaml").exists() else []
    if folders := [args.data] if is_labelled_frames(args.data) else list(filter(is_labelled_frames, inside)):
        _score_frames(args, folders)
    else:
        _score_photos(args)
