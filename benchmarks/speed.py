"""Time each stage beside its peer, on one thread, in one run. Prints Markdown tables.

Part of all.sh.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from closed_loop import CUPS
from frames import grid, pallets
from peers import open3d_fit, yolo_network, yolo_seg_frame

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.settings import Settings
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.io.sources.images import decompress_colour, decompress_depth
from boxdet_ros.io.sources.rosbag import make_message
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.boxes import fit_boxes
from boxdet_ros.sim.shots import Shot, shoot

_ROUNDS = 5
_FIT = "The fit: regions to cuboids"
_UP = np.array([0.0, 0, -1])


def timed(calls: Sequence[Callable[[], object]]) -> float:
    """Milliseconds: the mean over the calls of each one's median."""

    def once(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return 1e3 * (time.perf_counter() - start)

    return statistics.fmean(statistics.median([once(call) for _ in range(_ROUNDS + 1)][1:]) for call in calls)


def frame_of(shot: Shot) -> Frame:
    """With a rough up."""
    return replace(make_frame(shot.color, shot.depth_mm, shot.camera), up=_UP)


def compressed(form: str, header: bytes, suffix: str, pixels: Array) -> object:
    """A CompressedImage."""
    return make_message(
        "sensor_msgs/msg/CompressedImage", format=form, data=header + cv2.imencode(suffix, pixels)[1].tobytes()
    )


def still_stream(shot: Shot, pipeline: Pipeline) -> float:
    """Mean milliseconds over one second, with fresh noise in each frame."""
    rng = np.random.default_rng(0)
    colours = ((shot.color + rng.normal(0, 2, shot.color.shape)).clip(0, 255).astype(np.uint8) for _ in range(5))
    frames = [frame_of(replace(shoot(shot.scene, shot.camera, "stereo", rng), color=color)) for color in colours]
    frames = [replace(frames[i % 5], header=Header(stamp_ns=i * 10**9 // 30)) for i in range(30)]
    return timed([lambda: [pipeline(frame) for frame in frames]]) / len(frames)


def stages() -> None:
    """Each stage of a 1280x720 frame, then other sizes."""
    shots, settings = pallets(1280, 720, 8), Settings(threads=1)
    frames, pipeline, fp32 = [frame_of(shot) for shot in shots], Pipeline(settings), Pipeline(settings)
    fp32.detector = load_detector(threads=1, int8=False)
    plate = Pipeline(replace(settings, tool_size=(0.45, 0.35, 0.15), cups=CUPS))
    results = [pipeline(frame) for frame in frames]
    rois = [result.detections for result in results]
    boxes, yolo = statistics.fmean(map(len, rois)), timed([yolo_network("yolo11n", 384, 640)] * 4)
    messages, seen = Messages(make_message), list(zip(frames, results, strict=True))
    rows = {
        "YOLO11n, fp32, network alone, 640x384": yolo,
        "YOLO26n, the same": timed([yolo_network("yolo26n", 384, 640)] * 4),
        "YOLO11n-seg, its masks and an Open3D fit": timed([yolo_seg_frame(frames[0], rois[0].xyxy)]),
        "Detection (resize, relief, network, regions), INT8": timed([partial(pipeline.detect, f) for f in frames]),
        "Detection, fp32": timed([partial(fp32.detect, f) for f in frames]),
        "Checking and converting the images": timed([partial(frame_of, shot) for shot in shots]),
        _FIT: timed([partial(fit_boxes, *pair) for pair in zip(frames, rois, strict=True)]),
        f"Fit, track and plan, {boxes:.0f} cartons": timed(
            [partial(pipeline, *pair) for pair in zip(frames, rois, strict=True)]
        ),
        "Whole frame: detect, fit, track and plan": timed([partial(pipeline, frame) for frame in frames]),
        "Whole frame, in a 30 Hz stream of a still scene": still_stream(shots[0], pipeline),
        "Whole frame, with a 450x350 mm plate": timed([partial(plate, frame) for frame in frames]),
        "Whole frame, from supplied RoIs": timed(
            [partial(pipeline, f, Detections.from_rois(shot.rois)) for f, shot in zip(frames, shots, strict=True)]
        ),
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
        "Decoding JPEG colour": timed(
            [partial(decompress_colour, compressed("jpeg", b"", ".jpg", s.color)) for s in shots]
        ),
        "Decoding PNG depth": timed(
            [partial(decompress_depth, compressed("compressedDepth", bytes(12), ".png", s.depth_mm)) for s in shots]
        ),
    }
    for shot in (grid(5, 4), grid(20, 10)):
        found = pipeline.detect(frame := frame_of(shot), Detections.from_rois(shot.rois))
        rows[f"Fit, track and plan, {len(found)} cartons at 1920x1080"] = timed([partial(pipeline, frame, found)])
    for width, height in ((640, 360), (3840, 2160)):
        rows[f"Whole frame at {width}x{height}"] = timed(
            [partial(pipeline, frame_of(shot)) for shot in pallets(width, height, 3)]
        )
    print("| Stage, 1280x720 | ms | x YOLO11n |\n|---|---|---|")
    for name, ms in rows.items():
        print(f"| {name} | {ms:.1f} | {ms / yolo:.2f} |")

    ours = rows[_FIT] / boxes
    theirs = timed(
        [partial(open3d_fit, frame, roi) for frame, found in zip(frames, rois, strict=True) for roi in found.xyxy[:6]]
    )
    print(
        f"\n| Fit | ms a box |\n|---|---|\n| Open3D plane fit | {theirs:.1f} |\n| boxdet | {ours:.2f} "
        f"({theirs / ours:.0f}x as fast) |"
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    stages()
