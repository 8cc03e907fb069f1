"""Undo lens distortion, and move depth into the colour camera."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera, Pinhole
from boxdet_ros.core.jit import compiled, compiled_part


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


@compiled_part
def _footprints(
    depth: Array, v: int, own: Pinhole, m: Array, k: Pinhole, height: int, width: int, away: Array, spans: Array
) -> None:
    """For one row of depth, each pixel's Z in the colour camera, and its (4, W) first and last column and row there.

    It is in float32 and has no branches, so that it runs eight pixels at a time.
    """
    f = np.float32
    y = (v - own[3]) / own[1]
    slopes = (f(m[0, 0] / own[0]), f(m[1, 0] / own[0]), f(m[2, 0] / own[0]))
    starts = (f(m[0, 1] * y + m[0, 2]), f(m[1, 1] * y + m[1, 2]), f(m[2, 1] * y + m[2, 2]))
    shift, (fx, fy, cx, cy) = (f(m[0, 3]), f(m[1, 3]), f(m[2, 3])), (f(k[0]), f(k[1]), f(k[2]), f(k[3]))
    # A little over half a pixel, so that noise opens no cracks.
    across, down, right, bottom = f(0.56 * k[0] / own[0]), f(0.56 * k[1] / own[1]), f(width - 1), f(height - 1)
    for u in range(len(depth)):
        z, x = depth[u], f(u) - f(own[2])
        there = (slopes[2] * x + starts[2]) * z + shift[2]
        near = f(1) / max(there, f(1e-3))
        column = ((slopes[0] * x + starts[0]) * z + shift[0]) * near * fx + cx
        line = ((slopes[1] * x + starts[1]) * z + shift[1]) * near * fy + cy
        away[u] = there if (z > 0) & (there >= f(0.1) * z) else f(0)
        spans[0, u], spans[1, u] = (
            max(np.ceil(column - across * z * near), f(0)),
            min(np.floor(column + across * z * near), right),
        )
        spans[2, u], spans[3, u] = (
            max(np.ceil(line - down * z * near), f(0)),
            min(np.floor(line + down * z * near), bottom),
        )


@compiled
def register(depth: Array, own: Pinhole, color_from_depth: Array, k: Pinhole, height: int, width: int) -> Array:
    """Depth in metres as the colour camera `k` would see it. Each pixel covers its own footprint; the nearest wins."""
    out, away = np.full(height * width, np.inf, np.float32), np.empty(depth.shape[1], np.float32)
    spans = np.empty((4, depth.shape[1]), np.float32)
    for v in range(len(depth)):
        _footprints(depth[v], v, own, color_from_depth, k, height, width, away, spans)
        for u in range(len(away)):
            if away[u] > 0 and spans[0, u] <= spans[1, u] and spans[2, u] <= spans[3, u]:
                left, right, top, bottom = int(spans[0, u]), int(spans[1, u]), int(spans[2, u]), int(spans[3, u])
                if right - left < 2 and bottom - top < 2:  # the usual case, with no loop to mispredict
                    for n in (top * width + left, top * width + right, bottom * width + left, bottom * width + right):
                        out[np.uint64(n)] = min(out[np.uint64(n)], away[u])
                    continue
                for start in range(top * width, bottom * width + 1, width):
                    for n in range(start + left, start + right + 1):
                        out[np.uint64(n)] = min(out[np.uint64(n)], away[u])
    for n in range(len(out)):
        out[n] = out[n] if out[n] < np.inf else np.float32(0)
    return out.reshape(height, width)
