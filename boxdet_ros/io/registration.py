"""Undo lens distortion, and move depth into the colour camera."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera, Pinhole
from boxdet_ros.core.jit import compiled


def rectified(camera: Camera) -> Camera:
    """The same camera with no distortion."""
    return replace(camera, distortion=(), fisheye=False)


@lru_cache(maxsize=4)
def _maps(camera: Camera, nearest: bool) -> tuple[Array, Array]:
    build = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    x, y = build(
        camera.matrix,
        np.array(camera.distortion),
        np.eye(3),
        camera.matrix,
        (camera.width, camera.height),
        cv2.CV_32FC1,
    )
    return cv2.convertMaps(x, y, cv2.CV_16SC2, nninterpolation=nearest)


def undistort(image: Array, camera: Camera) -> Array:
    """Colour is interpolated; depth is not, since that would put points in mid-air at every step."""
    if not camera.distortion:
        return image
    nearest = image.ndim == 2
    return cv2.remap(image, *_maps(camera, nearest), cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR)


def undistort_rois(xyxy: Array, camera: Camera) -> Array:
    """(N, 4) RoIs in the raw image to the rectified one, by the middles of their sides."""
    if not (camera.distortion and len(xyxy)):
        return xyxy
    x, y = (xyxy[:, 0] + xyxy[:, 2]) / 2, (xyxy[:, 1] + xyxy[:, 3]) / 2
    middles = np.stack([xyxy[:, 0], y, x, xyxy[:, 1], xyxy[:, 2], y, x, xyxy[:, 3]], axis=1).reshape(-1, 1, 2)
    undo = cv2.fisheye.undistortPoints if camera.fisheye else cv2.undistortPoints
    return undo(middles, camera.matrix, np.array(camera.distortion), P=camera.matrix).reshape(-1, 8)[:, [0, 3, 4, 7]]


@compiled
def register(depth: Array, own: Pinhole, color_from_depth: Array, k: Pinhole, height: int, width: int) -> Array:
    """Depth in metres as the colour camera `k` would see it. Each pixel covers its own footprint; the nearest wins."""
    out, m = np.zeros((height, width), np.float32), color_from_depth
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z = float(depth[v, u])
            x, y = (u - own[2]) / own[0] * z, (v - own[3]) / own[1] * z
            away = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
            if z <= 0 or away < 0.1 * z:
                continue
            column = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / away * k[0] + k[2]
            line = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / away * k[1] + k[3]
            # A little over half a pixel, so that noise opens no cracks.
            across, down = 0.56 * k[0] / own[0] * z / away, 0.56 * k[1] / own[1] * z / away
            for j in range(max(0, math.ceil(line - down)), min(height, math.floor(line + down) + 1)):
                for i in range(max(0, math.ceil(column - across)), min(width, math.floor(column + across) + 1)):
                    if out[j, i] == 0 or away < out[j, i]:
                        out[j, i] = away
    return out
