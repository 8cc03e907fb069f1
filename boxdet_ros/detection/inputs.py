"""An image and its depth as the network takes them."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.detection.letterbox import letterbox
from boxdet_ros.detection.relief import encode_relief, no_relief


class Depth(NamedTuple):
    """`z` (H, W) float32 in any unit, 0 where invalid, and the focal length."""

    z: Array
    focal_px: float


def network_inputs(
    color: Array,
    depth: Depth | None,
    limit_hw: tuple[int, int],
    fixed: bool = False,
    exceed: bool = True,
    xyxy: tuple[int, int, int, int] | None = None,
) -> tuple[list[Array], Array, Array]:
    """The `letterbox` of the image or of its part `xyxy`, and the relief there.

    Also the scale (2,) and offset (2,) with `input_xy = xy * scale + offset`.
    """
    x1, y1, x2, y2 = xyxy or (0, 0, *color.shape[1::-1])
    padded, scale, offset = letterbox(color[y1:y2, x1:x2], limit_hw, fixed, exceed)
    offset = offset - scale * (x1, y1)
    if depth is None:
        return [padded, no_relief(padded.shape)], scale, offset
    depth_from_input = np.column_stack([np.diag(1 / scale), (0.5 - offset) / scale - 0.5])
    return [padded, encode_relief(*depth, depth_from_input, padded.shape)], scale, offset
