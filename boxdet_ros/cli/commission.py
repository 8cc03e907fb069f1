"""`boxdet commission`. Labelling a recording needs no more than the robot has."""

import importlib.util
import sys
from argparse import Namespace
from collections.abc import Iterator

import cv2
import numpy as np

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.autolabel import label_frames, varied
from boxdet_ros.datasets.emptied import Emptying, watch, write_labels
from boxdet_ros.datasets.labelled import is_labelled_frames
from boxdet_ros.detection.session import model_files
from boxdet_ros.io.config import format_catalogue
from boxdet_ros.io.files import require_new, spare_inputs
from boxdet_ros.io.sources.folders import is_frame_folder, read_folder
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import is_bag
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.surroundings import Surroundings

_MIN_PICKS = 3


def _frames(args: Namespace, settings: Settings) -> Iterator[Frame]:
    stream = (
        read_folder(args.site, settings.depth_scale)
        if is_frame_folder(args.site)
        else read_bag(args.site, settings, args.color_topic, args.depth_topic)
    )
    return (frame for frame in stream if isinstance(frame, Frame))


def _write_emptying(args: Namespace, settings: Settings, found: Emptying) -> None:
    end = found.frames[max(found.frames)]
    left = Surroundings.of(end, [], np.array(settings.up) if any(settings.up) else end.up, None).standing
    left &= Pipeline(settings)(end).scene != "empty"
    count = write_labels(found, cv2.resize(left.view(np.uint8), end.depth.shape[::-1]) > 0, args.out / "labels")
    print(f"{len(found.went)} cartons went. Wrote {count} outlines to {args.out / 'labels'}.")
    if found.skus:
        (args.out / "skus.yaml").write_text(format_catalogue(found.skus), encoding="utf-8")
        print(f"Wrote their {len(found.skus)} sizes to {args.out / 'skus.yaml'}.")


def _propose(args: Namespace, settings: Settings) -> None:
    frames, dataset = varied(_frames(args, settings), args.frames), args.out / "dataset"
    print(
        f"Under {_MIN_PICKS} cartons were seen to go, so there is nothing to learn from.\n"
        f"Wrote {len(frames)} frames with {label_frames(frames, Pipeline(settings), dataset)} model-labelled boxes to "
        f"{dataset}, and as a zip for CVAT.\n"
        "Add the cartons that are missing, then run `boxdet commission` on the export."
    )


def _label(args: Namespace, settings: Settings) -> bool:
    """Returns whether there are labels to train on."""
    if args.study:
        raise BoxdetError(f"{args.site} is a recording with no labels; run without --study to label it")
    announce_compiling(lambda notice: print(notice, file=sys.stderr))
    found = watch(_frames(args, settings), np.array(settings.up) if any(settings.up) else None)
    if not found.frames:
        raise BoxdetError(f"no frame of {args.site} could be used; `boxdet detect` on it says why")
    if len(found.went) < _MIN_PICKS:
        _propose(args, settings)
        return False
    _write_emptying(args, settings, found)
    if not (trains := bool(importlib.util.find_spec("torch")) and not args.labels_only):
        print(f"To train on them, with the `train` extra: boxdet commission {args.out / 'labels'} --out NEW_FOLDER")
    return trains


def run(args: Namespace) -> None:
    """Train on labelled photos or frames, or study them. A recording is labelled first."""
    if not args.site.exists():
        raise BoxdetError(f"{args.site} does not exist")
    recording = (is_frame_folder(args.site) or is_bag(args.site)) and not is_labelled_frames(args.site)
    settings, resumes = settings_from(args), (args.out / ("study.json" if args.study else "last.safetensors")).exists()
    if resumes and not (args.resume or args.study):
        raise BoxdetError(f"{args.out} holds an earlier run; add --resume to go on with it, or name another folder")
    if args.labels_only and not recording:
        raise BoxdetError(f"--labels-only is for a recording, and {args.site} is none")
    if not resumes:
        require_new(args.out)
    spare_inputs(args.out.glob("model.*"), model_files(settings.model))
    if not recording or resumes or _label(args, settings):
        from boxdet_ros.cli.adapt import adapt_to_site

        adapt_to_site(args, args.out / "labels" if recording else args.site)
