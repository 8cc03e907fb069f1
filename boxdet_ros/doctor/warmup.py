"""Run every compiled loop once, so that the first real frame does not wait for Numba."""

import gc
import subprocess
import sys
from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Detections, Regions
from boxdet_ros.core.jit import is_cold
from boxdet_ros.core.overlap import suppress
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.session import usable_cores
from boxdet_ros.fit.cuboid import fit_region
from boxdet_ros.io.frames import make_frame
from boxdet_ros.picking.plates import best_placings, blocked_cells
from boxdet_ros.picking.suction import has_body
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.space import View
from boxdet_ros.tracking.vanished import compare


def warm_tool(settings: Settings) -> None:
    """The loops that only a tool with a body needs."""
    if has_body(settings):
        view, column = View(np.ones((4, 4), np.float32), np.ones((4, 4, 3), np.uint8), (1.0,) * 4), np.eye(5, 3) + 0.1
        blocked = blocked_cells(view, column, column[None], 0.01)[0] & False
        best_placings(blocked, (0.1, 0.1), np.zeros((1, 2)), np.ones((1, 4)), [0.0], np.zeros((1, 2)), 1)


def _scene() -> tuple[Array, Array, Camera]:
    color, depth_mm = np.full((120, 160, 3), 60, np.uint8), np.full((120, 160), 1000, np.uint16)
    color[40:80, 50:110], depth_mm[40:80, 50:110] = 180, 800
    return color, depth_mm, Camera(160, 120, 150.0, 150.0, 79.5, 59.5)


def _warm_fit() -> None:
    color, depth_mm, camera = _scene()
    regions = Regions.from_labels(1 * (depth_mm < 1000), (0.0, 0.0), (1.0, 1.0))
    fit_region(depth_mm / np.float32(1000), color, camera.intrinsics, regions, 1, (50, 40, 110, 80))


def warm_up(outliner: Detector, settings: Settings | None = None) -> int:
    """Put a box on a floor, seen from above, through registration and the pipeline. Returns the number of picks."""
    # The fit is half of all there is to compile, so a second process puts it in the cache meanwhile.
    helper = subprocess.Popen([sys.executable, "-m", __name__]) if is_cold(suppress) and usable_cores() > 1 else None
    color, depth_mm, camera = _scene()
    frame = make_frame(color, depth_mm, camera, depth_camera=camera, color_from_depth=np.eye(4))
    # A SKU that the box is not, so that tiling is tried too.
    pipeline = Pipeline(Settings(up=(0, 0, -1)), [Sku("", (0.15, 0.15, 0.15), 0.005)])
    found = Detections.from_rois(np.array([50, 40, 110, 80]))
    pipeline.outliner = outliner
    pipeline(frame, pipeline.detect(frame, found)[:0])
    compare(frame, frame)
    warm_tool(settings or pipeline.settings)
    if helper:
        helper.wait()
    labels = (depth_mm < 1000) * (1 + (np.arange(160) >= 80))
    regions = Regions.from_labels(labels, (0.0, 0.0), (1.0, 1.0))
    halves = Detections.from_rois(np.array([[50, 40, 80, 80], [80, 40, 110, 80]]))
    pipeline(frame, replace(halves, regions=regions, numbers=np.array([1, 2]), drawn=True))  # these have a seam
    result = pipeline(frame, found)  # the second has tracks to match
    pipeline.configure(replace(pipeline.settings, workspace=(-0.1, -0.1, 0.3, 0.1, 0.1, 0.5)))
    # The box is picked; and an empty workspace reads unknown space, as hands do.
    pipeline(replace(frame, depth=np.ones_like(frame.depth)), found[:0])
    gc.freeze()  # a full collection would otherwise walk all of Numba's objects, and stall a frame
    return sum(box.pickable for box in result.boxes)


if __name__ == "__main__":
    _warm_fit()
