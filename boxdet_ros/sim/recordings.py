"""Write rendered shots as a frame folder or a bag."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.io.files import write_image
from boxdet_ros.sim.shots import Shot
from boxdet_ros.sim.truth import truth_record


def _intrinsics(camera: Camera) -> dict[str, Any]:
    return {key: getattr(camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}


def write_frames(shots: Iterable[Shot], out: Path) -> None:
    """A frame folder with `truth.json` and `rois.json`."""
    out.mkdir(exist_ok=True)
    truth, rois, ups = {}, {}, []
    for i, shot in enumerate(shots):
        name = f"{i:03}"
        write_image(out / f"{name}_color.jpg", shot.color)
        write_image(out / f"{name}_depth.png", shot.depth_mm)
        truth[name], rois[name] = [truth_record(carton, shot.scene) for carton in shot.cartons], shot.rois.tolist()
        ups.append(shot.scene.world_from_camera[2, :3])
    camera = _intrinsics(shot.camera)
    up = np.mean(ups, axis=0) / np.linalg.norm(np.mean(ups, axis=0))
    if (np.array(ups) @ up).min() > np.cos(np.radians(30)):
        camera["up"] = up.round(2).tolist()
    for name, content in (("camera", camera), ("truth", truth), ("rois", rois)):
        (out / f"{name}.json").write_text(json.dumps(content))


def write_rgbd(frames: Iterable[tuple[Shot, Array]], out: Path) -> None:
    """A frame folder to train on, with `labels.json` and each frame's map of regions."""
    out.mkdir(exist_ok=True)
    labels = {}
    for i, (shot, regions) in enumerate(frames):
        write_image(out / f"{i:05}_color.jpg", shot.color)
        write_image(out / f"{i:05}_regions.png", regions)
        # Noisy depth hardly compresses, and unpacking it would take a tenth of the time of training.
        (out / f"{i:05}_depth.png").write_bytes(
            cv2.imencode(".png", shot.depth_mm, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tobytes()
        )
        cartons = [
            {"outlines": [c.outline.tolist()], "state": "unsure" if c.labelled else "sliver"} for c in shot.cartons
        ]
        labels[f"{i:05}"] = {"cartons": cartons}
    (out / "camera.json").write_text(json.dumps(_intrinsics(shot.camera)))
    (out / "labels.json").write_text(json.dumps(labels))


def write_bag(shots: Iterable[Shot], camera: Camera, out: Path) -> None:
    """A rosbag2 at 30 Hz with TF, and in its folder `truth.json` and `rois.json` by stamp."""
    from boxdet_ros.io.outputs.camera_bag import write_camera_bag  # the other formats run without rosbags

    truth, rois = [], []

    def views() -> Iterator[tuple[Array, Array, Array]]:
        for shot in shots:
            truth.append([truth_record(carton, shot.scene) for carton in shot.cartons])
            rois.append(shot.rois.tolist())
            yield shot.color, shot.depth_mm, shot.scene.world_from_camera

    stamps = write_camera_bag(out, camera, views(), 30.0)
    for name, content in (("truth", truth), ("rois", rois)):
        (out / f"{name}.json").write_text(json.dumps(dict(zip(stamps, content, strict=True))))
