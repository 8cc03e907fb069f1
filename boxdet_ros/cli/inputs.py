"""Run the pipeline over any kind of INPUT."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.core.result import Result
from boxdet_ros.io.clouds import CLOUD_SUFFIXES, read_cloud
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.files import list_photos, read_photo
from boxdet_ros.io.folders import folder_calibration, is_frame_folder, read_folder, read_rois
from boxdet_ros.io.registration import undistort_rois
from boxdet_ros.io.replay import read_bag
from boxdet_ros.io.rosbag import is_bag
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.warmup import warm_up


class Outcome(NamedTuple):
    """A result, with the colour image and the frame that it came from, where there is one."""

    result: Result
    color: Array | None = None
    frame: Frame | None = None


def _photos(path: Path, pipeline: Pipeline) -> Iterator[Outcome]:
    try:
        photos = list_photos(path)
    except BoxdetError:
        raise BoxdetError(f"{path}: expected a bag, a frame folder, an organized PLY or PCD cloud, or photos") from None
    detector = pipeline.detector
    for name, photo in photos.items():
        header = Header(name)
        try:
            color = read_photo(photo)
        except BoxdetError as error:
            yield Outcome(Result.failed(header, FrameError("bad_image", str(error))))
            continue
        start = perf_counter()
        detections, ms = detector(color, pipeline.settings.min_score), 1e3 * (perf_counter() - start)
        yield Outcome(
            Result(header, header.frame_id, detections, timing_ms={"detect": ms, "fit": 0.0, "total": ms}), color
        )


def outcomes(args: Namespace) -> Iterator[Outcome]:
    """One outcome for each frame or photo of `args.input`."""
    path, settings = args.input, settings_from(args)
    if not path.exists():
        raise BoxdetError(f"{path} does not exist")
    pipeline, rois = Pipeline(settings, read_catalogue(settings.catalogue)), read_rois(args.rois) if args.rois else None
    announce_compiling(lambda notice: print(notice, file=sys.stderr))
    frames: Iterator[Frame | Result]
    folder = is_frame_folder(path)
    if not folder and is_bag(path):
        frames = read_bag(path, settings, args.color_topic, args.depth_topic)
    elif not folder and path.suffix.lower() not in CLOUD_SUFFIXES:
        if rois is not None:
            raise BoxdetError(f"--rois needs depth to fit boxes to, and {path} has none")
        yield from _photos(path, pipeline)
        return
    elif settings.target_frame or settings.fixed_frame:
        raise BoxdetError(f"target_frame and fixed_frame need TF, which only a bag has; leave them out for {path}")
    else:
        frames = read_folder(path) if folder else iter([read_cloud(path)])
    if rois and folder:
        camera = folder_calibration(path)[0]
        rois = {name: undistort_rois(xyxy, camera) for name, xyxy in rois.items()}
    if rois is None:
        _ = pipeline.detector
    # Bad input shows on the first frame, which is read before any compiling.
    first = list(itertools.islice(frames, 1))
    warm_up()
    for frame in itertools.chain(first, frames):
        if isinstance(frame, Result):
            yield Outcome(frame)
        elif rois is not None and frame.header.name not in rois:
            yield Outcome(
                Result.failed(
                    frame.header, FrameError("no_rois", f"{args.rois} has no entry for frame {frame.header.name!r}")
                )
            )
        else:
            if folder:
                pipeline.tracker.reset()
            yield Outcome(
                pipeline(frame, None if rois is None else Detections.from_rois(rois[frame.header.name])),
                frame.color,
                frame,
            )
