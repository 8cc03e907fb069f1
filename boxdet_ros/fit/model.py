"""The cuboid that is fitted, and its geometry.

Faces are numbered 2 * axis + side, the low side first. Axis 2 is the normal of the main face, the one that fills most
of the region, and points at the camera.
"""

import math
from typing import NamedTuple

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled_inline
from boxdet_ros.core.pixels import Vector, combine, dot, ray, row, scaled

FAR_FACE, MAIN_FACE = 4, 5


class Cuboid(NamedTuple):
    """The rows of `axes` (3, 3) are its axes in the camera frame; `faces` (6,) is where each lies along its axis."""

    axes: Array
    faces: Array


@compiled_inline
def outward(face: int) -> float:
    """The sign of a face's normal along its axis."""
    return 2.0 * (face % 2) - 1


@compiled_inline
def to_local(cuboid: Cuboid, vector: Vector) -> Vector:
    """From the camera's axes to the cuboid's. The camera stays the origin."""
    return dot(row(cuboid.axes, 0), vector), dot(row(cuboid.axes, 1), vector), dot(row(cuboid.axes, 2), vector)


@compiled_inline
def to_camera(cuboid: Cuboid, local: Vector) -> Vector:
    """The reverse of `to_local`."""
    return combine(row(cuboid.axes, 0), local[0], row(cuboid.axes, 1), local[1], row(cuboid.axes, 2), local[2])


@compiled_inline
def side_length(cuboid: Cuboid, axis: int) -> float:
    """Metres."""
    return cuboid.faces[2 * axis + 1] - cuboid.faces[2 * axis]


@compiled_inline
def within(cuboid: Cuboid, x: float, y: float, z: float) -> Vector:
    """The local point at these shares of the three sides."""
    faces = cuboid.faces
    return (
        faces[0] + x * side_length(cuboid, 0),
        faces[2] + y * side_length(cuboid, 1),
        faces[4] + z * side_length(cuboid, 2),
    )


@compiled_inline
def facing(cuboid: Cuboid, face: int) -> float:
    """Cosine between a face's normal and the way to the camera; negative if it is turned away."""
    middle = within(cuboid, 0.5, 0.5, 1.0)
    return -outward(face) * cuboid.faces[face] / math.sqrt(dot(middle, middle))


@compiled_inline
def above(cuboid: Cuboid, face: int, local: Vector) -> float:
    """How far a point lies outside the plane of a face."""
    return outward(face) * (local[face // 2] - cuboid.faces[face])


@compiled_inline
def nearest_face(cuboid: Cuboid, local: Vector) -> tuple[int, float, float]:
    """Of the faces turned to the camera, the one that a point is on or nearest to; how far it is above that face; and
    how far above the next nearest.
    """
    best, first, second = MAIN_FACE, above(cuboid, MAIN_FACE, local), -math.inf
    for face in range(4):
        if outward(face) * cuboid.faces[face] < 0:
            height = above(cuboid, face, local)
            best, first, second = (face, height, first) if height > first else (best, first, max(second, height))
    return best, first, second


@compiled_inline
def pass_edge(cuboid: Cuboid, face: int, end: int, sight: Vector) -> tuple[float, Vector]:
    """How far a local line of sight misses the edge where two faces meet, with a sign; and its point nearest to it."""
    a, b, at_face, at_end = sight[face // 2], sight[end // 2], cuboid.faces[face], cuboid.faces[end]
    return (b * at_face - a * at_end) / math.sqrt(a * a + b * b), scaled(
        sight, (a * at_face + b * at_end) / (a * a + b * b)
    )


@compiled_inline
def point_at(depth: Array, k: Pinhole, u: float, v: float) -> Vector:
    """What the nearest pixel measured, in the camera frame; zeros where it has no depth or is off the image."""
    if not (-0.5 < u < depth.shape[1] - 0.5 and -0.5 < v < depth.shape[0] - 0.5):
        return 0.0, 0.0, 0.0
    column, line = int(u + 0.5), int(v + 0.5)
    return scaled(ray(k, float(column), float(line)), float(depth[line, column]))


@compiled_inline
def label_at(regions: Regions, u: float, v: float) -> int:
    """The region at a pixel; 0 off the grid."""
    i = (u + 0.5 - regions.origin_px[0]) / regions.cell_px[0]
    j = (v + 0.5 - regions.origin_px[1]) / regions.cell_px[1]
    return (
        int(regions.labels[int(j), int(i)])
        if 0 <= j < regions.labels.shape[0] and 0 <= i < regions.labels.shape[1]
        else 0
    )
