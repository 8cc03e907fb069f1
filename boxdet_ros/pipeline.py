"""Frame to result: detect, fit cuboids, track, plan picks, inspect. The node and `boxdet detect` both run this."""

from collections.abc import Sequence
from functools import cached_property
from time import perf_counter

import numpy as np

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.inputs import Depth
from boxdet_ros.detection.loading import DEFAULT_MODEL, load_detector
from boxdet_ros.detection.view import choose_view, view_around
from boxdet_ros.picking.inspection import Inspection
from boxdet_ros.picking.leftovers import account
from boxdet_ros.picking.planner import plan_picks, volumes
from boxdet_ros.scene.boxes import fit_boxes
from boxdet_ros.scene.catalogue import Catalogue
from boxdet_ros.scene.checks import check_camera
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.ground import find_ground
from boxdet_ros.scene.hidden import complete_hidden_edges
from boxdet_ros.scene.neighbours import among_neighbours
from boxdet_ros.scene.rois import with_regions
from boxdet_ros.scene.sheets import without_sheets
from boxdet_ros.scene.twins import complete_faces
from boxdet_ros.tracking.axes import settle_axes
from boxdet_ros.tracking.tracker import Tracker


class Pipeline:
    """Call it with each frame in turn.

    Call `tracker.reset()` between frames that have nothing to do with each other. A `live` pipeline does not wait for
    its inspectors.
    """

    def __init__(self, settings: Settings | None = None, skus: Sequence[Sku] = (), live: bool = False) -> None:
        self.settings, self.catalogue, self.tracker = settings or Settings(), Catalogue(skus), Tracker()
        self.inspection: Inspection | None = None
        if self.settings.inspectors:
            models = [
                load_detector(name, self.settings.device, 1 if live else self.settings.threads, any_size=True)
                for name in self.settings.inspectors
            ]
            self.inspection = Inspection(
                models, self.settings.inspected_picks, self.settings.inspection_score, not live
            )

    @cached_property
    def detector(self) -> Detector:
        """The network, loaded when first used."""
        return load_detector(self.settings.model, self.settings.device, self.settings.threads)

    @cached_property
    def outliner(self) -> Detector:
        """The network that turns bare RoIs into regions: the shipped one, unless the chosen one draws outlines."""
        settings = self.settings
        return (
            self.detector if self.detector.outlines else load_detector(DEFAULT_MODEL, settings.device, settings.threads)
        )

    def detect(self, frame: Frame, rois: Detections | None = None, min_score: float | None = None) -> Detections:
        """The frame's cartons, each with its region. `rois` take the network's place. This keeps no state."""
        images = frame.color, Depth(frame.depth, frame.camera.fx)
        if rois is None:
            view = choose_view(frame, volumes(self.settings.workspace, frame))
            rois = self.detector.look(*images, min_score or self.settings.min_score, view)
        if rois.regions is not None or not len(rois):
            return rois
        return with_regions(frame, rois, self.outliner.look(*images, 0.0, view_around(frame.color, rois.xyxy), rois))

    def __call__(self, frame: Frame, detections: Detections | None = None) -> Result:
        """`detections` take the network's place. A frame that shows the camera to be wrong gives a failed result."""
        settings, start = self.settings, perf_counter()
        detections = self.detect(frame, detections)
        detected = perf_counter()

        detections, fits, rejected = fit_boxes(frame, detections, self.catalogue.faces)
        fits, pictures = among_neighbours(fits)
        boxes, rejected = [each.box for each in fits], rejected + pictures
        cloud = coarse_cloud(frame, boxes)
        gravity_up = None if frame.fixed_from_camera is None else frame.fixed_from_camera[2, :3]
        ground = find_ground(cloud, boxes, gravity_up, np.array(settings.up) if any(settings.up) else frame.up)
        complete_faces(boxes, self.catalogue.faces)
        complete_hidden_edges(fits, detections, cloud, frame.camera, ground)
        try:
            check_camera(frame, cloud, ground, detections, boxes, rejected, settings)
        except FrameError as error:
            return Result.failed(frame.header, error)
        fitted = perf_counter()

        space = self.tracker.update(boxes, frame, ground.up)
        for box in self.catalogue.identify(boxes, space.view, ground):
            settle_axes(box, ground.up, box.rotation)
        boxes, sheets = without_sheets(boxes, frame)
        boxes, rejected = plan_picks(frame, space, boxes, ground, settings), rejected + sheets
        if self.inspection is not None:
            boxes = self.inspection.apply(frame, boxes)
        scene, unexplained_m2 = account(frame, space, cloud, ground, boxes, rejected, settings)
        frame_id, target_from_camera = frame.header.frame_id, np.eye(4)
        if frame.target_from_camera is not None:
            frame_id, target_from_camera = settings.target_frame, frame.target_from_camera
            boxes = [box.moved(target_from_camera) for box in boxes]
        end = perf_counter()

        seconds = {"detect": detected - start, "fit": fitted - detected, "plan": end - fitted, "total": end - start}
        timing_ms = {stage: 1e3 * value for stage, value in seconds.items()}
        return Result(
            frame.header,
            frame_id,
            detections,
            boxes,
            rejected,
            unexplained_m2,
            target_from_camera,
            timing_ms,
            scene=scene,
        )
