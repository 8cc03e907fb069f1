"""Which lines bound the main face. Depth steps and colour edges propose them; the RoI tells them from tape and print."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.geometry.pixels import (
    BEHIND, IN_FRONT, NO_DEPTH, OFF_IMAGE, ON, Roi, Vector, combine, dot, grown, moved, overshoot, pixels_a_metre, project,
    row, scaled, scan,
)

_LINES = 16
_CANDIDATES = 4
_MAX_STEPS = 300
_MIN_SIDE_PX = 6
# Evidence that the face ends, by the state of the depth just outside: ON, BEHIND, IN_FRONT, NO_DEPTH, OFF_IMAGE.
_STEP_EVIDENCE = (0.0, 1.0, 0.7, 0.6, 1.0)
_SEE_THROUGH_COST = 8.0  # for a face that the camera sees right through
_COVERED_COST = 0.7
_ROI_COST = 0.5


@compiled
def _scan_axis(depth: Array, color: Array, k: Pinhole, axes: Array, offset: float, span: Array, centre: Array, axis: int,
               margin: float, tolerance: float) -> tuple[Array, Array, float, float]:
    """States and colour edges (lines, steps) along one axis of the plane, with the first step's place and the step's length."""
    along, other, normal = row(axes, axis), row(axes, 1 - axis), row(axes, 2)
    middle = combine(along, centre[axis], other, centre[1 - axis], normal, offset)
    pixel = 1 / pixels_a_metre(k, middle, along, other)
    step = max(pixel, (span[axis, 1] - span[axis, 0]) / _MAX_STEPS)
    spare = margin * pixel + 5 * step
    first, count = span[axis, 0] - spare, int((span[axis, 1] - span[axis, 0] + 2 * spare) / step) + 1
    states, edges = np.empty((_LINES, count), np.int8), np.empty((_LINES, count), np.float32)
    for line in range(_LINES):
        across = span[1 - axis, 0] + (line + 0.5) / _LINES * (span[1 - axis, 1] - span[1 - axis, 0])
        start = combine(along, first, other, across, normal, offset)
        scan(depth, color, k, start, scaled(along, step), normal, tolerance, states[line], edges[line])
    return states, edges, first, step


@compiled
def _evidence(states: Array, edges: Array, line: int, i: int, sign: int) -> float:
    """That the face ends at step `i`, when walking outwards in the direction `sign`."""
    inner, outer = states[line, i - 2 * sign], states[line, i + 3 * sign]
    colour = float(max(0.8 * edges[line, i - 1], edges[line, i], 0.8 * edges[line, i + 1]))
    if inner == ON:
        return colour + _STEP_EVIDENCE[outer]
    return 0.6 * colour if inner == NO_DEPTH else 0.3 if inner == IN_FRONT else 0.0


@compiled
def _propose(states: Array, edges: Array, middle: int, middle_line: float, places: Array, tallies: Array) -> None:
    """The best steps for each end of one axis, into `places` (2, candidates).

    `tallies` (2, candidates, lines + 1, 4) gets running sums over the lines of: evidence; a drop in depth outside;
    and steps from the first up to the candidate that are behind the plane, and in front of it.
    """
    count = states.shape[1]
    profile = np.zeros(count)
    for line in range(_LINES):
        weight = 1 / (1 + (4 * (line - middle_line) / _LINES) ** 2) ** 2
        for i in range(3, count - 3):
            profile[i] += weight * _evidence(states, edges, line, i, 1 if i > middle else -1)
    for side in range(2):
        low, high = (3, middle - 1) if side == 0 else (middle + 2, count - 3)
        for i in range(low, high):
            profile[i] *= 1 + abs(i - middle) / (high - low + 1)  # lines near the centre are mostly tape and print
        for candidate in range(_CANDIDATES):
            best = low if side == 0 else high - 1
            for i in range(low, high):
                if profile[i] > profile[best]:
                    best = i
            places[side, candidate] = best
            for i in range(max(low, best - 4), min(high, best + 5)):
                profile[i] = -1.0
    running = np.zeros((count + 1, 2), np.int32)
    for line in range(_LINES):
        for i in range(count):
            running[i + 1, 0] = running[i, 0] + (states[line, i] == BEHIND)
            running[i + 1, 1] = running[i, 1] + (states[line, i] == IN_FRONT)
        for side in range(2):
            for candidate in range(_CANDIDATES):
                i, sign = places[side, candidate], 2 * side - 1
                outer = states[line, i + 3 * sign]
                dropped = 1.0 if outer != ON and outer != IN_FRONT and outer != OFF_IMAGE else 0.0  # noqa: PLR1714
                values = (_evidence(states, edges, line, i, sign), dropped, float(running[i - sign, 0]), float(running[i - sign, 1]))
                for column in range(4):
                    tallies[side, candidate, line + 1, column] = tallies[side, candidate, line, column] + values[column]


@compiled
def _roi_cost(face: Roi, body: Roi, roi: Roi) -> float:
    """The face must stay inside the RoI, and the body, with the sides that may be in view, must fill it."""
    cost, over, reach = 0.0, overshoot(face, roi), overshoot(body, roi)
    for side in range(4):
        cost += math.log1p(0.35 * max(over[side], -reach[side], 0.0) ** 2)
    return _ROI_COST * cost


@compiled
def _lines_between(span: Array, axis: int, low: float, high: float) -> tuple[int, int]:
    """The range of scan lines that lie between two coordinates on `axis`."""
    scale = _LINES / (span[axis, 1] - span[axis, 0])
    return max(0, math.ceil((low - span[axis, 0]) * scale - 0.4)), min(_LINES, math.ceil((high - span[axis, 0]) * scale - 0.6))


@compiled
def find_rectangle(depth: Array, color: Array, k: Pinhole, roi: Roi, samples: Array, patch: Array, spacing: int,
                   tolerance: float, axes: Array, bounds: Array) -> float:
    """Given `axes` and the main face's offset, fill `bounds[:2]` with the best rectangle and return its score."""
    span, centre, total, offset = np.empty((2, 2)), np.zeros(2), 0.0, bounds[2, 1]
    span[:, 0], span[:, 1] = math.inf, -math.inf
    for n in patch:
        total += samples[n, 3] ** 2
        for axis in range(2):
            place = dot(row(axes, axis), row(samples, n))
            span[axis, 0], span[axis, 1] = min(span[axis, 0], place), max(span[axis, 1], place + 1e-3)
            centre[axis] += samples[n, 3] ** 2 * place
    centre[0], centre[1] = centre[0] / total, centre[1] / total

    places, tallies = np.empty((2, 2, _CANDIDATES), np.int64), np.zeros((2, 2, _CANDIDATES, _LINES + 1, 4))
    lines = np.empty((2, 2, _CANDIDATES))
    for axis in range(2):
        states, edges, first, step = _scan_axis(depth, color, k, axes, offset, span, centre, axis, 2.5 * spacing, tolerance)
        middle_line = (centre[1 - axis] - span[1 - axis, 0]) / (span[1 - axis, 1] - span[1 - axis, 0]) * _LINES - 0.5
        _propose(states, edges, int((centre[axis] - first) / step), middle_line, places[axis], tallies[axis])
        for n in range(2 * _CANDIDATES):
            lines[axis, n % 2, n // 2] = first + step * places[axis, n % 2, n // 2]

    x, y, normal = row(axes, 0), row(axes, 1), row(axes, 2)
    deepest = 3 * max(span[0, 1] - span[0, 0], span[1, 1] - span[1, 0])
    corners = np.empty((2, _CANDIDATES, 2, _CANDIDATES, 4))
    for n in range(4 * _CANDIDATES**2):
        side_x, side_y, i, j = n % 2, n // 2 % 2, n // 4 % _CANDIDATES, n // 4 // _CANDIDATES
        corner: Vector = combine(x, lines[0, side_x, i], y, lines[1, side_y, j], normal, offset)
        corners[side_x, i, side_y, j, 0], corners[side_x, i, side_y, j, 1] = project(k, corner)
        corners[side_x, i, side_y, j, 2], corners[side_x, i, side_y, j, 3] = project(k, moved(corner, normal, -deepest))

    best, choice, open_side = -math.inf, np.empty((2, 2), np.int64), np.empty((2, 2), np.bool_)
    for combination in range(_CANDIDATES**4):
        choice[0, 0], choice[0, 1] = combination % _CANDIDATES, combination // _CANDIDATES % _CANDIDATES
        choice[1, 0], choice[1, 1] = combination // _CANDIDATES**2 % _CANDIDATES, combination // _CANDIDATES**3
        score = 0.0
        for axis in range(2):
            low, high = _lines_between(span, 1 - axis, lines[1 - axis, 0, choice[1 - axis, 0]], lines[1 - axis, 1, choice[1 - axis, 1]])
            steps = places[axis, 1, choice[axis, 1]] - places[axis, 0, choice[axis, 0]]
            if high <= low or steps < _MIN_SIDE_PX:
                score = -math.inf
                break
            for side in range(2):
                c, sign = choice[axis, side], 2 * side - 1
                # The half line keeps a short side from winning on a lucky few.
                score += (tallies[axis, side, c, high, 0] - tallies[axis, side, c, low, 0]) / (high - low + 0.5)
                behind, in_front = tallies[axis, side, c, high, 2] - tallies[axis, side, c, low, 2], tallies[axis, side, c, high, 3] - tallies[axis, side, c, low, 3]
                score -= sign * (_SEE_THROUGH_COST * behind + _COVERED_COST * in_front) / (2 * steps * (high - low))
                dropped = tallies[axis, side, c, high, 1] - tallies[axis, side, c, low, 1] > 0.3 * (high - low)
                open_side[axis, side] = dropped and sign * lines[axis, side, c] < 0
        if score <= best:
            continue
        face = body = (math.inf, math.inf, -math.inf, -math.inf)
        for n in range(4):
            seen = corners[n % 2, choice[0, n % 2], n // 2, choice[1, n // 2]]
            face, body = grown(face, seen[0], seen[1]), grown(body, seen[0], seen[1])
            if open_side[0, n % 2] or open_side[1, n // 2]:
                body = grown(body, seen[2], seen[3])
        score -= _roi_cost(face, body, roi)
        if score > best:
            best = score
            for n in range(4):
                bounds[n // 2, n % 2] = lines[n // 2, n % 2, choice[n // 2, n % 2]]
    return best
