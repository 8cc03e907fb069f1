"""Fit an image to the network's input."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array

PAD_VALUE = 114
STRIDE = 32
# A 16:9 frame would get too few rows to part small cartons, so a long image may exceed the limit, by up to an eighth.
_LONG_ASPECT, MAX_EXCESS = 1.6, 1.125


def resize(image: Array, width: int, height: int) -> Array:
    """Bilinear resize that halves first while it can, so that the thin gaps between cartons are not skipped."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def excess(width: int, height: int) -> float:
    """By how much an image of this shape may exceed the limit."""
    return min(max(1.0, max(height / width, width / height) / _LONG_ASPECT), MAX_EXCESS)


def letterbox(image: Array, limit_hw: tuple[int, int], fixed: bool, exceed: bool = True) -> tuple[Array, Array, Array]:
    """Scale into `limit_hw` and pad around: to that size if `fixed`, else to the next multiple of the stride.
    With `exceed`, a long image may be larger.

    Returns the padded image, and the scale (2,) and offset (2,) with `input_xy = image_xy * scale + offset`.
    """
    rows, columns = image.shape[:2]
    scale = min(limit_hw[0] / rows, limit_hw[1] / columns)
    if exceed and not fixed:
        scale *= excess(columns, rows)
    height, width = max(1, round(rows * scale)), max(1, round(columns * scale))
    spare_y, spare_x = (limit_hw[0] - height, limit_hw[1] - width) if fixed else (-height % STRIDE, -width % STRIDE)
    top, left = spare_y // 2, spare_x // 2
    padded = cv2.copyMakeBorder(
        resize(image, width, height),
        top,
        spare_y - top,
        left,
        spare_x - left,
        cv2.BORDER_CONSTANT,
        value=(PAD_VALUE,) * 3,
    )
    return padded, np.array([width / columns, height / rows]), np.array([left, top])
