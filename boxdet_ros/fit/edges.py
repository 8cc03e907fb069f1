"""Sub-pixel edges from the full-size colour image, near where the region's coarser outline puts them."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled_inline, compiled_part
from boxdet_ros.core.pixels import colour_at, combine, contrast, edge_evidence, moved, project, ray, row, set_row
from boxdet_ros.fit.model import Cuboid, above, outward, point_at, to_local
from boxdet_ros.fit.solver import Readings

STATIONS = 12
_REACH = 8
_WIDTH = 2 * _REACH + 1
_MIN_EVIDENCE = 0.35
_INSIDE_PX, _BEYOND = 1, 0.15
_NOISE_PX = 0.5
_EDGE_READINGS = 6.0  # errors along one edge go together
_MAX_GAP = 0.012  # between flush cartons


@compiled_inline
def _along_line(profiles: Array, shifts: Array, offset: float, slope: float) -> float:
    """Mean of a (stations, width) table on a line `offset` pixels out, that leans by `slope` at its ends."""
    total = 0.0
    for station in range(STATIONS):
        place = min(
            max(_REACH + shifts[station] + offset + slope * (2 * station / (STATIONS - 1) - 1), 0.0), _WIDTH - 1.001
        )
        i = int(place)
        total += profiles[station, i] + (place - i) * (profiles[station, i + 1] - profiles[station, i])
    return total / STATIONS


@compiled_part
def _best_line(steps: Array, shifts: Array, doubt_px: float, gap_px: float) -> tuple[float, float, float]:
    """Offset, slope and evidence of the colour line nearest to the middle. Of a dark gap, the near side is taken."""
    evidence = np.empty((STATIONS, _WIDTH))
    for station in range(STATIONS):
        for i in range(_WIDTH):
            evidence[station, i] = edge_evidence(steps[station, i]) + 0.5 * min(abs(steps[station, i]), 0.6)
    best, offset, slope, reach = -1.0, 0.0, 0.0, min(int(doubt_px + 1), _REACH - 2)
    for trial_slope in range(-(reach // 2), reach // 2 + 1):
        for trial in range(-reach, reach + 1):
            prior = 1 / (1 + (trial**2 + 0.2 * trial_slope**2) / doubt_px**2)
            score = prior * _along_line(evidence, shifts, float(trial), float(trial_slope))
            if score > best:
                best, offset, slope = score, float(trial), float(trial_slope)
    fall, outer = -0.4 * _along_line(steps, shifts, offset, slope), offset
    for back in range(2, int(2 * gap_px) + 1 if fall < 0 else 0):
        trial_fall = _along_line(steps, shifts, outer - back / 2, slope)
        if trial_fall < fall:
            fall, offset = trial_fall, outer - back / 2
    return offset, slope, _along_line(evidence, shifts, offset, slope)


@compiled_inline
def _peak(steps: Array, station: int, place: float) -> float:
    """Sub-pixel place of the strongest step beside `place` that has the same sign, or NaN."""
    start = min(max(int(place + 0.5), 2), _WIDTH - 3)
    sign, i = math.copysign(1.0, steps[station, start]), start
    for near in (start - 1, start + 1):
        if sign * steps[station, near] > sign * steps[station, i]:
            i = near
    before, here, after = sign * steps[station, i - 1], sign * steps[station, i], sign * steps[station, i + 1]
    if here < max(before, after) or edge_evidence(here) < 0.15:
        return math.nan
    before, after = max(before, 0.0), max(after, 0.0)
    return i + 0.5 * (after - before) / (2 * here - before - after + 1e-9)


@compiled_part
def read_edge(
    color: Array,
    depth: Array,
    exact: float,
    k: Pinhole,
    cuboid: Cuboid,
    face: int,
    end: int,
    doubt_px: float,
    readings: Readings,
    start: int,
) -> bool:
    """Look across the edge where `face` (in view) meets `end`, which may be `doubt_px` out.

    `exact` is the face's tolerance if depth is sharp enough to show where it ends, else 0.

    If colour shows a line there, this fills `STATIONS` readings from `start` on.
    """
    a, b, faces = face // 2, end // 2, cuboid.faces
    c = 3 - a - b
    first = combine(
        row(cuboid.axes, a), faces[face], row(cuboid.axes, b), faces[end], row(cuboid.axes, c), faces[2 * c]
    )
    (u0, v0), (u1, v1) = (
        project(k, first),
        project(k, moved(first, row(cuboid.axes, c), faces[2 * c + 1] - faces[2 * c])),
    )
    if not STATIONS < max(abs(u1 - u0), abs(v1 - v0)) < 1e5:
        return False
    out_u, out_v = project(k, moved(first, row(cuboid.axes, b), 1e-3 * outward(end)))
    # Profiles run along the pixel row or column that crosses the edge more squarely, so nothing is interpolated.
    turn, upright = (out_u - u0) * (v1 - v0) - (out_v - v0) * (u1 - u0), abs(v1 - v0) > abs(u1 - u0)
    du, dv = (1 if turn * (v1 - v0) > 0 else -1, 0) if upright else (0, -1 if turn * (u1 - u0) > 0 else 1)
    steps, shifts, anchors = np.empty((STATIONS, _WIDTH)), np.empty(STATIONS), np.empty((STATIONS, 2), np.int64)
    for station in range(STATIONS):
        share = (station + 1) / (STATIONS + 1)
        u, v = u0 + share * (u1 - u0), v0 + share * (v1 - v0)
        column, line = anchors[station, 0], anchors[station, 1] = math.floor(u + 0.5), math.floor(v + 0.5)
        if upright:
            shifts[station] = du * (u - column + (line - v) * (u1 - u0) / (v1 - v0))
        else:
            shifts[station] = dv * (v - line + (column - u) * (v1 - v0) / (u1 - u0))
        for i in range(_WIDTH):
            before = colour_at(color, column + (i - _REACH - 1) * du, line + (i - _REACH - 1) * dv)
            steps[station, i] = contrast(
                before, colour_at(color, column + (i - _REACH + 1) * du, line + (i - _REACH + 1) * dv)
            )
            # A scanner's depth ends where the face does, so a line beyond that is the far side of a gap.
            u, v = float(column + (i - _REACH - _INSIDE_PX) * du), float(line + (i - _REACH - _INSIDE_PX) * dv)
            if exact > 0 and i >= _REACH - _INSIDE_PX:
                point = point_at(depth, k, u, v)
                off = point[2] == 0 or abs(above(cuboid, face, to_local(cuboid, point))) > exact
                steps[station, i] *= _BEYOND if off else 1.0
    offset, slope, evidence = _best_line(steps, shifts, doubt_px, min(max(3.0, _MAX_GAP * k[0] / first[2] + 1), 6.0))
    for station in range(STATIONS if evidence >= _MIN_EVIDENCE else 0):
        out = (
            _peak(steps, station, _REACH + shifts[station] + offset + slope * (2 * station / (STATIONS - 1) - 1))
            - _REACH
        )
        if not math.isnan(out):
            n = start + station
            set_row(readings.vector, n, ray(k, anchors[station, 0] + out * du, anchors[station, 1] + out * dv))
            readings.face[n], readings.end[n] = face, end
            readings.sigma[n], readings.weight[n] = _NOISE_PX * first[2] / k[0], _EDGE_READINGS / STATIONS
    return evidence >= _MIN_EVIDENCE
