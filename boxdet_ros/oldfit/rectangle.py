"""Which lines bound the main face.

Depth steps and colour edges propose them; the RoI tells them from tape and print.
"""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import (
    BEHIND,
    IN_FRONT,
    NO_DEPTH,
    OCCLUDING,
    ON,
    Roi,
    Turned,
    Vector,
    combine,
    dot,
    grown,
    moved,
    overshoot,
    pixels_a_metre,
    project_inside,
    row,
    scaled,
    scan,
    turned_back,
)

_LINES = 14
_CANDIDATES = 5
_MAX_STEPS = 300
_MIN_SIDE_PX = 6
# Evidence that the face ends, by the state of the depth just outside: ON, BEHIND, IN_FRONT, OCCLUDING, NO_DEPTH,
# OFF_IMAGE.
_STEP_EVIDENCE = np.array([0.0, 1.0, 0.7, 0.0, 0.6, 1.0])
_UNKNOWN = 1.0  # at and under an occluder, whose own outline says nothing about where the face ends
_SEE_THROUGH_COST = 8.0  # for a face that the camera sees right through
_COVERED_COST = 0.4
_ROI_COST = 0.5


@compiled
def _scan_axis(
    depth: Array,
    color: Array,
    k: Pinhole,
    axes: Array,
    offset: float,
    span: Array,
    centre: Array,
    axis: int,
    margin: float,
    tolerance: float,
) -> tuple[Array, Array, float, float]:
    """States and colour edges (lines, steps) along one axis of the plane, with the first step's place and the step's
    length.
    """
    along, other, normal = row(axes, axis), row(axes, 1 - axis), row(axes, 2)
    middle = combine(along, centre[axis], other, centre[1 - axis], normal, offset)
    pixel = 1 / pixels_a_metre(k, middle, along, other)
    step = max(min(pixel, 0.05), (span[axis, 1] - span[axis, 0]) / _MAX_STEPS)
    spare = min(margin * pixel, 0.2 * _MAX_STEPS * step) + 6 * step
    first, count = span[axis, 0] - spare, int((span[axis, 1] - span[axis, 0] + 2 * spare) / step) + 1
    states, edges = np.empty((_LINES, count), np.int8), np.empty((_LINES, count), np.float32)
    for line in range(_LINES):
        across = span[1 - axis, 0] + (line + 0.5) / _LINES * (span[1 - axis, 1] - span[1 - axis, 0])
        start = combine(along, first, other, across, normal, offset)
        scan(depth, color, k, start, scaled(along, step), normal, tolerance, states[line], edges[line])
    return states, edges, first, step


@compiled_inline
def _evidence(states: Array, edges: Array, line: int, i: int, sign: int) -> float:
    """That the face ends at step `i`, when walking outwards in the direction `sign`."""
    inner, outer = states[line, i - 2 * sign], states[line, i + 3 * sign]
    colour = float(max(0.8 * edges[line, i - 1], edges[line, i], 0.8 * edges[line, i + 1]))
    if inner == ON:
        if outer == OCCLUDING:
            return 0.9 * _UNKNOWN + 0.3 * colour
        # The gap to a flush neighbour may be a single pixel wide.
        return colour + max(
            _STEP_EVIDENCE[outer],
            _STEP_EVIDENCE[states[line, i + sign]],
            0.8 * _STEP_EVIDENCE[states[line, i + 2 * sign]],
        )
    return (
        0.6 * colour
        if inner == NO_DEPTH
        else 0.8 * _UNKNOWN
        if inner == OCCLUDING
        else 0.4
        if inner == IN_FRONT
        else 0.0
    )


@compiled_inline
def _highest(profile: Array, side: int, low: int, high: int) -> int:
    """The step with the most evidence, or the outermost if none is left."""
    best, most = high - 1 if side else low, 0.0
    for i in range(low, high):
        if profile[i] > most:
            best, most = i, profile[i]
    return best


@compiled_inline
def _last_on_plane(states: Array, side: int, low: int, high: int) -> int:
    """The outermost step that is on the plane: the only trace of an edge that is nearly all hidden."""
    for n in range(high - low):
        i = high - 1 - n if side else low + n
        for line in range(_LINES):
            if states[line, i] == ON and states[line, i - 2 * (2 * side - 1)] == ON:
                return i
    return high - 1 if side else low


@compiled
def _propose(states: Array, edges: Array, middle: int, middle_line: float, places: Array, tallies: Array) -> None:
    """The best steps for each end of one axis, into `places` (2, candidates).

    `tallies` (2, candidates, lines + 1, 4) gets running sums over the lines of: evidence; a drop in depth outside;
    and steps from the first up to the candidate that are behind the plane, and in front of it.
    """
    count = states.shape[1]
    profile = np.zeros(count, np.float32)
    for line in range(_LINES):
        weight = np.float32(1 / (1 + (4 * (line - middle_line) / _LINES) ** 2) ** 2)
        # A cheap sketch of `_evidence`, in loops that vectorize.
        state, edge = states[line], edges[line]
        for side in range(2):
            low, high, sign = (3, middle, -1) if side == 0 else (middle, count - 3, 1)
            inner, near, outer, colour, total = (
                state[low - 2 * sign :],
                state[low + sign :],
                state[low + 3 * sign :],
                edge[low:],
                profile[low:],
            )
            for i in range(high - low):
                step = np.float32(0.4) * (np.float32(near[i] != ON) + np.float32(outer[i] != ON))
                total[i] += weight * np.float32(inner[i] == ON) * (colour[i] + step)
    for side in range(2):
        low, high = (3, middle - 1) if side == 0 else (middle + 2, count - 3)
        for i in range(low, high):
            profile[i] *= 1 + abs(i - middle) / (high - low + 1)  # lines near the centre are mostly tape and print
        for candidate in range(_CANDIDATES):
            best = _last_on_plane(states, side, low, high) if candidate == 1 else _highest(profile, side, low, high)
            places[side, candidate] = best
            for i in range(max(low, best - 4), min(high, best + 5)):
                profile[i] = -1.0
    running = np.empty(count, np.int64)  # two counts in one number
    for line in range(_LINES):
        so_far, state = 0, states[line]
        for i in range(count):
            running[i] = so_far
            so_far += (state[i] == BEHIND) + (((state[i] == IN_FRONT) | (state[i] == OCCLUDING)) << 16)
        for side in range(2):
            for candidate in range(_CANDIDATES):
                i, sign = places[side, candidate], 2 * side - 1
                outer = states[line, i + 3 * sign]
                dropped = 1.0 if outer in (BEHIND, NO_DEPTH) else 0.0
                values = (
                    _evidence(states, edges, line, i, sign),
                    dropped,
                    float(running[i - sign] & 0xFFFF),
                    float(running[i - sign] >> 16),
                )
                for column, value in enumerate(values):
                    tallies[side, candidate, line + 1, column] = tallies[side, candidate, line, column] + value


@compiled_inline
def _roi_cost(face: Roi, body: Roi, roi: Roi) -> float:
    """The face must stay inside the RoI, and the body, with the sides that may be in view, must fill it."""
    cost, over, reach = 1.0, overshoot(face, roi), overshoot(body, roi)
    for miss in (max(over[0], -reach[0]), max(over[1], -reach[1]), max(over[2], -reach[2]), max(over[3], -reach[3])):
        cost *= 1 + 0.35 * max(miss, 0.0) ** 2
    return _ROI_COST * math.log(cost)


@compiled_inline
def _lines_between(span: Array, axis: int, low: float, high: float) -> tuple[int, int]:
    """The range of scan lines that lie between two coordinates on `axis`."""
    scale = _LINES / (span[axis, 1] - span[axis, 0])
    return max(0, math.ceil((low - span[axis, 0]) * scale - 0.4)), min(
        _LINES, math.ceil((high - span[axis, 0]) * scale - 0.6)
    )


@compiled
def find_rectangle(
    depth: Array,
    color: Array,
    k: Pinhole,
    roi: Roi,
    turned: Turned,
    samples: Array,
    patch: Array,
    spacing: int,
    tolerance: float,
    axes: Array,
    bounds: Array,
) -> float:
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
        states, edges, first, step = _scan_axis(
            depth, color, k, axes, offset, span, centre, axis, 2.5 * spacing, tolerance
        )
        middle_line = (centre[1 - axis] - span[1 - axis, 0]) / (span[1 - axis, 1] - span[1 - axis, 0]) * _LINES - 0.5
        _propose(
            states,
            edges,
            min(max(int((centre[axis] - first) / step), 5), states.shape[1] - 6),
            middle_line,
            places[axis],
            tallies[axis],
        )
        for n in range(2 * _CANDIDATES):
            lines[axis, n % 2, n // 2] = first + step * places[axis, n % 2, n // 2]

    x, y, normal = row(axes, 0), row(axes, 1), row(axes, 2)
    deepest = 3 * max(span[0, 1] - span[0, 0], span[1, 1] - span[1, 0])
    # Each corner's pixel, and that of the point far below it: as they are, and in the axes of the rotated RoI.
    corners, views = np.empty((2, 2, _CANDIDATES, 2, _CANDIDATES, 4)), 2 if turned[1] else 1
    for n in range(4 * _CANDIDATES**2):
        side_x, side_y, i, j = n % 2, n // 2 % 2, n // 4 % _CANDIDATES, n // 4 // _CANDIDATES
        corner: Vector = combine(x, lines[0, side_x, i], y, lines[1, side_y, j], normal, offset)
        for end in range(2):
            u, v = project_inside(depth, k, moved(corner, normal, -deepest * end))
            for view, pixel in enumerate(((u, v), turned_back(turned, u, v))):
                corners[view, side_x, i, side_y, j, 2 * end], corners[view, side_x, i, side_y, j, 2 * end + 1] = pixel

    # For each candidate, between each pair of the other axis's: evidence, cost so far, and whether a side may show.
    gains = np.empty((2, 2, _CANDIDATES, _CANDIDATES, _CANDIDATES, 3))
    for n in range(2 * _CANDIDATES**2):
        axis, i, j = n % 2, n // 2 % _CANDIDATES, n // 2 // _CANDIDATES
        low, high = _lines_between(span, 1 - axis, lines[1 - axis, 0, i], lines[1 - axis, 1, j])
        for m in range(2 * _CANDIDATES):
            side, c = m % 2, m // 2
            if high <= low:
                gains[axis, side, c, i, j, 0] = gains[axis, side, c, i, j, 1] = gains[axis, side, c, i, j, 2] = -1e6
                continue
            evidence, dropped = (
                tallies[axis, side, c, high, 0] - tallies[axis, side, c, low, 0],
                tallies[axis, side, c, high, 1] - tallies[axis, side, c, low, 1],
            )
            behind, in_front = (
                tallies[axis, side, c, high, 2] - tallies[axis, side, c, low, 2],
                tallies[axis, side, c, high, 3] - tallies[axis, side, c, low, 3],
            )
            # The half line keeps a short side from winning on a lucky few.
            gains[axis, side, c, i, j, 0] = evidence / (high - low + 0.5)
            gains[axis, side, c, i, j, 1] = (_SEE_THROUGH_COST * behind + _COVERED_COST * in_front) / (2 * (high - low))
            gains[axis, side, c, i, j, 2] = dropped > 0.3 * (high - low) and (2 * side - 1) * lines[axis, side, c] < 0

    best = -math.inf
    for combination in range(_CANDIDATES**4):
        x0, x1 = combination % _CANDIDATES, combination // _CANDIDATES % _CANDIDATES
        y0, y1 = combination // _CANDIDATES**2 % _CANDIDATES, combination // _CANDIDATES**3
        steps_x, steps_y = places[0, 1, x1] - places[0, 0, x0], places[1, 1, y1] - places[1, 0, y0]
        score = (
            gains[0, 0, x0, y0, y1, 0]
            + gains[0, 1, x1, y0, y1, 0]
            + gains[1, 0, y0, x0, x1, 0]
            + gains[1, 1, y1, x0, x1, 0]
        )
        score -= (gains[0, 1, x1, y0, y1, 1] - gains[0, 0, x0, y0, y1, 1]) / steps_x
        score -= (gains[1, 1, y1, x0, x1, 1] - gains[1, 0, y0, x0, x1, 1]) / steps_y
        if not score > max(best, -1e3) or min(steps_x, steps_y) < _MIN_SIDE_PX:
            continue
        for view in range(views):
            face = body = (math.inf, math.inf, -math.inf, -math.inf)
            for n in range(4):
                side_x, side_y = n % 2, n // 2
                i, j = x1 if side_x else x0, y1 if side_y else y0
                u, v = corners[view, side_x, i, side_y, j, 0], corners[view, side_x, i, side_y, j, 1]
                face, body = grown(face, u, v), grown(body, u, v)
                if gains[0, side_x, i, y0, y1, 2] or gains[1, side_y, j, x0, x1, 2]:
                    body = grown(body, corners[view, side_x, i, side_y, j, 2], corners[view, side_x, i, side_y, j, 3])
            score -= _roi_cost(face, body, turned[2] if view else roi) / views
        if score > best:
            best = score
            bounds[0, 0], bounds[0, 1], bounds[1, 0], bounds[1, 1] = (
                lines[0, 0, x0],
                lines[0, 1, x1],
                lines[1, 0, y0],
                lines[1, 1, y1],
            )
    return best
