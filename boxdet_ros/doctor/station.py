"""From frames of an empty station to its reference: up, the support, and a workspace."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.station import Station
from boxdet_ros.core.surface import Surface
from boxdet_ros.core.transform import CORNER_SIGNS, apply
from boxdet_ros.scene.planes import large_planes
from boxdet_ros.scene.station import reduced
from boxdet_ros.scene.surroundings import Surroundings

_OFTEN = 0.25  # of the frames: a pixel with depth in fewer has none
_STEADY, _MOST_CHANGED = 0.03, 0.35  # of the distance; share of a frame that may differ by more
_MIN_SUPPORT_M2 = 0.04
_FLOOR_SHARE = 0.6  # of the depth: a support that fills more of the view is the floor
_OVERHANG, _TALLEST, _HEADROOM = 0.1, 2.0, 0.75  # of a load; the last is a share of the camera's height
_RANGE = 4.0  # of a workspace on a floor
_LEVEL = math.cos(math.radians(10))


class Found(NamedTuple):
    """The `station`, the `kind` of its support, and the `workspace` as the setting has it."""

    station: Station
    kind: str
    workspace: tuple[float, ...]


def _median_frame(frames: Sequence[Frame]) -> Frame:
    """At the reference's size. What passes through the view is left out."""
    camera = reduced(frames[0].camera)
    if any(frame.camera != frames[0].camera for frame in frames):
        raise BoxdetError("the camera's calibration changes between the frames")
    size = (camera.width, camera.height)
    depths = np.array([cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT) for frame in frames])
    # Things that pass are nearer than the station, and one far reading may be noise.
    far = np.sort(depths, axis=0)[-1 - len(frames) // 6]
    shown = np.abs(depths - far) <= _STEADY / 2 * far
    depth = np.ma.median(np.ma.array(depths, mask=~shown), axis=0).filled(0)
    color = np.median([cv2.resize(frame.color, size, interpolation=cv2.INTER_AREA) for frame in frames], axis=0)
    depth = np.where((depths > 0).mean(axis=0) >= _OFTEN, depth, 0).astype(np.float32)
    both = (depths > 0) & (depth > 0)
    changed = (both & (np.abs(depths - depth) > _STEADY * depth)).sum(axis=(1, 2)) / both.sum(axis=(1, 2)).clip(1)
    if changed.max() > _MOST_CHANGED and np.quantile(changed, 0.75) > _MOST_CHANGED / 2:
        raise BoxdetError("the view changes between the frames; record the empty station with the camera still")
    return replace(frames[0], color=color.astype(np.uint8), depth=depth, camera=camera)


def _level_area(around: Surroundings) -> tuple[str, Surface, float]:
    """The level surface that takes most of the middle of the view, and its height."""
    over, (rows, columns) = around.over, around.over.level.shape
    v, u = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]  # type: ignore[misc]
    weights, heights = np.exp(-6 * (u * u + v * v)) * over.level, over.heights
    votes = np.bincount(((heights - heights.min()) / over.margin).astype(int).ravel(), weights.ravel())
    top = heights.min() + (votes.argmax() + 0.5) * over.margin
    near = over.free & (np.abs(heights - top) < over.margin)
    joined = cv2.morphologyEx(near.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    parts = cv2.connectedComponents(cv2.dilate(joined, np.ones((3, 3), np.uint8)))[1]
    near &= (parts == np.bincount(parts.ravel().astype(int), (weights * near * (parts > 0)).ravel()).argmax()) & (
        joined > 0
    )
    near &= around.cloud.points[..., 2] < _RANGE
    if not weights.any() or np.count_nonzero(near) * over.cell**2 < _MIN_SUPPORT_M2:
        raise BoxdetError(
            "no level surface is in the middle of the view; aim the camera at the deck, belt, tote or floor"
        )
    top = float(np.median(heights[near]))
    kind = "floor" if np.count_nonzero(near) > _FLOOR_SHARE * np.count_nonzero(over.free) else "belt or table"
    return kind, over.enclose("pallet", over.places[near], top, 0.0), top


def find_station(frames: Sequence[Frame], settings: Settings) -> Found:
    """The frames are of a still camera."""
    frame = _median_frame(frames)
    around = Surroundings.of(frame, [], np.array(settings.up) if any(settings.up) else frame.up, None)
    if around.ground.up is None:
        raise BoxdetError("no large plane shows which way is up; give `up` or a `fixed_frame` in --config")
    if (carrier := around.carrier) and carrier.support is not None:
        kind, support, top = str(carrier.surface.kind), carrier.surface, carrier.support
    else:
        kind, support, top = _level_area(around)
    over, points = around.over, frame.camera.points(frame.depth).astype(float)
    up, level = over.axes[:, 2], over.base + top
    on_plane = (np.abs(points @ up - level) < over.margin) & support.covers(points) & (frame.depth > 0)
    for plane in large_planes(points[::2, ::2], on_plane[::2, ::2], 1, 0.0) if on_plane.any() else ():
        # A belt may slope a little, and it is what the cartons stand on.
        up, level = (plane.normal, plane.offset) if plane.normal @ up > _LEVEL else (up, level)

    height, x = min(_TALLEST, -_HEADROOM * level), support.rotation[:, 0] - up * (up @ support.rotation[:, 0])
    axes = np.c_[x, np.cross(up, x), up] / (np.linalg.norm(x), np.linalg.norm(x), 1)
    support = Surface("pallet", support.position + up * (level - up @ support.position), axes, support.size * (1, 1, 0))
    half = np.array([*(support.size[:2] / 2 + _OVERHANG * (kind == "pallet")), height / 2])
    corners = (CORNER_SIGNS * half) @ axes.T + support.position + up * height / 2
    corners = corners if frame.target_from_camera is None else apply(frame.target_from_camera, corners)
    workspace = tuple(np.r_[corners.min(axis=0), corners.max(axis=0)].round(3).tolist())
    return Found(Station(frame.camera, frame.color, frame.depth, support), kind, workspace)
