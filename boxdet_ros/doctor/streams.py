"""What is right and wrong with a camera's streams, each fault with its remedy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import open_bag, read_messages
from boxdet_ros.io.sources.streams import stamp_ns
from boxdet_ros.io.sources.topics import find_camera
from boxdet_ros.pipeline import Pipeline

FRAMES_CHECKED = 10
_IMAGES_TIMED = 120
_MIN_VALID = 0.3
_OTHER = "see docs/troubleshooting.md"
_REMEDIES = {
    "no_calibration": "publish or record CameraInfo for the image",
    "uncalibrated": "calibrate the camera, for instance with camera_calibration",
    "bad_calibration": "calibrate at the resolution in use",
    "bad_depth": "publish depth as Z, in millimetres or metres, or set depth_scale",
    "bad_transform": "stamp the images with the camera's optical frame, and check the hand-eye transform",
    "unregistered_depth": "turn on the driver's alignment, or publish depth's CameraInfo and TF",
    "no_transform": "publish that transform, or clear target_frame and fixed_frame",
    "no_depth": "uncover the projector, and keep the scene within the camera's range",
    "black_image": "take the lens cap off, add light, or raise the exposure",
    "bad_image": "publish raw images, or PNG or RVL for compressed depth",
}


class Check(NamedTuple):
    """One thing that was looked at. It has a `remedy` only if it is a fault."""

    text: str
    remedy: str = ""


def check_timing(topics: Sequence[str], stamps: Sequence[Sequence[int]], max_skew: float) -> Iterator[Check]:
    """Rates and skew, from the stamps of colour and of depth."""
    for topic, times in zip(topics, stamps, strict=True):
        if len(times) < 2:
            yield Check(f"{topic} has too few images for a rate")
        elif (gap := np.median(np.diff(times))) > 0:
            yield Check(f"{topic} runs at {1e9 / gap:.1f} Hz")
        else:
            yield Check(f"the stamps of {topic} do not advance", "have the driver stamp each image")
    if all(stamps):
        rare, frequent = sorted(stamps, key=len)
        skew = float(np.median(np.abs(np.subtract.outer(rare, frequent)).min(axis=1))) / 1e9
        remedy = f"turn on the driver's frame sync or, for a still scene, raise max_skew from {max_skew:g} s"
        yield Check(f"colour and depth are {1e3 * skew:.1f} ms apart", remedy if skew > max_skew else "")


def _looked_at(outcomes: Sequence[Frame | Result], settings: Settings) -> Iterator[Frame | Result]:
    """Each frame, or the result with which the camera's own checks fail it."""
    pipeline, detections = Pipeline(replace(settings, inspectors=())), None
    try:
        _ = pipeline.outliner
    except BoxdetError:  # the install's checks report this, and most of the camera's need no cartons
        detections = Detections.from_rois(np.empty((0, 4)))
    for outcome in outcomes:
        result = pipeline(outcome, detections) if isinstance(outcome, Frame) else outcome
        yield outcome if result.status == "ok" else result


def check_frames(outcomes: Sequence[Frame | Result], settings: Settings) -> Iterator[Check]:
    """Calibration, alignment, transforms and valid depth, from what became of some pairs."""
    outcomes = list(_looked_at(outcomes, settings))
    faults, frames = (
        [item for item in outcomes if isinstance(item, Result)],
        [x for x in outcomes if isinstance(x, Frame)],
    )
    messages = {fault.status: fault.message for fault in faults}
    for status, count in Counter(fault.status for fault in faults).items():
        yield Check(
            f"{count} of {len(outcomes)} frames are {status}: {messages[status]}", _REMEDIES.get(status, _OTHER)
        )
    if frames:
        camera, valid = frames[0].camera, float(np.median([(frame.depth > 0).mean() for frame in frames]))
        across = np.degrees(2 * np.arctan(camera.width / 2 / camera.fx))
        yield Check(f"calibrated at {camera.width}x{camera.height}, {across:.0f} degrees across; depth is registered")
        ranges = np.concatenate([frame.depth[::8, ::8].ravel() for frame in frames])
        yield Check(
            f"{valid:.0%} of depth is valid, at a median of {np.median(ranges[ranges > 0]):.2f} m",
            "turn the projector on, shade the scene from sunlight, or move within range" if valid < _MIN_VALID else "",
        )


def check_folder(path: Path, settings: Settings) -> Iterator[Check]:
    """The first frames of a frame folder."""
    try:
        yield from check_frames(list(islice(read_folder(path, settings.depth_scale), FRAMES_CHECKED)), settings)
    except BoxdetError as error:
        yield Check(str(error), "give the folder one valid camera.json or ROS calibration YAML")


def check_bag(path: Path, settings: Settings, color_topic: str | None, depth_topic: str | None) -> Iterator[Check]:
    """The start of a recording."""
    try:
        with open_bag(path) as reader:
            topics = find_camera(reader, color_topic, depth_topic)
            stamps: dict[str, list[int]] = {topics.color: [], topics.depth: []}
            for topic, time_ns, image in islice(read_messages(reader, *stamps), _IMAGES_TIMED):
                stamps[topic].append(time_ns if topics.from_sdk else stamp_ns(image))
    except BoxdetError as error:
        yield Check(
            str(error), "record one camera's colour, depth, both CameraInfo, /tf and /tf_static; or name its topics"
        )
        return
    yield from check_timing(list(stamps), list(stamps.values()), np.inf if topics.from_sdk else settings.max_skew)
    try:
        yield from check_frames(
            list(islice(read_bag(path, settings, color_topic, depth_topic), FRAMES_CHECKED)), settings
        )
    except BoxdetError as error:
        yield Check(str(error), "record again, with the driver's frame sync on")
