"""Run the pipeline over any kind of INPUT."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, TypeVar

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.core.result import Result
from boxdet_ros.detection.session import model_files
from boxdet_ros.doctor.precompile import compile_fit_aside
from boxdet_ros.doctor.warmup import warm_up
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.files import IMAGE_SUFFIXES, list_files, list_photos, read_photo
from boxdet_ros.io.registration import undistort_rois
from boxdet_ros.io.sources.clouds import CLOUD_SUFFIXES, list_clouds, read_clouds
from boxdet_ros.io.sources.folders import folder_calibration, is_frame_folder, read_folder, read_rois
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import is_bag
from boxdet_ros.pipeline import Pipeline

Item = TypeVar("Item")
_READ_SUFFIXES = (*IMAGE_SUFFIXES, *CLOUD_SUFFIXES, ".yaml", ".yml", ".mcap", ".db3", ".zstd", ".bag")


class Outcome(NamedTuple):
    """A result, with the colour image and the frame that it came from, where there is one."""

    result: Result
    color: Array | None = None
    frame: Frame | None = None


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Make each item on a thread, while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def _photos(path: Path, pipeline: Pipeline, min_score: float) -> Iterator[Outcome]:
    try:
        photos = list_photos(path)
    except BoxdetError:
        raise BoxdetError(f"{path}: expected a bag, a frame folder, organized PLY or PCD clouds, or photos") from None
    detector = pipeline.detector
    for name, photo in photos.items():
        header = Header(name)
        try:
            color = read_photo(photo)
        except BoxdetError as error:
            yield Outcome(Result.failed(header, FrameError("bad_image", str(error))))
            continue
        start = perf_counter()
        detections, ms = detector(color, min_score), 1e3 * (perf_counter() - start)
        yield Outcome(
            Result(header, header.frame_id, detections, timing_ms={"detect": ms, "fit": 0.0, "total": ms}), color
        )


def files_read(args: Namespace) -> Iterator[Path]:
    """Every file that `outcomes` may read; some need not exist."""
    settings = settings_from(args)
    yield from filter(None, (args.input, args.input / "camera.json", args.rois, args.config))
    yield from (Path(name).expanduser() for name in (settings.catalogue, settings.station))
    for model in (settings.model, *settings.inspectors):
        yield from model_files(model)
    for folder in filter(Path.is_dir, (args.input, args.input / "images")):
        yield from list_files(folder, _READ_SUFFIXES)


def outcomes(args: Namespace) -> Iterator[Outcome]:
    """One outcome for each frame or photo of `args.input`."""
    path, settings = args.input, settings_from(args)
    if not path.exists():
        raise BoxdetError(f"{path} does not exist")
    announce_compiling(lambda notice: print(notice, file=sys.stderr))
    pipeline, rois = Pipeline(settings, read_catalogue(settings.catalogue)), read_rois(args.rois) if args.rois else None
    frames: Iterator[Frame | Result]
    folder = is_frame_folder(path)
    if bag := not folder and is_bag(path):
        frames = read_bag(path, settings, args.color_topic, args.depth_topic)
    elif not folder and not list_clouds(path):
        if rois is not None:
            raise BoxdetError(f"--rois needs depth to fit boxes to, and {path} has none")
        yield from _photos(path, pipeline, settings_from(args, photos=True).min_score)
        return
    elif settings.target_frame or settings.fixed_frame:
        raise BoxdetError(f"target_frame and fixed_frame need TF, which only a bag has; leave them out for {path}")
    else:
        frames = read_folder(path, settings.depth_scale) if folder else read_clouds(path)
    if rois and folder:
        camera = folder_calibration(path).camera
        rois = {name: undistort_rois(xyxy, camera) for name, xyxy in rois.items()}
    compile_fit_aside()
    outliner = pipeline.outliner
    # Bad input shows on the first frame, which does not wait for the compiling.
    first = list(itertools.islice(frames, 1))
    warm_up(outliner, settings)

    def detected(frame: Frame | Result) -> tuple[Frame, Detections, float] | Result:
        if isinstance(frame, Result):
            return frame
        start, name = perf_counter(), frame.header.name
        if rois is not None and name not in rois:
            return Result.failed(frame.header, FrameError("no_rois", f"{args.rois} has no entry for frame {name!r}"))
        found = pipeline.follow(frame) if rois is None else pipeline.detect(frame, Detections.from_rois(rois[name]))
        return frame, found, 1e3 * (perf_counter() - start)

    for step in _ahead(map(detected, itertools.chain(first, frames))):
        if isinstance(step, Result):
            yield Outcome(step)
            continue
        frame, found, ms = step
        if not bag:
            pipeline.tracker.reset()
        result = pipeline(frame, found, own=rois is None)
        if result.status != "ok":
            yield Outcome(result)
            continue
        result.timing_ms.update(detect=ms, total=ms + result.timing_ms["total"])
        yield Outcome(result, frame.color, frame)
