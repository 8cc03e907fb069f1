"""One RoI to one cuboid: the compiled chain."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import Roi, Turned, Vector, median, set_row
from boxdet_ros.fit.plane import (
    corner_share,
    dominant_plane,
    edge_angles,
    heaviest_patch,
    plane_axes,
    plane_tolerance,
    sample_grid,
)
from boxdet_ros.fit.rectangle import find_rectangle
from boxdet_ros.fit.refine import MAIN_FACE, refine
from boxdet_ros.fit.seams import taped_edge
from boxdet_ros.fit.sides import AT_EDGE, find_third_edge
from boxdet_ros.fit.trim import trim_to_roi
from boxdet_ros.fit.verify import is_cut, leaves_strip, stands_out, survey_face, survey_roi, survey_sides

# How far the chain got.
FITTED, NO_DEPTH, NO_PLANE, NO_RECTANGLE = range(4)
_MIN_SAMPLES = 16
_MAX_RANGE = 12.0  # beyond this, no depth camera resolves a carton


class Cuboid(NamedTuple):
    """The raw result.

    See `pixels` for `axes` and `bounds`, `refine` for `covariance`, and `edges` for `edges` (4, 6).
    """

    stage: int
    axes: Array
    bounds: Array
    covariance: Array
    edges: Array
    noise: float
    tolerance: float
    faces: int  # a bit for each face that gave depth
    ending: int
    side_pixel: float
    seam: int  # from `taped_edge`
    corner_share: float
    cut: bool  # by the image's border
    stands_out: bool
    leaves_strip: bool
    side_bulge: float  # this and the next are from `survey_sides`
    side_share: float
    face: tuple[float, float, float, float, float]  # from `survey_face`
    roi: tuple[float, float, float, float]  # from `survey_roi`


@compiled
def _failure(stage: int) -> Cuboid:
    empty = np.zeros((0, 0))
    return Cuboid(
        stage,
        empty,
        empty,
        empty,
        empty,
        0.0,
        0.0,
        0,
        0,
        0.0,
        -1,
        0.0,
        False,
        False,
        False,
        0.0,
        0.0,
        (0.0, 0.0, 0.0, 0.0, 0.0),
        (0.0, 0.0, 0.0, 0.0),
    )


@compiled
def fit_cuboid(
    depth: Array, color: Array, k: Pinhole, roi: Roi, turned: Turned, claimed: Array, hint: Vector
) -> Cuboid:
    """Fit the cuboid in an RoI that lies inside the image, ignoring depth on the `claimed` (N, 5, 3) solids.

    `turned` is the rotated box, or the RoI again. `hint`, unless zero, is the direction of a neighbour's edge.
    """
    samples, columns, spacing, noise = sample_grid(depth, k, roi, turned, claimed)
    depths, count = np.empty(len(samples)), 0
    for n in range(len(samples)):
        if samples[n, 3] > 0 and samples[n, 2] < _MAX_RANGE:
            depths[count] = samples[n, 2]
            count += 1
    if count < _MIN_SAMPLES:
        return _failure(NO_DEPTH)
    z = median(depths, count)
    noise = min(noise, 0.002 * z * (1 + z))  # no usable depth camera is noisier; beyond this it is the object's shape
    tolerance = plane_tolerance(noise, z)
    normal, offset, members = dominant_plane(samples, columns, tolerance)
    patch = heaviest_patch(samples, columns, members, normal, offset)
    if len(patch) < _MIN_SAMPLES or normal == (0.0, 0.0, 0.0):
        return _failure(NO_PLANE)

    best, axes, bounds = -math.inf, np.zeros((3, 3)), np.zeros((3, 2))
    for angle in edge_angles(color, k, samples, columns, patch, spacing, normal, hint, turned):
        trial_axes, trial_bounds = np.empty((3, 3)), np.full((3, 2), offset)
        x, y = plane_axes(normal, angle)
        for i, axis in enumerate((x, y, normal)):
            set_row(trial_axes, i, axis)
        score = find_rectangle(
            depth, color, k, roi, turned, samples, patch, spacing, tolerance, trial_axes, trial_bounds
        )
        if score > best:
            best, axes, bounds = score, trial_axes, trial_bounds
    if best == -math.inf:
        return _failure(NO_RECTANGLE)

    edges, ending, faces = np.zeros((4, 6)), 0, 0
    for attempt in range(3):
        if attempt == 2 and faces == 1 << MAIN_FACE:
            break  # no side has moved the main face, so another round would read the same
        if attempt == 1:
            trim_to_roi(depth, k, roi, axes, bounds, edges)
        if attempt:
            ending, side_pixel = find_third_edge(depth, color, k, roi, tolerance, axes, bounds)
        covariance, faces = refine(
            depth, color, k, noise, tolerance, axes, bounds, attempt == 0, ending == AT_EDGE, edges
        )
        if not (bounds[0, 1] > bounds[0, 0] and bounds[1, 1] > bounds[1, 0] and bounds[2, 1] < 0):
            return _failure(NO_RECTANGLE)
    bounds[2, 0] = min(bounds[2, 0], bounds[2, 1] - 1e-4)
    face = survey_face(depth, k, tolerance, axes, bounds, MAIN_FACE)
    side_bulge, side_share = survey_sides(depth, k, noise, tolerance, axes, bounds, faces)
    cut = is_cut(depth, k, roi, tolerance, axes, bounds)
    return Cuboid(
        FITTED,
        axes,
        bounds,
        covariance,
        edges,
        noise,
        tolerance,
        faces,
        ending,
        side_pixel,
        taped_edge(color, k, axes, bounds, edges),
        corner_share(patch, columns),
        cut,
        stands_out(depth, k, tolerance, axes, bounds),
        leaves_strip(depth, k, tolerance, axes, bounds, edges, faces if ending == AT_EDGE else 0),
        side_bulge,
        side_share,
        face,
        survey_roi(depth, k, roi, samples, tolerance, axes, bounds),
    )
