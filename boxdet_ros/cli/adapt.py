"""The part of `boxdet commission` that trains."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.cli.eval import print_scores
from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.scoring import examine
from boxdet_ros.io.files import write_image
from boxdet_ros.training.checkpoint import Checkpoint, open_checkpoint, save_weights
from boxdet_ros.training.export.files import export
from boxdet_ros.training.site.commissioning import CASES, adapt, paper_f1
from boxdet_ros.training.site.photos import open_site, prepare
from boxdet_ros.training.site.study import Plan, run_study

_MIN_PHOTOS = 4
_HELD_BACK = 0.2
_MIN_GAIN = 0.005  # of F1
_SIZES = (5, 15, 29, 58, 116, 232, 464, 696, 928)


def _study(args: Namespace, settings: Settings, start: Checkpoint, samples: Sequence[Sample], imgsz: int) -> None:
    from boxdet_ros.evaluation.significance import write_report  # slow to import

    most = len(samples) * (args.folds - 1) // args.folds
    sizes = sorted(set(args.sizes or [size for size in _SIZES if size < most] + [most]))
    plan = Plan(settings.model, sizes, args.folds, imgsz, args.steps, [sample.image.stem for sample in samples])
    print(write_report(run_study(start, samples, plan, args.out), list(CASES), sizes, "2a", args.out))


def _report(before: Detector, held: Sequence[Sample], settings: Settings, out: Path) -> None:
    after = load_detector(str(out / "model.onnx"), settings.device, settings.threads)
    sittings = {
        name: examine(model, held, ["box"], settings.min_score)
        for name, model in (("before", before), ("after", after))
    }
    for i, sample in enumerate(held):
        pair = np.hstack([sitting.picture(i, name) for name, sitting in sittings.items()])
        write_image(out / f"held_back_{sample.image.stem}.jpg", pair)
    old, new = (paper_f1(sitting.scores) for sitting in sittings.values())
    better, change = (
        new > old + _MIN_GAIN,
        f"F1 of AP50 and average recall went from {100 * old:.1f} to {100 * new:.1f}",
    )
    figures = {name: asdict(sitting.scores) for name, sitting in sittings.items()}
    (out / "report.json").write_text(json.dumps({**figures, "better": better}, indent=1))
    print_scores("held back", sittings)
    print(f"The errors are drawn in {out}/held_back_*.jpg. On so few photos, a point or two may be chance.")
    if better:
        print(f"The new model is better: {change}. Use model:={(out / 'model.onnx').resolve()}")
    else:
        print(f"The new model is NO BETTER: {change}. Keep {settings.model}, or check the labels and add photos.")


def _commission(args: Namespace, start: Checkpoint, samples: list[Sample], imgsz: int) -> list[Sample]:
    """Train and export; returns the photos that were held back, which are spread evenly over the labelled ones."""
    labelled = [sample for sample in samples if len(sample.classes)]
    count = max(1, round(_HELD_BACK * len(labelled)))
    held = [labelled[int((i + 0.5) * len(labelled) / count)] for i in range(count)]
    train = [sample for sample in samples if sample not in held]
    network = adapt(start, CASES["3b"], train, imgsz, args.steps, args.out)
    save_weights(network, args.out / "model.safetensors")
    export(network, args.out / "model.onnx", train)
    return held


def adapt_to_site(args: Namespace, site: Path) -> None:
    """Train on the labelled photos or frames of `site`, or study them."""
    settings = settings_from(args, photos=True)
    cv2.setNumThreads(0)
    start, before = open_checkpoint(settings.model), load_detector(settings.model, settings.device, settings.threads)
    with tempfile.TemporaryDirectory() as work:
        samples, skipped = prepare(open_site(site, Path(work)), args.classes, before, Path(work))
        for photo in skipped:
            print(f"Left out {photo.name}: it has no labels, but seems to show cartons")
        if (count := sum(bool(len(sample.classes)) for sample in samples)) < _MIN_PHOTOS:
            raise BoxdetError(f"{site} has {count} labelled photos; {_MIN_PHOTOS} are the least, and 15 are good")
        args.out.mkdir(exist_ok=True)
        if args.study:
            _study(args, settings, start, samples, args.imgsz or start.design.imgsz)
        else:
            _report(before, _commission(args, start, samples, args.imgsz or start.design.imgsz), settings, args.out)
