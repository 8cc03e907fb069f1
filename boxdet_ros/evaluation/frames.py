"""The whole pipeline against labelled RGB-D frames, which have outlines and states but no poses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.solids import as_solids, window
from boxdet_ros.datasets.outlined import LABELS_FILE, FrameLabels, filled, read_frame_labels
from boxdet_ros.io.sources.folders import read_folder
from boxdet_ros.pipeline import Pipeline

# Overlaps of a cuboid's silhouette with a carton's outline.
_TOUCHED, _FOUND, _GOOD_PICK, _RIGHT = 0.3, 0.5, 0.65, 0.75
_ON_SURFACE = 0.7  # of a carton's depth
_SLACK, _SLACK_A_METRE = 0.008, 0.004
_HEIGHT_SLACK, _HEIGHT_SIGMAS = 0.02, 3
_STEP = 2  # pixels
SHARES = {"found": "cartons", "right": "cartons", "offered": "free", "served": "servable"}
FAULTS = {"wrong_picks": "picks", "wrong_heights": "heights"}


def surface_depth(box: Box, frame: Frame) -> Array:
    """For every second pixel, the Z at which its ray meets the box, or infinity."""
    camera, depth = frame.camera, np.full(frame.depth[::_STEP, ::_STEP].shape, np.inf)
    bounds = window(as_solids([box])[0], camera.intrinsics, 0.0, camera.height, camera.width)
    x1, y1, x2, y2 = (-(-side // _STEP) for side in bounds)
    v, u = _STEP * np.mgrid[y1:y2, x1:x2]
    rays = np.dstack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones(u.shape)]) @ box.rotation
    pace = 1 / np.where(rays == 0, 1e-12, rays)
    middle, half = box.position @ box.rotation * pace, np.abs(box.size / 2 * pace)
    enters, leaves = (middle - half).max(axis=2), (middle + half).min(axis=2)
    depth[y1:y2, x1:x2] = np.where((enters > 0) & (enters <= leaves), enters, np.inf)
    return depth


def judge_frame(boxes: Sequence[Box], frame: Frame, labels: FrameLabels) -> Counter[str]:
    """Counts for the boxes of one frame, which are in the camera frame with the first pick first."""
    cartons, depth, every = labels.cartons, frame.depth[::_STEP, ::_STEP], np.s_[::_STEP, ::_STEP]
    masks = np.array([filled(c.outlines, frame.depth.shape)[every] for c in cartons], bool).reshape(-1, *depth.shape)
    ignored = filled(labels.ignore, frame.depth.shape)[every] if labels.complete else ~masks.any(axis=0)
    slack, areas, counts = _SLACK + _SLACK_A_METRE * depth, masks.sum(axis=(1, 2)), Counter(frames=1)
    free = {i for i, carton in enumerate(cartons) if carton.state == "free"}
    reached: dict[str, set[int]] = {"found": set(), "right": set(), "offered": set()}
    for box in boxes:
        surface = surface_depth(box, frame)
        seen = np.isfinite(surface) & ((depth == 0) | (depth >= surface - 2 * slack))
        shared = masks[:, seen].sum(axis=1)
        overlaps = np.append(shared / np.maximum(areas + seen.sum() - shared, 1), 0.0)
        i, overlap = int(overlaps.argmax()), overlaps.max()
        if overlap < _FOUND and 2 * (ignored & seen).sum() > seen.sum():
            continue
        counts["extra"] += int(overlap < _TOUCHED)
        if box.pickable:
            good = bool(overlap >= _GOOD_PICK and cartons[i].state != "blocked")
            counts.update(picks=1, wrong_picks=int(not good), served=int(good and bool(free) and not counts["picks"]))
        if overlap < _FOUND:
            continue
        reached["found"].add(i)
        on = (np.abs(depth - surface) <= slack)[masks[i] & (depth > 0)]
        if overlap >= _RIGHT and on.sum() >= _ON_SURFACE * len(on):
            reached["right"].add(i)
            reached["offered"] |= {i} & free if box.pickable else set()
            if height := cartons[i].height_m:
                allowed = max(_HEIGHT_SLACK, _HEIGHT_SIGMAS * np.hypot(*box.face_sigma[2]))
                counts.update(heights=1, wrong_heights=int(abs(box.size[2] - height) > allowed))
    scored = {i for i, carton in enumerate(cartons) if carton.state != "sliver"}
    counts.update({name: len(rows & scored) for name, rows in reached.items()})
    counts.update(cartons=len(scored), free=len(free), servable=int(bool(free)))
    return counts


def judge_folder(pipeline: Pipeline, folder: Path) -> Iterator[tuple[Frame, Result, Counter[str]]]:
    """Each labelled frame on its own, with its result and counts."""
    labels = read_frame_labels(folder)
    for frame in read_folder(folder, pipeline.settings.depth_scale):
        if (known := labels.pop(frame.header.name, None)) is None:
            continue
        if isinstance(frame, Result):
            raise BoxdetError(f"{folder}: frame {frame.header.name} cannot be scored: {frame.message}")
        pipeline.tracker.reset()
        result = pipeline(frame)
        yield frame, result, judge_frame(result.boxes, frame, known)
    if labels:
        raise BoxdetError(f"{folder / LABELS_FILE} lists {next(iter(labels))!r}, but there is no such frame")


def figures(counts: Counter[str]) -> dict[str, float | None]:
    """The counts, with each of `SHARES` as a share; None where there is nothing to take it of."""
    plain = ("frames", "cartons", "free", "extra", *FAULTS, *FAULTS.values())
    shares = {name: counts[name] / counts[whole] if counts[whole] else None for name, whole in SHARES.items()}
    return {**{name: counts[name] for name in plain}, **shares}
