"""Rotated boxes as boundary-aware vectors: from the centre of the upright bounds to the middle of each side.

The vectors are divided by half the bounds' width and height, so they do not depend on scale. Any one rule for which
side is the "top" jumps at some angle, so there are two sets, for nearly upright and for nearly diagonal boxes, and a
logit that chooses. A row holds 2 sets of 4 vectors (right, bottom, left, top) of x and y, then the logit.
"""

import numpy as np

from boxdet_ros.core.arrays import Array

COLUMNS = 17
_SET_ANGLES = np.array([0, np.pi / 4])
_SET_REACH = np.radians(33)  # each set also learns 10 degrees of the other's range, so a close choice does no harm
_QUARTERS = np.array([1, 1j, -1, -1j])


def encode(xyxy: Array, rotated: Array) -> tuple[Array, Array]:
    """(N, 17) wanted values for (N, 5) rotated boxes with bounds `xyxy`, and whether each of the values counts."""
    centre, half = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]) / 2
    turns = np.round((rotated[:, 4:] - _SET_ANGLES) / (np.pi / 2)).astype(int)
    angles = rotated[:, 4:] - turns * np.pi / 2
    lengths = np.take_along_axis(rotated[:, None, 2:4] / 2, (turns[..., None] + np.arange(4)) % 2, axis=2)
    arrows = lengths * np.exp(1j * angles)[..., None] * _QUARTERS
    vectors = (np.stack([arrows.real, arrows.imag], 3) + (rotated[:, :2] - centre)[:, None, None]) / half[:, None, None]
    off = np.abs(angles - _SET_ANGLES)
    counts = np.c_[np.repeat(off < _SET_REACH, 8, axis=1), np.ones(len(off))]
    return np.c_[vectors.reshape(-1, 16), off[:, 1] < off[:, 0]], counts


def decode(xywh: Array, rows: Array) -> Array:
    """(N, 5) rotated boxes from their upright bounds, as centre and size, and the network's (N, 17) rows."""
    vectors = np.where(rows[:, 16:] > 0, rows[:, 8:16], rows[:, :8]).reshape(-1, 4, 2) * xywh[:, None, 2:] / 2
    arrows = vectors[..., 0] + 1j * vectors[..., 1]
    across, down = arrows[:, 0] - arrows[:, 2], arrows[:, 1] - arrows[:, 3]
    return np.column_stack(
        [xywh[:, :2] + vectors.mean(axis=1), np.abs(across), np.abs(down), np.angle(across - 1j * down)]
    )
