"""Time each stage beside its peer, on one thread, in one run. Prints Markdown tables.

pip install '.[view]' ultralytics onnx && python benchmarks/speed.py
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from peers import open3d_fit, yolo_network

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.detection.detector import load_detector
from boxdet_ros.geometry.fit import fit_boxes
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.messages import Messages
from boxdet_ros.io.overlay import draw_overlay
from boxdet_ros.io.rosbag import make_message
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.layouts import LAYOUTS
from boxdet_ros.sim.shots import Shot, pinhole, random_shot

_ROUNDS = 5
_UP = np.array([0.0, 0, -1])


def timed(calls: Sequence[Callable[[], object]]) -> float:
    """Milliseconds: the mean over the calls of each one's median."""

    def once(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    return statistics.fmean(statistics.median([once(call) for _ in range(_ROUNDS + 1)][1:]) for call in calls)


def pallets(width: int, height: int, count: int) -> list[Shot]:
    """Packed pallets that show 16 to 20 cartons."""
    seeds = (
        seed for seed in range(1000) if 16 <= len(random_shot("pallet", pinhole(320, 180), None, (90, seed)).rois) <= 20
    )
    return [random_shot("pallet", pinhole(width, height), "stereo", (90, next(seeds))) for _ in range(count)]


def frame_of(shot: Shot) -> Frame:
    """With a rough up."""
    return replace(make_frame(shot.color, shot.depth_mm, shot.camera), up=_UP)


def command(*arguments: object) -> float:
    """Seconds that a `boxdet` command takes."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "boxdet_ros", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def stages() -> None:
    """Each stage of a 1280x720 frame, then other sizes."""
    shots, settings = pallets(1280, 720, 8), Settings(threads=1)
    frames, pipeline, fp32 = (
        [frame_of(shot) for shot in shots],
        Pipeline(settings),
        load_detector(threads=1, int8=False),
    )
    rois, results = [Detections.from_rois(shot.rois) for shot in shots], [pipeline(frame) for frame in frames]
    boxes, yolo = statistics.fmean(map(len, rois)), timed([yolo_network("yolo11n", 384, 640)] * 4)
    messages, seen = Messages(make_message), list(zip(frames, results, strict=True))
    rows = {
        "YOLO11n, fp32, network alone, 640x384": yolo,
        "YOLO26n, the same": timed([yolo_network("yolo26n", 384, 640)] * 4),
        "Detection (resize, network, decode, NMS), INT8": timed(
            [partial(pipeline.detector, f.color, settings.min_score) for f in frames]
        ),
        "Detection, fp32": timed([partial(fp32, f.color, settings.min_score) for f in frames]),
        "Checking and converting the images": timed([partial(frame_of, shot) for shot in shots]),
        f"Fit, track and plan, {boxes:.0f} cartons": timed(
            [partial(pipeline, *pair) for pair in zip(frames, rois, strict=True)]
        ),
        "Whole frame: detect, fit, track and plan": timed([partial(pipeline, frame) for frame in frames]),
        "Filling the messages and the JSON": timed([partial(messages.outputs, result) for result in results]),
        "Overlay": timed([partial(draw_overlay, frame.color, result, frame.camera) for frame, result in seen]),
        "Registering depth": timed(
            [
                partial(make_frame, s.color, s.depth_mm, s.camera, depth_camera=s.camera, color_from_depth=np.eye(4))
                for s in shots
            ]
        ),
        "Undistorting": timed(
            [
                partial(make_frame, s.color, s.depth_mm, replace(s.camera, distortion=(-0.1, 0.05, 0, 0, 0)))
                for s in shots
            ]
        ),
    }
    for width, height in ((640, 360), (3840, 2160)):
        rows[f"Whole frame at {width}x{height}"] = timed(
            [partial(pipeline, frame_of(shot)) for shot in pallets(width, height, 3)]
        )
    print("| Stage, 1280x720 | ms | x YOLO11n |\n|---|---|---|")
    for name, ms in rows.items():
        print(f"| {name} | {ms:.1f} | {ms / yolo:.2f} |")

    ours = timed([partial(fit_boxes, *pair) for pair in zip(frames, rois, strict=True)]) / boxes
    theirs = timed(
        [partial(open3d_fit, frame, roi) for frame, found in zip(frames, rois, strict=True) for roi in found.xyxy[:6]]
    )
    print(
        f"\n| Fit | ms a box |\n|---|---|\n| Open3D plane fit | {theirs:.1f} |\n| boxdet | {ours:.2f} "
        f"({theirs / ours:.0f}x as fast) |"
    )


def commands() -> None:
    """The simulator, and the command line from start to exit."""
    camera = pinhole(640, 480)
    print("\n| Command | Time |\n|---|---|")
    for name, sensor in (("colour", None), ("colour and stereo depth", "stereo")):
        ms = timed(
            [partial(random_shot, layout, camera, sensor, (91, seed)) for layout in LAYOUTS for seed in range(3)]
        )
        print(f"| Simulator, 640x480, {name} | {1e3 / ms:.0f} scenes/s |")
    with tempfile.TemporaryDirectory() as scratch:
        one, bag = Path(scratch) / "one", Path(scratch) / "bag"
        command("simulate", one, "--count", 1)
        command("simulate", bag, "--format", "bag", "--count", 150)
        print(f"| `boxdet --help` | {command('--help'):.2f} s |")
        print(f"| `boxdet detect`, one frame | {command('detect', one):.1f} s |")
        print(
            "| `boxdet detect --json`, 5 s of 640x480 at 30 Hz | "
            f"{command('detect', bag, '--json', Path(scratch) / 'out.jsonl'):.1f} s |"
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    stages()
    commands()
