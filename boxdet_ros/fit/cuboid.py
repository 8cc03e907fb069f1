"""One region to one cuboid: the compiled chain."""

from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import Vector
from boxdet_ros.fit.edges import STATIONS, read_edge
from boxdet_ros.fit.marks import CUT, HIDDEN, UNDRAWN, find_marks
from boxdet_ros.fit.model import FAR_FACE, MAIN_FACE, Cuboid, outward, to_camera, within
from boxdet_ros.fit.plane import MIN_SAMPLES, Plane, Window, main_plane, sample_region
from boxdet_ros.fit.solver import improve, no_readings, read_depth, read_marks
from boxdet_ros.fit.start import first_cuboid
from boxdet_ros.fit.survey import Edges, Foot, Surface, survey_edges, survey_foot, survey_surface

_MAX_RANGE = 12.0  # beyond this, no depth camera resolves a carton
_MAX_EDGES = 9
_SHARP = 0.2  # noise, in pixels at the face, of a sensor whose edges are exact
_OUTLINE_DOUBT_CELLS, _ROI_DOUBT_PX = 1.2, 5.0


class Fit(NamedTuple):
    """`middle` is that of the main face, in the camera frame. See `solver.improve` for the `covariance`. `lined` (4,)
    is whether colour shows each edge of the main face.
    """

    cuboid: Cuboid
    middle: Vector
    covariance: Array
    plane: Plane
    lined: Array
    edges: Edges
    surface: Surface
    foot: Foot

    @property
    def area(self) -> float:
        """Of the main face."""
        left, right, top, bottom, _, _ = self.cuboid.faces.tolist()
        return float((right - left) * (bottom - top))


@compiled
def fit_region(depth: Array, color: Array, k: Pinhole, regions: Regions, number: int, window: Window) -> Fit | None:
    """None if the region has too little depth."""
    points, grain = sample_region(depth, k, regions, number, window)
    if len(points) < MIN_SAMPLES or points[len(points) // 2, 2] > _MAX_RANGE:
        return None
    plane = main_plane(points, grain)
    marks = find_marks(depth, k, regions, number, window, plane)
    count, pixel = len(marks.kind), plane.z / k[0]
    if count < MIN_SAMPLES:
        return None
    cell = pixel * regions.cell_px[0]
    cuboid, readings = (
        first_cuboid(points, marks, plane, cell),
        no_readings(count + len(points) + _MAX_EDGES * STATIONS),
    )
    for softness in (8.0, 4.0, 4.0):
        read_marks(cuboid, marks, cell, readings)
        read_depth(cuboid, points, plane, pixel, readings, count)
        improve(cuboid, readings, softness)

    # Where colour shows an edge that the marks are on, it takes their place.
    drawn, undrawn, lined = np.zeros((6, 6)), np.zeros((6, 6)), np.zeros(4, np.bool_)
    for n in range(count):
        tally = undrawn if marks.kind[n] == UNDRAWN else drawn
        tally[readings.face[n], readings.end[n]] += -1 if marks.kind[n] in (HIDDEN, CUT) else 1
    start = count + len(points)
    for face in range(6):
        for end in range(FAR_FACE + 1):
            shown = face == MAIN_FACE and end < 4 and outward(end) * cuboid.faces[end] < 0
            if drawn[face, end] + undrawn[face, end] + shown < 3 or start == len(readings.face):
                continue
            doubt_px = (
                _ROI_DOUBT_PX
                if undrawn[face, end] > drawn[face, end]
                else max(2.8, _OUTLINE_DOUBT_CELLS * regions.cell_px[0])
            )
            exact = plane.tolerance * (face == MAIN_FACE and plane.noise < _SHARP * pixel)
            if read_edge(color, depth, exact, k, cuboid, face, end, doubt_px, readings, start):
                start += STATIONS
                lined[end % 4] |= face == MAIN_FACE
                for n in range(count):
                    readings.weight[n] *= 0.03 if readings.face[n] == face and readings.end[n] == end else 1
    improve(cuboid, readings, 8.0)
    covariance = improve(cuboid, readings, 4.0)
    return Fit(
        cuboid,
        to_camera(cuboid, within(cuboid, 0.5, 0.5, 1.0)),
        covariance,
        plane,
        lined,
        survey_edges(cuboid, marks, readings, cell),
        survey_surface(depth, k, regions, number, cuboid, points, plane.tolerance, pixel),
        survey_foot(depth, k, cuboid, marks, readings, plane.tolerance, cell),
    )
