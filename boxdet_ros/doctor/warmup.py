"""Run every compiled loop once, so that the first real frame does not wait for Numba."""

import gc
from dataclasses import replace

import numpy as np

from boxdet_ros.core.detections import Detections, Regions
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.solids import touching
from boxdet_ros.detection.detector import Detector
from boxdet_ros.doctor.precompile import compile_fit_aside, small_scene
from boxdet_ros.fit.model import Cuboid
from boxdet_ros.io.frames import make_frame
from boxdet_ros.picking.plates import best_placings, blocked_cells
from boxdet_ros.picking.suction import has_body
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.levels import levels_beside
from boxdet_ros.scene.lines import read_line
from boxdet_ros.scene.space import View, occupied_area, survey
from boxdet_ros.tracking.vanished import compare


def warm_tool(settings: Settings) -> None:
    """The loops that only a tool with a body needs."""
    if has_body(settings):
        view, column = View(np.ones((4, 4), np.float32), np.ones((4, 4, 3), np.uint8), (1.0,) * 4), np.eye(5, 3) + 0.1
        blocked = blocked_cells(view, column, column[None], 0.01)[0] & False
        best_placings(blocked, (0.1, 0.1), np.zeros((1, 2)), np.ones((1, 4)), [0.0], np.zeros((1, 2)), 1)


def _warm_after_fit(frame: Frame, regions: Regions) -> None:
    """The largest loops that follow the fit, which the pipeline would reach only once that is compiled."""
    view, cuboid, solids = View.of(frame), Cuboid(np.eye(3), np.arange(6.0)), np.eye(5, 3)[None] + 0.1
    read_line(view, regions, cuboid, cuboid, 0.01)
    levels_beside(coarse_cloud(frame, []), view.k, regions, solids, 0, np.ones(1, bool), (0.0, 1.0), 0.01)
    occupied_area(view, solids, 0.01)
    survey(view, solids[0], (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), -1, 0.01)
    touching(solids, solids, 0.0)


def _warm_all(outliner: Detector, settings: Settings | None) -> int:
    helper, (color, depth_mm, camera) = compile_fit_aside(), small_scene()
    frame = make_frame(color, depth_mm, camera, depth_camera=camera, color_from_depth=np.eye(4))
    # A SKU that the box is not, so that tiling is tried too.
    pipeline = Pipeline(Settings(up=(0, 0, -1)), [Sku("", (0.15, 0.15, 0.15), 0.005)])
    found = Detections.from_rois(np.array([50, 40, 110, 80]))
    regions = Regions.from_labels((depth_mm < 1000) * (1 + (np.arange(160) >= 80)), (0.0, 0.0), (1.0, 1.0))
    pipeline.outliner = outliner
    pipeline(frame, pipeline.detect(frame, found)[:0])
    compare(frame, frame)
    warm_tool(settings or pipeline.settings)
    _warm_after_fit(frame, regions)
    if helper:
        helper.wait()
    halves = Detections.from_rois(np.array([[50, 40, 80, 80], [80, 40, 110, 80]]))
    pipeline(frame, replace(halves, regions=regions, numbers=np.array([1, 2]), drawn=True))  # these have a seam
    result = pipeline(frame, found)  # the second has tracks to match
    pipeline.configure(replace(pipeline.settings, workspace=(-0.1, -0.1, 0.3, 0.1, 0.1, 0.5)))
    # The box is picked; and an empty workspace reads unknown space, as hands do.
    pipeline(replace(frame, depth=np.ones_like(frame.depth)), found[:0])
    return sum(box.pickable for box in result.boxes)


def warm_up(outliner: Detector, settings: Settings | None = None) -> int:
    """Put a box on a floor, seen from above, through registration and the pipeline. Returns the number of picks."""
    # Collections walk all of Numba's objects. They would take a tenth of the compiling, and later stall a frame.
    gc.disable()
    try:
        return _warm_all(outliner, settings)
    finally:
        gc.freeze()
        gc.enable()
