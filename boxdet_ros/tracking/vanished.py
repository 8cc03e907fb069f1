"""What went between two frames: the depth that changed is a carton, and the surface now seen gives its height."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import dot, nearest_pixel, ray, row, scaled
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.transform import apply, invert
from boxdet_ros.fit.cuboid import fit_region
from boxdet_ros.fit.plane import plane_tolerance
from boxdet_ros.fit.verdict import judge
from boxdet_ros.scene.cloud import coarse_cloud
from boxdet_ros.scene.levels import LEVEL
from boxdet_ros.scene.space import View
from boxdet_ros.tracking.axes import settle_axes

_SAME, _GONE, _CAME, _HOLE = range(4)
_CELLS = 256  # across the image
_THINNEST, _NOISE = 0.014, 0.001  # of a carton; of depth at 1 m
_SHADOW_CELLS = 8  # how far a pit's wall may hide its floor from a sensor's second lens
_MIN_CELLS = 30
_FLOOR_SEEN, _MIN_POINTS = 0.3, 5  # a level in a pit is a support with this share of the largest one's points
_ONE_LEVEL = 0.012


class Change(NamedTuple):
    """On a grid over the earlier image: `regions` of what is gone, numbered from 1, with their `cells` (N + 1,) and
    `windows`; and where something `came` nearer.
    """

    regions: Regions
    cells: Array
    windows: Array
    came: Array


def pose_of(frame: Frame) -> Array:
    """`fixed_from_camera`. With no fixed frame, the camera is taken to stand still."""
    return np.eye(4) if frame.fixed_from_camera is None else frame.fixed_from_camera


def level_of(frame: Frame, up: Array | None) -> Array:
    """(4,) that takes a point of the camera frame to its height."""
    return np.append(np.zeros(3) if up is None else up, pose_of(frame)[2, 3])


@compiled
def _states(before: View, after: View, after_from_before: Array, stride: int) -> Array:
    states, m = (
        np.zeros((before.depth.shape[0] // stride, before.depth.shape[1] // stride), np.uint8),
        after_from_before,
    )
    for j in range(states.shape[0]):
        for i in range(states.shape[1]):
            v, u = j * stride + stride // 2, i * stride + stride // 2
            p = scaled(ray(before.k, float(u), float(v)), float(before.depth[v, u]))
            there = dot(row(m, 0), p) + m[0, 3], dot(row(m, 1), p) + m[1, 3], dot(row(m, 2), p) + m[2, 3]
            u, v = nearest_pixel(after.k, there)
            if p[2] == 0:
                states[j, i] = _HOLE
            elif 0 <= v < after.depth.shape[0] and 0 <= u < after.depth.shape[1]:
                z, margin = after.depth[v, u], max(_THINNEST, 1.3 * plane_tolerance(_NOISE * p[2] ** 2, p[2]))
                states[j, i] = _HOLE if z == 0 else _GONE * (z > there[2] + margin) + _CAME * (z < there[2] - margin)
    return states


def compare(before: Frame, after: Frame) -> Change:
    """Changes under three cells wide, as at the edges of a carton that was nudged, are left out."""
    stride, three = max(2, round(before.camera.width / _CELLS)), np.ones((3, 3), np.uint8)
    states = _states(View.of(before), View.of(after), invert(pose_of(after)) @ pose_of(before), stride)
    gone, came = (cv2.morphologyEx((states == kind).view(np.uint8), cv2.MORPH_OPEN, three) for kind in (_GONE, _CAME))
    # A hole belongs to whichever is nearer; a sensor's shadow in the pit, which lies along its wall, to the pit.
    holes, same = states == _HOLE, cv2.distanceTransform((states != _SAME).view(np.uint8), cv2.DIST_L1, 3)
    reach = cv2.distanceTransform(1 - gone, cv2.DIST_L1, 3)
    seen = before.depth[stride // 2 :: stride, stride // 2 :: stride][: len(holes), : holes.shape[1]] > 0
    filled = holes & np.where(seen, reach <= _SHADOW_CELLS, reach < same)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(gone | filled, cv2.MORPH_OPEN, three))
    windows = np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]].astype(np.int64)
    cells = np.bincount(labels[gone > 0].astype(int), minlength=len(stats)) * (stats[:, 4] >= _MIN_CELLS)
    return Change(Regions.from_labels(labels, (0.0, 0.0), (float(stride),) * 2), cells, windows, came > 0)


def fit_gone(before: Frame, change: Change, number: int, up: Array) -> Box | None:
    """The cuboid that one region was, in the earlier camera's frame and with z up; None if it was no cuboid."""
    regions, window = change.regions, change.windows[number]
    fit = fit_region(before.depth, before.color, before.camera.intrinsics, regions, number, tuple(window.tolist()))
    box = judge(fit, before.camera, "box", 1.0, (window * regions.cell_px[0]).tolist(), 1.0) if fit else None
    if not isinstance(box, Box) or Reason.CUT_BY_BORDER in box.reasons:
        return None
    settle_axes(box, up, None)
    return box


def height_of(box: Box, before: Frame, after: Frame) -> float:
    """From the top of a box that has gone down to the highest level surface now seen in its place; else NaN."""
    cloud, before_from_after = coarse_cloud(after, [], 40_000), invert(pose_of(before)) @ pose_of(after)
    level = cloud.normals.reshape(-1, 3) @ (box.normal(TOP) @ before_from_after[:3, :3]) > LEVEL
    local = (apply(before_from_after, cloud.points.reshape(-1, 3)[level]) - box.face_centre(TOP)) @ box.rotation
    drops = np.sort(-local[(np.abs(local[:, :2]) < 0.45 * box.size[:2]).all(axis=1), 2])
    drops = drops[drops > _THINNEST]
    counts = np.searchsorted(drops, drops + 2 * _ONE_LEVEL) - np.arange(len(drops))
    if counts.max(initial=0) < _MIN_POINTS:
        return math.nan
    height = float(drops[(counts >= max(_MIN_POINTS, _FLOOR_SEEN * counts.max())).argmax()]) + _ONE_LEVEL
    for _ in range(3):
        height = float(np.median(drops[np.abs(drops - height) <= 1.01 * _ONE_LEVEL]))
    return height
