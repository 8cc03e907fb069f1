"""Frame to result: detect, fit cuboids, track, plan picks, inspect. The node and `boxdet detect` both run this."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import perf_counter

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import FIXED, Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.station import Station
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.inputs import Depth
from boxdet_ros.detection.loading import DEFAULT_MODEL, load_detector
from boxdet_ros.detection.reuse import Reuse
from boxdet_ros.detection.view import View, choose_view, view_around
from boxdet_ros.picking.inspection import Inspection
from boxdet_ros.picking.leftovers import account
from boxdet_ros.picking.planner import plan_picks, volumes
from boxdet_ros.picking.stalls import SURE_SCORE, closer_views
from boxdet_ros.scene.bare import things_px
from boxdet_ros.scene.boxes import Known, fit_boxes
from boxdet_ros.scene.catalogue import Catalogue
from boxdet_ros.scene.checks import check_camera
from boxdet_ros.scene.hidden import complete_hidden_edges
from boxdet_ros.scene.rois import with_regions
from boxdet_ros.scene.station import Reference
from boxdet_ros.scene.surroundings import Surroundings
from boxdet_ros.scene.twins import complete_faces
from boxdet_ros.tracking.axes import settle_axes
from boxdet_ros.tracking.stills import Stall
from boxdet_ros.tracking.tracker import Tracker
from boxdet_ros.tracking.vanished import level_of


class Pipeline:
    """Call it with each frame in turn.

    Call `tracker.reset()` between frames that have nothing to do with each other. A `live` pipeline does not wait for
    its inspectors.
    """

    catalogue: Catalogue

    def __init__(self, settings: Settings | None = None, skus: Sequence[Sku] = (), live: bool = False) -> None:
        self.settings = settings = settings or Settings()
        self.tracker, self.live = Tracker(), live
        self.inspection: Inspection | None = None
        self._reuse = Reuse(self.detect)
        self.configure(settings, skus)
        if settings.inspectors:
            threads = 1 if live else settings.threads
            models = [load_detector(name, settings.device, threads, any_size=True) for name in settings.inspectors]
            self.inspection = Inspection(models)

    def configure(self, settings: Settings, skus: Sequence[Sku] | None = None) -> None:
        """Take other settings, and other SKUs if given, from the next frame on. An error changes nothing."""
        old, catalogue = self.settings, self.catalogue if skus is None else Catalogue(skus)
        if fixed := [name for name in FIXED if getattr(settings, name) != getattr(old, name)]:
            raise BoxdetError(f"{fixed[0]}: this needs a new model, and so a restart")
        if settings.skus_only and not catalogue.names:
            raise BoxdetError("skus_only would bar every carton, since there is no catalogue")
        self.station = Reference(Station.load(Path(settings.station).expanduser())) if settings.station else None
        self.settings, self.catalogue = settings, catalogue
        if settings.fixed_frame != old.fixed_frame:
            self.tracker.reset()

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
            view = choose_view(frame, workspace := volumes(self.settings.volume, frame))
            # With a workspace, the load that stands highest may not be the one that is wanted.
            if self.detector.any_size and (things := things_px(frame, None if len(workspace) else self._up(frame))):
                view = view.narrowed(things)
            rois = self.detector.look(*images, min_score or self.settings.min_score, view)
        if rois.regions is not None or not len(rois):
            return rois
        return with_regions(frame, rois, self.outliner.look(*images, 0.0, view_around(frame.color, rois.xyxy), rois))

    def _up(self, frame: Frame) -> Array | None:
        """Roughly, in the camera frame."""
        if frame.fixed_from_camera is not None:
            return frame.fixed_from_camera[2, :3]
        return np.array(self.settings.up) if any(self.settings.up) else frame.up

    def follow(self, frame: Frame) -> Detections:
        """As `detect`, for each frame in turn; the network is skipped while a stream shows no change."""
        return self._reuse(frame, self.settings)

    def __call__(self, frame: Frame, detections: Detections | None = None, own: bool = False) -> Result:
        """`detections` take the network's place, unless they are its `own`, from `follow`.

        A frame that shows the camera to be wrong gives a failed result.
        """
        start, before = perf_counter(), self.tracker
        found = self.follow(frame) if detections is None else self.detect(frame, detections)
        detected = perf_counter()
        try:
            result, self.tracker = self._measure(frame, found)
            views = closer_views(frame, result) if own or detections is None else []
            if not views:
                self.tracker.stall = Stall()
            elif (still := self.tracker.stall.best_of(frame)) is not None:
                result = self._persist(still, views, before) or result
        except FrameError as error:
            return Result.failed(frame.header, error)
        # The caller gets copies even in the camera's frame, since the tracker keeps these boxes.
        pose = frame.target_from_camera
        result = result.moved(*((result.frame_id, np.eye(4)) if pose is None else (self.settings.target_frame, pose)))
        total, detect, fit = 1e3 * (perf_counter() - start), 1e3 * (detected - start), result.timing_ms["fit"]
        return replace(result, timing_ms={"detect": detect, "fit": fit, "plan": total - detect - fit, "total": total})

    def _persist(self, frame: Frame, views: list[View], before: Tracker) -> Result | None:
        """The first of these looks that gives a pick. One of several tries may err, so another look must agree."""
        latest, images = self.tracker, (frame.color, Depth(frame.depth, frame.camera.fx))
        for view in views:
            self.tracker = before.knowing(replace(self.tracker.claims, wary=True))
            with suppress(FrameError):
                found = self.detect(frame, self.detector.look(*images, max(self.settings.min_score, SURE_SCORE), view))
                result, self.tracker = self._measure(frame, found)
                if any(box.pickable for box in result.boxes):
                    self.tracker.stall.succeeded()
                    return result
        self.tracker = latest
        return None

    def _measure(self, frame: Frame, detections: Detections) -> tuple[Result, Tracker]:
        """From regions to picks, in the camera frame; and the tracker as that leaves it."""
        settings, tracker, station, start = self.settings, self.tracker.at(frame), self.station, perf_counter()
        tracker.picks.look(frame, settings.on_demand)
        learned = tracker.picks.products

        known = Known(self.catalogue.faces, learned.faces(2), learned.are_one, station, tracker.claims.hear)
        detections, fits, rejected = fit_boxes(frame, detections, known)
        boxes = [each.box for each in fits]
        around = Surroundings.of(frame, boxes, self._up(frame), station)
        ground, workspace = around.ground, volumes(settings.volume, frame)
        complete_faces(boxes, self.catalogue.faces, learned.faces(1))
        complete_hidden_edges(fits, detections, around.cloud, frame.camera, ground)
        check_camera(frame, around.cloud, ground, detections, boxes, rejected, settings)
        timing_ms = {"fit": 1e3 * (perf_counter() - start)}

        space = tracker.update(boxes, frame, ground.up)
        tracker.picks.welcome(frame, boxes)
        listed = self.catalogue.identify(boxes, space.view, ground)
        for box in listed + tracker.picks.products.complete(boxes, space.view, level_of(frame, ground.up)):
            settle_axes(box, ground.up, box.rotation)
        around, boxes, sheets = around.with_sheet(frame, boxes, workspace)
        boxes, rejected = plan_picks(frame, space, boxes, around, settings, tracker.picks.stuck), rejected + sheets
        if self.inspection is not None:
            boxes = self.inspection.apply(frame, boxes, settings, wait=settings.on_demand or not self.live)
        left = account(frame, space, around, boxes, rejected, workspace)
        tracker.picks.note(frame, boxes, ground.up, left.scene == "empty")
        result = Result(
            frame.header, frame.header.frame_id, detections, boxes, rejected, left.area, timing_ms=timing_ms
        )
        return replace(
            result, scene=left.scene, surfaces=around.surfaces, last_pick=tracker.picks.last, in_the_way=left.in_the_way
        ), tracker
