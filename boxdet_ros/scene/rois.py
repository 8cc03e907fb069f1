"""Bare RoIs to regions, so that they take the same fit as the network's own."""

from dataclasses import replace

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import REPEATED, Detections, Regions
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.overlap import box_overlaps
from boxdet_ros.fit.plane import MIN_SAMPLES, main_plane, sample_region
from boxdet_ros.scene.draft import DOUBTFUL

_SLACK, _SLACK_PX = 0.08, 2.0  # of its side: how far a carton may reach past a detector's RoI
_INSIDE = 0.8  # of a region, for it to be a part of the RoI's carton
_GAIN = 0.1  # of overlap with the RoI, for a further part to be taken
_SAME, _ENOUGH = 0.65, 0.5  # overlaps of bounds: a region that is the RoI's carton, and one that will do
_AGREE = 0.75  # and one that leaves no doubt
_BACKED = 0.7  # a region that scores less may be no carton
_LEFT = 0.6  # of an RoI: with less that no other has taken, it may repeat one
_CORE = 0.25  # of each side, left out when the RoI's own surface is looked for


def _middle(allowed: Array) -> Array:
    """The `allowed` cells in the middle of a window; all of them if another carton hides that."""
    core, (down, across) = np.zeros_like(allowed), (int(_CORE * side) for side in allowed.shape)
    core[down : len(core) - down, across : core.shape[1] - across] = True
    return core & allowed if (core & allowed).sum() > _CORE**2 * allowed.sum() else allowed


def _own_surface(frame: Frame, regions: Regions, window: list[int], allowed: Array, seed: Array) -> Array:
    """Of a window's `allowed` cells, those on the plane that its `seed` cells show."""
    (x1, y1, x2, y2), core = window, np.zeros_like(regions.labels)
    core[y1:y2, x1:x2] = seed
    k = frame.camera.intrinsics
    points, grain = sample_region(frame.depth, k, regions._replace(labels=core), 1, (x1, y1, x2, y2))
    if len(points) < MIN_SAMPLES:
        return allowed
    plane = main_plane(points, grain)
    u, v = (
        (start + (np.arange(low, high) + 0.5) * cell).astype(int).clip(0, side - 1)
        for start, cell, low, high, side in zip(
            regions.origin_px, regions.cell_px, (x1, y1), (x2, y2), frame.depth.shape[::-1], strict=True
        )
    )
    z, (a, b, c) = frame.depth[v[:, None], u], plane.normal
    height = z * (a * (u - k[2]) / k[0] + b * (v[:, None] - k[3]) / k[1] + c) - plane.offset
    on = cv2.medianBlur((allowed & (np.abs(height) < plane.tolerance)).view(np.uint8), 3)
    parts = cv2.connectedComponents(cv2.morphologyEx(on, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))[1]
    votes = np.bincount(parts[seed].astype(int), minlength=2)
    return np.asarray(parts == 1 + votes[1:].argmax())


def _parts(roi: Array, bounds: Array, inside: Array, first: int) -> tuple[list[int], float]:
    """The rows of `bounds` that together fill an RoI best, starting from one; and their overlap with it."""
    chosen, span = [first], bounds[first]
    overlap = float(box_overlaps(roi[None], span[None])[0, 0])
    while len(others := np.flatnonzero(inside)):
        spans = np.hstack([np.minimum(bounds[others, :2], span[:2]), np.maximum(bounds[others, 2:], span[2:])])
        overlaps = box_overlaps(roi[None], spans)[0]
        if overlaps.max() < overlap + _GAIN:
            break
        chosen, span, overlap = [*chosen, int(others[overlaps.argmax()])], spans[overlaps.argmax()], overlaps.max()
    return chosen, overlap


def _gaps(taken: Array) -> Array:
    """What a region lacks of the smallest rectangle around it."""
    corners = cv2.boxPoints(cv2.minAreaRect(np.argwhere(taken)[:, ::-1].astype(np.float32))).round().astype(np.int32)
    return (cv2.fillConvexPoly(np.zeros(taken.shape, np.uint8), corners, (1,)) > 0) & ~taken


def _nearest(centres: Array, own: int, allowed: Array) -> Array:
    """The `allowed` cells that are nearer to one of (N, 2) `centres` than to the others."""
    nearest, cells = np.zeros_like(allowed), np.argwhere(allowed)[:, ::-1]
    nearest[allowed] = ((centres**2).sum(axis=1) - 2 * cells @ centres.T).argmin(axis=1) == own
    return nearest


def with_regions(frame: Frame, rois: Detections, drawn: Detections) -> Detections:
    """Each RoI takes the `drawn` regions that fill it, as far as they lie in it; or else its own surface in depth.

    Of two RoIs on one carton, the better fitting takes it.
    """
    regions, numbers = drawn.regions, drawn.numbers
    if regions is None or numbers is None:
        raise ValueError("the drawn detections have no regions")
    size = frame.depth.shape[::-1]
    xyxy = np.where(np.isfinite(rois.xyxy).all(axis=1, keepdims=True), rois.xyxy, 0).clip(0, size * 2)
    slack = _SLACK * (xyxy[:, 2:] - xyxy[:, :2]).clip(0) + _SLACK_PX
    wide = np.hstack([xyxy[:, :2] - slack, xyxy[:, 2:] + slack])
    overlaps, areas = box_overlaps(xyxy, drawn.xyxy), np.bincount(regions.labels.ravel())[numbers]
    # A region that is some RoI's carton is no part of another's.
    owners = np.where(overlaps.max(axis=0, initial=0) > _SAME, overlaps.argmax(axis=0) if len(rois) else -1, -1)
    labels, doubts, corners = np.zeros_like(regions.labels), np.zeros(len(rois)), np.nan_to_num(rois.corners)
    centres = ((xyxy[:, :2] + xyxy[:, 2:]) / 2 - regions.origin_px) / regions.cell_px - 0.5
    own, done, repeats = np.arange(1, len(rois) + 1), np.zeros(len(rois), bool), box_overlaps(xyxy, xyxy) > _SAME
    for i in np.argsort(-overlaps.max(axis=1, initial=0) * rois.scores, kind="stable").tolist():
        x1, y1, x2, y2 = window = regions.window(wide[i]).tolist()
        if x2 <= x1 or y2 <= y1 or not (xyxy[i, 2:] > xyxy[i, :2]).all():
            continue
        part, mask = regions.labels[y1:y2, x1:x2], np.zeros((y2 - y1, x2 - x1), np.uint8)
        polygon = ((corners[i] - regions.origin_px) / regions.cell_px - (x1 + 0.5, y1 + 0.5)).clip(-1e5, 1e5)
        free = labels[y1:y2, x1:x2] == 0
        allowed = free & (cv2.fillConvexPoly(mask, polygon.round().astype(np.int32), (1,)) > 0)
        if allowed.sum() < _LEFT * mask.sum() and (repeats[i] & done).any():
            own[i] = REPEATED
            continue
        done[i], cells = True, np.bincount(part[free], minlength=numbers.max(initial=0) + 1)[numbers]
        inside, taken = (cells > _INSIDE * areas) & ((owners == i) | (owners < 0)), None
        if inside.any():
            chosen, overlap = _parts(xyxy[i], drawn.xyxy, inside, int((overlaps[i] * inside).argmax()))
            taken = np.isin(part, numbers[chosen]) & free
            taken = taken if overlap > _ENOUGH and (_gaps(taken) & allowed).sum() < 1.5 * taken.sum() else None
            doubts[i] = 1.0 if overlap < _AGREE else DOUBTFUL * (drawn.scores[chosen[0]] < _BACKED)
        if (
            taken is None
            and len(cells)
            and np.count_nonzero(allowed & (part == numbers[cells.argmax()])) > allowed.sum() / 2
        ):
            taken, doubts[i] = allowed & (part == numbers[cells.argmax()]), 1.0
        allowed &= ~np.isin(part, numbers[(owners >= 0) & (owners != i)])
        if taken is None:
            taken, doubts[i] = _own_surface(frame, regions, window, allowed, _middle(allowed)), DOUBTFUL
        else:
            gaps = _nearest(centres - (x1, y1), i, allowed & ~taken) if doubts[i] == 1 else _gaps(taken) & allowed
            if gaps.sum() > _GAIN * taken.sum():
                taken |= gaps & _own_surface(frame, regions, window, allowed, taken)
        labels[y1:y2, x1:x2][taken] = i + 1
    return replace(rois, regions=regions._replace(labels=labels), numbers=own, doubts=doubts)
