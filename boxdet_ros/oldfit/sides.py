"""The third edge, from the side faces in view."""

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
    combine,
    dot,
    grown,
    is_facing,
    median,
    moved,
    nearest_pixel,
    overshoot,
    pixels_a_metre,
    probe,
    project_inside,
    roi_noise_px,
    row,
    scaled,
    scan,
)

# How the sides were seen to end: not at all, at something that hides the rest, at an edge, or on a surface.
UNSEEN, HIDDEN, AT_EDGE, ON_SURFACE = range(4)
_LINES = 7
_MAX_STEPS = 240
_MIN_SIDE_PX = 4
_MIN_FACING = 0.06
_IN_GOOD_VIEW = 0.35
_MAX_EDGE = 2.0
_NO_BOUNDS = (math.inf, math.inf, -math.inf, -math.inf)


@compiled
def _silhouette(depth: Array, k: Pinhole, axes: Array, bounds: Array, seen: Array, height: float) -> Roi:
    """Image bounds of the main face, and of the `seen` (2, 2) sides down to `height`."""
    box = _NO_BOUNDS
    for n in range(4):
        corner = combine(row(axes, 0), bounds[0, n % 2], row(axes, 1), bounds[1, n // 2], row(axes, 2), bounds[2, 1])
        u, v = project_inside(depth, k, corner)
        box = grown(box, u, v)
        if seen[0, n % 2] or seen[1, n // 2]:
            u, v = project_inside(depth, k, moved(corner, row(axes, 2), -height))
            box = grown(box, u, v)
    return box


@compiled_inline
def _roi_misfit(box: Roi, roi: Roi) -> float:
    over, cost = overshoot(box, roi), 0.0
    for side in range(4):
        cost += 0.15 * over[side] ** 2 if over[side] > 0 else 0.15 * math.log1p(over[side] ** 2)
    return cost


@compiled
def _surface_below(
    depth: Array, k: Pinhole, axes: Array, bounds: Array, seen: Array, height: float, tolerance: float
) -> tuple[int, float]:
    """What lies just past the foot of the sides: how they end, and the height with any surface there taken into
    account.
    """
    normal, levels = row(axes, 2), np.empty(2 * 4 * _LINES)
    count, above, looks = 0, 0, 0
    slack = 2 * tolerance
    for n in range(4):
        axis, side = n // 2, n % 2
        if seen[axis, side]:
            outward, along = scaled(row(axes, axis), 2.0 * side - 1), row(axes, 1 - axis)
            for line in range(_LINES):
                place = bounds[1 - axis, 0] + (line + 0.5) / _LINES * (bounds[1 - axis, 1] - bounds[1 - axis, 0])
                foot = combine(row(axes, axis), bounds[axis, side], along, place, normal, bounds[2, 1] - height)
                slack = max(slack, min(3 / pixels_a_metre(k, foot, normal, along), 0.25 * height))
                for pixels in (3, 5, 7, 9):
                    u, v = nearest_pixel(k, moved(foot, outward, pixels / pixels_a_metre(k, foot, outward, along)))
                    state, level = probe(depth, k, u, v, normal, bounds[2, 1] - height, slack)
                    looks, above = looks + (state < NO_DEPTH), above + (IN_FRONT <= state <= OCCLUDING)
                    if state == ON:
                        levels[count] = level
                        count += 1
    level, flat = median(levels, count), 0
    for n in range(count):
        flat += abs(levels[n] - level) < 0.7 * tolerance
    if flat >= max(6, 0.25 * looks, 0.6 * count):
        return ON_SURFACE, height - level
    return (HIDDEN if above > 0.6 * looks or looks == 0 else AT_EDGE), height


@compiled
def _side_shift(depth: Array, k: Pinhole, axes: Array, bounds: Array, axis: int, side: int, tolerance: float) -> float:
    """How far along its axis a side in good view really lies, when print near the edge has misplaced it."""
    sign, normal, along, heights, count = 2.0 * side - 1, row(axes, 2), row(axes, 1 - axis), np.empty(2 * _LINES), 0
    for n in range(2 * _LINES):
        place = bounds[1 - axis, 0] + (n + 1) / (2 * _LINES + 1) * (bounds[1 - axis, 1] - bounds[1 - axis, 0])
        rim = combine(row(axes, axis), bounds[axis, side], along, place, normal, bounds[2, 1])
        u, v = nearest_pixel(k, moved(rim, normal, -(6 + 4 * (n % 2)) / pixels_a_metre(k, rim, normal, along)))
        state, heights[count] = probe(
            depth, k, u, v, scaled(row(axes, axis), sign), sign * bounds[axis, side], tolerance + 7 * rim[2] / k[0]
        )
        count += state == ON and abs(bounds[axis, side]) > _IN_GOOD_VIEW * math.sqrt(dot(rim, rim))
    shift, agreeing = median(heights, count), 0
    for n in range(count):
        agreeing += abs(heights[n] - shift) < 0.5 * tolerance
    return sign * shift if agreeing > 1.2 * _LINES and abs(shift) > 0.5 * tolerance else 0.0


@compiled
def find_third_edge(
    depth: Array, color: Array, k: Pinhole, roi: Roi, tolerance: float, axes: Array, bounds: Array
) -> tuple[int, float]:
    """Follow the sides away from the main face. Sets `bounds[2, 0]`; returns how they end, and metres a pixel along
    them.

    Sides that run on into a flush carton below are ended by the RoI and the colour edge between the two.
    """
    normal, seen, fastest = row(axes, 2), np.zeros((2, 2), np.bool_), 0.0
    for n in range(4):
        axis, side = n // 2, n % 2
        rim = combine(
            row(axes, axis),
            bounds[axis, side],
            row(axes, 1 - axis),
            (bounds[1 - axis, 0] + bounds[1 - axis, 1]) / 2,
            normal,
            bounds[2, 1],
        )
        if is_facing(bounds, axis, side) and abs(bounds[axis, side]) > _MIN_FACING * math.sqrt(dot(rim, rim)):
            seen[axis, side], fastest = True, max(fastest, pixels_a_metre(k, rim, normal, row(axes, 1 - axis)))
    bounds[2, 0] = bounds[2, 1]
    if fastest == 0:
        return UNSEEN, 0.0
    longest = _MIN_SIDE_PX / fastest
    while longest < _MAX_EDGE and max(overshoot(_silhouette(depth, k, axes, bounds, seen, longest), roi)) < 4:
        longest *= 1.25
    step = max(1 / fastest, longest / _MAX_STEPS)
    count = int(longest / step) + 5
    states, edges = np.empty(count, np.int8), np.empty(count, np.float32)
    # For each step, over all lines whose side has been in view so far: support for the side, and for an edge.
    support, edge, lines, matched = np.zeros(count), np.zeros(count), 0.0, np.zeros(count)
    for n in range(4):
        axis, side = n // 2, n % 2
        if not seen[axis, side]:
            continue
        outward, along, in_view = scaled(row(axes, axis), 2.0 * side - 1), row(axes, 1 - axis), 0
        shift = _side_shift(depth, k, axes, bounds, axis, side, tolerance)
        for line in range(_LINES):
            place = bounds[1 - axis, 0] + (line + 0.7) / (_LINES + 0.4) * (bounds[1 - axis, 1] - bounds[1 - axis, 0])
            rim = combine(row(axes, axis), bounds[axis, side] + shift, along, place, normal, bounds[2, 1])
            speed = pixels_a_metre(k, rim, normal, along)
            facing = abs(bounds[axis, side]) / math.sqrt(dot(rim, rim))
            scan(
                depth,
                color,
                k,
                rim,
                scaled(normal, -step),
                outward,
                tolerance * facing + 2 * rim[2] / k[0],
                states,
                edges,
            )
            first, on, blocked = min(count - 1, int(2.5 / (speed * step)) + 1), 0, 0
            for i in range(first, min(count, 3 * first + 2)):
                on, blocked = (
                    on + (states[i] == ON),
                    blocked + (IN_FRONT <= states[i] <= OCCLUDING or (states[i] == BEHIND and facing > _IN_GOOD_VIEW)),
                )
            if blocked > on:
                continue
            weight = speed / fastest
            in_view, lines = in_view + 1, lines + weight
            for i in range(first, count):
                state = states[i]
                support[i] += weight * (
                    1.0 if state == ON else -2.0 if state == BEHIND else -0.1 if state == NO_DEPTH else -0.7
                )
                matched[i] += weight * (state == ON)
                edge[i] += weight * edges[i]
        seen[axis, side] = in_view >= 2
        bounds[axis, side] += shift
    if not seen.any():
        return UNSEEN, 0.0

    gain = 0.3 * step * fastest / min(roi_noise_px(roi))
    best, height, run, on_side, kept = (
        -_roi_misfit(_silhouette(depth, k, axes, bounds, seen, 0.0), roi),
        0.0,
        0.0,
        0.0,
        0.0,
    )
    for i in range(count - 1):
        run, on_side = run + gain * support[i] / lines, on_side + matched[i] / lines
        score = run + edge[i] / lines - _roi_misfit(_silhouette(depth, k, axes, bounds, seen, i * step), roi)
        if score > best and i * step * fastest >= _MIN_SIDE_PX:
            best, height, kept = score, i * step, on_side / max(i - 2, 1)
    if height == 0:
        return UNSEEN, 0.0
    ending, height = _surface_below(depth, k, axes, bounds, seen, height, tolerance)
    if kept < 0.3 and ending != ON_SURFACE:
        return UNSEEN, 0.0
    bounds[2, 0] = bounds[2, 1] - height
    return ending, 1 / fastest
