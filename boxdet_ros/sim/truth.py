"""Exact poses and labels of the cartons in a view."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import CORNER_SIGNS, apply, invert, quaternion
from boxdet_ros.sim.render import View
from boxdet_ros.sim.scene import Scene, Solid, overlap_from_above

_FACE_CORNERS = [np.flatnonzero(CORNER_SIGNS[:, face // 2] == 2 * (face % 2) - 1)[[0, 1, 3, 2]] for face in range(6)]
_LABELLED_SHARE = 0.3  # of the face that would look largest; with less in view, a carton is a sliver
_LABELLED_SIDE_PX = 6
_PAPER = 0.003


@dataclass(frozen=True)
class Carton:
    """A carton in view.

    `face` is its most visible one (0 to 5: -x, +x, -y, +y, -z, +z), `roi` bounds all that is seen, and
    `outline` (K, 2) is its convex hull in pixels. `face_corners` (4, 2) are pixels too.
    """

    solid: Solid
    camera_from_carton: Array
    roi: list[int]
    face: int
    face_visible: float
    labelled: bool
    outline: Array
    face_corners: Array


def _outline(seen: Array, roi: Array) -> Array:
    """The hull of the pixels `seen`, which were cut out at `roi`, without the slivers that show through gaps."""
    mask = seen.view(np.uint8)
    solid = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8), borderValue=(0,))
    contours = cv2.findContours(solid if solid.any() else mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    corners = np.concatenate(contours) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.int32)
    return np.asarray(roi[:2] + cv2.approxPolyDP(cv2.convexHull(corners.reshape(-1, 2)), 0.8, True)[:, 0])


def cartons_in_view(scene: Scene, camera: Camera, view: View) -> list[Carton]:
    """Every carton with at least one pixel in the image."""
    cartons, camera_from_world = [], invert(scene.world_from_camera)
    for i, (solid, pixels, roi) in enumerate(zip(scene.solids, view.pixels[:, :6], view.xyxy, strict=True)):
        if not solid.is_carton or not pixels.any():
            continue
        pose = camera_from_world @ solid.world_from_solid
        corners = camera.project(apply(pose, CORNER_SIGNS * solid.size / 2)).astype(np.float32)
        eye = invert(pose)[:3, 3]
        facing = np.stack([-eye, eye], axis=1).ravel() > np.repeat(solid.size / 2, 2)
        areas = np.array([cv2.contourArea(corners[face]) for face in _FACE_CORNERS]) * facing
        face = int(pixels.argmax())
        labelled = pixels[face] >= _LABELLED_SHARE * areas.max() and (roi[2:] - roi[:2]).min() >= _LABELLED_SIDE_PX
        visible = min(1.0, pixels[face] / max(areas[face], 1))
        outline = _outline(view.index[roi[1] : roi[3], roi[0] : roi[2]] == i, roi)
        cartons.append(
            Carton(solid, pose, roi.tolist(), face, visible, bool(labelled), outline, corners[_FACE_CORNERS[face]])
        )
    return cartons


def region_map(scene: Scene, view: View) -> Array:
    """(H, W) uint16: 0 where there is no carton, else 8 times a number for the carton, plus its face."""
    cartons = np.array([solid.is_carton for solid in scene.solids] + [False])
    return ((8 * np.cumsum(cartons)[view.index] + view.faces) * cartons[view.index]).astype(np.uint16)


def is_loaded(carton: Solid, scene: Scene) -> bool:
    """Whether anything thicker than paper rests on the carton."""
    return any(
        other.material != "ground"
        and other.size[2] > _PAPER
        and abs(other.top - other.size[2] - carton.top) < 0.02
        and other is not carton
        and overlap_from_above(carton, other, -0.002)
        for other in scene.solids
    )


def truth_record(carton: Carton, scene: Scene) -> dict[str, Any]:
    """One entry of `truth.json`, in the camera frame."""
    return {
        "position": carton.camera_from_carton[:3, 3].tolist(),
        "orientation": quaternion(carton.camera_from_carton[:3, :3]),
        "size": carton.solid.size.tolist(),
        "roi": carton.roi,
        "face": carton.face,
        "face_visible": float(carton.face_visible),
        "loaded": is_loaded(carton.solid, scene),
    }
