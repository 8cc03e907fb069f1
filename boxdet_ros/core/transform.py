"""Rigid transforms as (4, 4) matrices, named `target_from_source`. Quaternions are x, y, z, w."""

import math
from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.arrays import Array

CORNER_SIGNS = np.array([[x, y, z] for x in (-1.0, 1.0) for y in (-1.0, 1.0) for z in (-1.0, 1.0)])


def rigid(rotation: Array, translation: Array | Sequence[float]) -> Array:
    """Join a (3, 3) rotation and a (3,) translation."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def invert(transform: Array) -> Array:
    """`a_from_b` to `b_from_a`."""
    return rigid(transform[:3, :3].T, -transform[:3, 3] @ transform[:3, :3])


def apply(transform: Array, points: Array) -> Array:
    """Move (..., 3) points from the source frame to the target frame."""
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])


def about_axis(axis: int, angle: float) -> Array:
    """(3, 3) right-handed rotation about x (0), y (1) or z (2)."""
    rotation, a, b = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
    rotation[a, a] = rotation[b, b] = math.cos(angle)
    rotation[b, a], rotation[a, b] = math.sin(angle), -math.sin(angle)
    return rotation


def quaternion(rotation: Array) -> list[float]:
    """(3, 3) rotation to a unit quaternion. SciPy's takes 30 times as long, and this runs for every box and grasp."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # Each row is the quaternion scaled by one of its own components; the largest scale is the stable one.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = rows[max(range(4), key=lambda i: rows[i][i])]
    norm = math.copysign(math.hypot(*row), row[3])
    return [value / norm for value in row]


def level_axes(up: Array) -> Array:
    """(3, 3) rotation whose third column is `up`, and whose first is as near as can be to x, or else to y."""
    x = np.eye(3)[int(abs(up[0]) > 0.9)]
    (a, b, c), (d, e, f) = ((x - up * (up @ x)) / math.sqrt(1 - (up @ x) ** 2)).tolist(), up.tolist()
    return np.array([[a, e * c - f * b, d], [b, f * a - d * c, e], [c, d * b - e * a, f]])
