"""Sub-pixel positions along one edge of a cuboid.

Colour gives them where it can, since stereo depth fattens outlines.
"""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import (
    IN_FRONT,
    NO_DEPTH,
    OCCLUDING,
    OFF_IMAGE,
    ON,
    colour_at,
    combine,
    contrast,
    dot,
    edge_evidence,
    median,
    moved,
    probe,
    project,
    ray,
    row,
    scaled,
)

STATIONS = 12
# Columns of an edge's report. The first three are shares of the stations in view, the others of all stations.
COLOUR, STEP, DROP, RISE, OCCLUDED, CUT = range(6)
_REACH = 7
_WIDTH = 2 * _REACH + 1
_MIN_COLOUR = 0.35
_MIN_READINGS = 3
MIN_RELIEF = 0.010  # thinner things than this are paper and pictures
_MAX_FATTENING_PX = 1.5  # where the plane runs on further than this past a colour line, that line is print
_MAX_GAP = 0.012
_COLOUR_NOISE_PX, _DEPTH_NOISE_PX = 0.5, 1.2


@compiled_inline
def _along_line(profiles: Array, shifts: Array, offset: float, slope: float) -> float:
    """Mean over the stations of a (stations, width) table, on a line `offset` pixels out that leans by `slope` at its
    ends.
    """
    total = 0.0
    for station in range(STATIONS):
        place = min(
            max(_REACH + shifts[station] + offset + slope * (2 * station / (STATIONS - 1) - 1), 0.0), _WIDTH - 1.001
        )
        i = int(place)
        total += profiles[station, i] + (place - i) * (profiles[station, i + 1] - profiles[station, i])
    return total / STATIONS


@compiled
def _best_line(
    steps: Array, shifts: Array, expected: float, gap_px: float, max_slope: int
) -> tuple[float, float, float]:
    """Offset, slope and evidence of the colour line nearest to `expected`. Of a dark gap, the near side is taken."""
    evidence = np.empty((STATIONS, _WIDTH))
    for station in range(STATIONS):
        for i in range(_WIDTH):
            evidence[station, i] = edge_evidence(steps[station, i]) + 0.5 * min(abs(steps[station, i]), 0.6)
    best, offset, slope = -1.0, 0.0, 0.0
    for trial_slope in range(-max_slope, max_slope + 1):
        for trial in range(-4, 5):
            prior = 1 / (1 + (trial / 4) ** 2 + (trial_slope / 12) ** 2)
            score = prior * _along_line(evidence, shifts, expected + trial, float(trial_slope))
            if score > best:
                best, offset, slope = score, expected + trial, float(trial_slope)
    rise = _along_line(steps, shifts, offset, slope)
    if rise > 0:
        fall, inner = -0.4 * rise, offset
        for back in range(2, int(2 * gap_px) + 1):
            trial_fall = _along_line(steps, shifts, offset - back / 2, slope)
            if trial_fall < fall:
                fall, inner = trial_fall, offset - back / 2
        offset = inner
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


@compiled
def trace_edge(
    depth: Array,
    color: Array,
    k: Pinhole,
    tolerance: float,
    axes: Array,
    bounds: Array,
    face: int,
    end: int,
    max_slope: int,
    pixels: Array,
    report: Array,
) -> tuple[int, float]:
    """Look across the edge where `face` (in view) meets `end`; faces are numbered 2 * axis + side.

    Fills `pixels` (stations, 2) and `report` (6,); returns how many pixels were found, and their noise in pixels.
    """
    a, b = face // 2, end // 2
    c, sign = 3 - a - b, 2.0 * (face % 2) - 1
    normal, offset, outward = (
        scaled(row(axes, a), sign),
        sign * bounds[a, face % 2],
        scaled(row(axes, b), 2.0 * (end % 2) - 1),
    )
    first = combine(row(axes, a), bounds[a, face % 2], row(axes, b), bounds[b, end % 2], row(axes, c), bounds[c, 0])
    beside = -dot(outward, first) > 0.15 * math.sqrt(
        dot(first, first)
    )  # a side in view, down which the plane seems to run on
    length = bounds[c, 1] - bounds[c, 0]
    (u0, v0), (u1, v1) = project(k, first), project(k, moved(first, row(axes, c), length))
    report[:] = 0.0
    if not 2 < max(abs(u1 - u0), abs(v1 - v0)) < 1e5:
        return 0, 0.0
    out_u, out_v = project(k, moved(first, outward, 1e-3))
    # Profiles run along the pixel row or column that crosses the edge more squarely, so nothing is interpolated.
    turn = (out_u - u0) * (v1 - v0) - (out_v - v0) * (u1 - u0)
    du, dv = (
        (1 if turn * (v1 - v0) > 0 else -1, 0)
        if abs(v1 - v0) > abs(u1 - u0)
        else (0, -1 if turn * (u1 - u0) > 0 else 1)
    )

    steps, shifts, anchors = np.empty((STATIONS, _WIDTH)), np.empty(STATIONS), np.empty((STATIONS, 2), np.int64)
    rims, scratch, stepped, in_view = np.full(STATIONS, math.nan), np.empty(STATIONS), 0, 0
    for station in range(STATIONS):
        share = (station + 1) / (STATIONS + 1)
        u, v = u0 + share * (u1 - u0), v0 + share * (v1 - v0)
        column, line = math.floor(u + 0.5), math.floor(v + 0.5)
        shifts[station] = (
            du * (u - column + (line - v) * (u1 - u0) / (v1 - v0))
            if du
            else dv * (v - line + (column - u) * (v1 - v0) / (u1 - u0))
        )
        anchors[station, 0], anchors[station, 1] = column, line
        before = colour_at(color, column - (_REACH + 1) * du, line - (_REACH + 1) * dv)
        here = colour_at(color, column - _REACH * du, line - _REACH * dv)
        last_on, gap, lowest, outermost, far_side, state = -1, -1, 0.0, ON, 0.0, ON
        for i in range(_WIDTH):
            pu, pv = column + (i - _REACH) * du, line + (i - _REACH) * dv
            after = colour_at(color, pu + du, pv + dv)
            steps[station, i] = contrast(before, after)
            before, here = here, after
            state, height = probe(depth, k, pu, pv, normal, offset, tolerance)
            if state == ON:
                gap = last_on if gap < 0 and _REACH - 5 <= last_on < i - 1 else gap
                last_on = i
            elif state == OFF_IMAGE and i == _REACH + 3:
                report[CUT] += 1 / STATIONS
            if state < NO_DEPTH and i >= _REACH - 2:
                lowest, outermost = min(lowest, height), state
                far_side = depth[pv, pu] * dot(outward, ray(k, float(pu), float(pv))) - dot(outward, first)
        dropped = lowest < -max(MIN_RELIEF, 1.5 * tolerance)
        # What the face stands on, or stands against, meets it at the edge; what hides it does not.
        covered = last_on < 0 and IN_FRONT <= outermost <= OCCLUDING
        if not dropped and (covered or (outermost == OCCLUDING and abs(far_side) > 1.5 * tolerance)):
            report[OCCLUDED] += 1 / STATIONS
            steps[station, :] = 0.0
            continue
        report[RISE] += (outermost == IN_FRONT and abs(far_side) > 1.5 * tolerance and not dropped) / STATIONS
        report[DROP], in_view = report[DROP] + (dropped or (outermost == ON and state == NO_DEPTH)), in_view + 1
        last_on = gap if last_on >= _WIDTH - 2 else last_on
        if 0 <= last_on < _WIDTH - 2 and state != OFF_IMAGE:
            rims[station] = last_on + 0.5
            scratch[stepped] = rims[station] - _REACH - shifts[station]
            stepped += 1
    if in_view < _MIN_READINGS:
        return 0, 0.0
    rim = median(scratch, stepped)
    for n in range(stepped):
        report[STEP] += (abs(scratch[n] - rim) < 2.5) / in_view
    report[DROP], by_depth = report[DROP] / in_view, report[STEP] >= 0.5
    expected = min(max(rim - 0.5, -3.0), 3.0) if by_depth else 0.0
    offset, slope, evidence = _best_line(
        steps, shifts, expected, min(max(3.0, _MAX_GAP * k[0] / first[2] + 1), _REACH), max_slope
    )
    # Busy print has strong steps everywhere, but not of one sign along a whole line.
    report[COLOUR] = edge_evidence(_along_line(steps, shifts, offset, slope) * STATIONS / in_view)
    by_colour, count = evidence * STATIONS / in_view >= _MIN_COLOUR, 0
    nudge = max(0.0, rim - _MAX_FATTENING_PX - offset) if by_depth and report[DROP] > 0.5 and not beside else 0.0
    for station in range(STATIONS):
        place = rims[station]
        if by_colour:
            place = (
                _peak(steps, station, _REACH + shifts[station] + offset + slope * (2 * station / (STATIONS - 1) - 1))
                + nudge
            )
        if not math.isnan(place):
            pixels[count, 0], pixels[count, 1] = (
                anchors[station, 0] + (place - _REACH) * du,
                anchors[station, 1] + (place - _REACH) * dv,
            )
            count += 1
    return (count if count >= _MIN_READINGS else 0), (_COLOUR_NOISE_PX if by_colour else _DEPTH_NOISE_PX)
