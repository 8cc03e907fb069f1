"""A coarse cloud of the whole frame, in which each point knows its normal and the box that it lies on."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import cross, dot, moved, ray, scaled
from boxdet_ros.core.solids import as_solids, outside_by, window

_MAX_BEND = 0.012  # of the depth; more is a step, or the gap between two cartons


class Cloud(NamedTuple):
    """Every `stride`th pixel: `points` and `normals` (rows, columns, 3), zero where unknown; `owners`, a box's index or
    -1.
    """

    points: Array
    normals: Array
    owners: Array
    stride: int


@compiled
def _sample(depth: Array, k: Pinhole, stride: int, solids: Array, margins: Array) -> Cloud:
    rows, columns = (depth.shape[0] - 1) // stride + 1, (depth.shape[1] - 1) // stride + 1
    points, normals, owners = np.zeros((rows, columns, 3)), np.zeros((rows, columns, 3)), np.full((rows, columns), -1)
    for j in range(rows):
        for i in range(columns):
            points[j, i, 0], points[j, i, 1], points[j, i, 2] = scaled(
                ray(k, float(i * stride), float(j * stride)), float(depth[j * stride, i * stride])
            )
    for j in range(1, rows - 1):
        for i in range(1, columns - 1):
            z, left, right, above, below = (
                points[j, i, 2],
                points[j, i - 1, 2],
                points[j, i + 1, 2],
                points[j - 1, i, 2],
                points[j + 1, i, 2],
            )
            if (
                min(z, left, right, above, below) > 0
                and max(abs(left + right - 2 * z), abs(above + below - 2 * z)) < _MAX_BEND * z
            ):
                across = moved(
                    (points[j, i + 1, 0], points[j, i + 1, 1], points[j, i + 1, 2]),
                    (points[j, i - 1, 0], points[j, i - 1, 1], points[j, i - 1, 2]),
                    -1.0,
                )
                down = moved(
                    (points[j + 1, i, 0], points[j + 1, i, 1], points[j + 1, i, 2]),
                    (points[j - 1, i, 0], points[j - 1, i, 1], points[j - 1, i, 2]),
                    -1.0,
                )
                normal = cross(down, across)
                normals[j, i, 0], normals[j, i, 1], normals[j, i, 2] = scaled(
                    normal, 1 / math.sqrt(dot(normal, normal) + 1e-30)
                )
    for n in range(len(solids)):
        x1, y1, x2, y2 = window(solids[n], k, margins[n], depth.shape[0], depth.shape[1])
        for j in range(-(-y1 // stride), -(-y2 // stride)):
            for i in range(-(-x1 // stride), -(-x2 // stride)):
                if outside_by(solids, n, (points[j, i, 0], points[j, i, 1], points[j, i, 2])) < margins[n]:
                    owners[j, i] = n
    return Cloud(points, normals, owners, stride)


def coarse_cloud(frame: Frame, boxes: list[Box], count: int = 10_000) -> Cloud:
    """About `count` points, whatever the image's size."""
    stride = max(1, round(math.sqrt(frame.depth.size / count)))
    return _sample(
        frame.depth, frame.camera.intrinsics, stride, as_solids(boxes), np.array([2 * box.tolerance for box in boxes])
    )
