"""Depth as the network sees it: the same at any distance, and the same in training and on the robot.

Each cell stands for 2x2 input pixels, and holds four bytes around `RELIEF_ZERO`: the surface's normal along x and y,
its height above its surroundings, and how much of it has depth. With no depth all four are at zero.
"""

import math

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled, compiled_inline

RELIEF_ZERO, RELIEF_CHANNELS, CELL_PX = 128, 4, 2
_SURROUNDINGS = (17, 17)  # cells
_HALF_HEIGHT = 0.006  # of the distance: a rise of this much takes half of the channel's range
_MAX_SPAN_PX = 3  # a cell averages at most this many pixels each way


@compiled
def _pool(depth: Array, m: Array, span: int, rows: int, columns: int) -> tuple[Array, Array]:
    """By cell: inverse depth with a 1 beside it, or two zeros; and the share of valid pixels."""
    nearness, cover = np.zeros((rows, columns, 2), np.float32), np.zeros((rows, columns), np.float32)
    for j in range(rows):
        for i in range(columns):
            x = m[0, 0] * (2 * i + 0.5) + m[0, 1] * (2 * j + 0.5) + m[0, 2] - (span - 1) / 2
            y = m[1, 0] * (2 * i + 0.5) + m[1, 1] * (2 * j + 0.5) + m[1, 2] - (span - 1) / 2
            if not (0 <= x < depth.shape[1] - span and 0 <= y < depth.shape[0] - span):
                continue
            u, v, total, weight = int(x), int(y), np.float32(0), np.float32(0)
            right, below, one = np.float32(x - u), np.float32(y - v), np.float32(1)
            # The window's outer pixels count in part, so that a plane stays a plane at any scale.
            for b in range(span + 1):
                down = one - below if b == 0 else below if b == span else one
                for a in range(span + 1):
                    z = depth[np.uintp(v + b), np.uintp(u + a)]
                    share = down * (one - right if a == 0 else right if a == span else one)
                    total += share * z
                    weight += share if z > 0 else np.float32(0)
            if weight > 0.1:
                nearness[j, i, 0], nearness[j, i, 1], cover[j, i] = weight / total, 1, weight / span**2
    return nearness, cover


@compiled_inline
def _slope(before: float, own: float, after: float) -> float:
    """A central difference, or one-sided beside a hole."""
    if before > 0 and after > 0:
        return (after - before) / 2
    return after - own if after > 0 else own - before if before > 0 else 0.0


@compiled
def _describe(nearness: Array, around: Array, cover: Array, focal_cells: float) -> Array:
    rows, columns = cover.shape
    relief = np.full((rows, columns, RELIEF_CHANNELS), RELIEF_ZERO, np.uint8)
    for j in range(1, rows - 1):
        for i in range(1, columns - 1):
            own = nearness[j, i, 0]
            if own > 0:
                x = _slope(nearness[j, i - 1, 0], own, nearness[j, i + 1, 0]) * focal_cells
                y = _slope(nearness[j - 1, i, 0], own, nearness[j + 1, i, 0]) * focal_cells
                unit, rise = 127 / math.sqrt(x * x + y * y + own * own), own * around[j, i, 1] - around[j, i, 0]
                relief[j, i, 0], relief[j, i, 1] = RELIEF_ZERO + 0.5 + x * unit, RELIEF_ZERO + 0.5 + y * unit
                relief[j, i, 2] = RELIEF_ZERO + 0.5 + 127 * rise / (abs(rise) + _HALF_HEIGHT * around[j, i, 0])
                relief[j, i, 3] = RELIEF_ZERO + 0.5 + 96 * cover[j, i]
    return relief


def no_relief(input_hw: tuple[int, ...]) -> Array:
    """That of a photo."""
    return np.full((input_hw[0] // CELL_PX, input_hw[1] // CELL_PX, RELIEF_CHANNELS), RELIEF_ZERO, np.uint8)


def encode_relief(depth: Array, focal_px: float, depth_from_input: Array, input_hw: tuple[int, ...]) -> Array:
    """(H / 2, W / 2, 4) uint8 for a network input of (H, W).

    `depth` is float32 in any unit, 0 where invalid, and `focal_px` its focal length. `depth_from_input` (2, 3) takes
    the centre of an input pixel to its place in `depth`.
    """
    (a, b, _), (c, d, _) = depth_from_input.tolist()
    cell_px = CELL_PX * math.sqrt(abs(a * d - b * c))
    span = min(max(round(cell_px), 1), _MAX_SPAN_PX)
    nearness, cover = _pool(depth, depth_from_input, span, input_hw[0] // CELL_PX, input_hw[1] // CELL_PX)
    return _describe(nearness, cv2.blur(nearness, _SURROUNDINGS), cover, focal_px / cell_px)
