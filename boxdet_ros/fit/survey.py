"""How well a fitted cuboid explains its region and the depth: the measurements that the verdict rests on."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled_part
from boxdet_ros.core.pixels import project, row, scaled
from boxdet_ros.fit.marks import CREASE, CUT, DROP, HIDDEN, MIN_RELIEF, UNDRAWN, Marks
from boxdet_ros.fit.model import (
    FAR_FACE,
    MAIN_FACE,
    Cuboid,
    above,
    facing,
    label_at,
    nearest_face,
    pass_edge,
    point_at,
    side_length,
    to_camera,
    to_local,
    within,
)
from boxdet_ros.fit.solver import Readings

STRETCHES = 8  # of an edge
# How the sides end, away from the main face: not in view; with nothing behind; on a surface; or at a flush seam.
UNSEEN, IN_THE_OPEN, ON_SURFACE, AT_SEAM = range(4)
_GRID = 10
_MARK_SLACK_CELLS = 1.5
_LEAST_SPREAD = 0.02  # of an ellipse's radius
_MIN_FOOT_MARKS = 4
_STEPS_DOWN = 24


class Edges(NamedTuple):
    """For each of the main face's edges (4,), the share of its length that is `seen`, that only an RoI gives, that is
    `hidden` behind something, and that is `cut` by the image's border; the share that marks have `traced`, hidden or
    not; and the region of a carton that stands out `against` it, or 0.

    Of all marks, `drop` is the share with depth falling away, `flush` that with depth going on in the same plane, and
    `stray` that which lies on no edge. `roundness` is above 1 if an ellipse fits the main face's rim better.
    """

    seen: Array
    undrawn: Array
    hidden: Array
    cut: Array
    traced: Array
    against: Array
    drop: float
    flush: float
    stray: float
    roundness: float


class Surface(NamedTuple):
    """`explained` is the share of the region's depth that lies on the cuboid, and `on_sides` that on its sides.

    Of the main face, `through` is the share where depth lies behind it, and `foreign` that which is in plain view but
    not in the region. `bulge` is how far its middle stands above its rim, along the worse axis.
    """

    explained: float
    on_sides: float
    through: float
    foreign: float
    bulge: float


class Foot(NamedTuple):
    """The far edge of the sides: its `ending`, the `neighbour` region there, the middle `side` face that shows it, and
    the most `room` that free space leaves for the third edge.
    """

    ending: int
    neighbour: int
    side: int
    room: float


@compiled_part
def survey_edges(cuboid: Cuboid, marks: Marks, readings: Readings, cell: float) -> Edges:
    """`readings` start with the marks'."""
    found, drops, strays, count = np.zeros((4, 4, STRETCHES)), 0, 0, len(marks.kind)
    against, lead, flush = np.zeros(4, np.int64), np.zeros(4), 0
    lines, rim, squared, radii, radii_squared = np.zeros((4, STRETCHES), np.bool_), 1e-9, 0.0, 0.0, 0.0
    for n in range(count):
        face, end, kind = readings.face[n], readings.end[n], marks.kind[n]
        miss, point = pass_edge(cuboid, face, end, to_local(cuboid, row(marks.sight, n)))
        near = abs(miss) < _MARK_SLACK_CELLS * cell + 0.01 * (side_length(cuboid, 0) + side_length(cuboid, 1))
        # Within the face, a crease is only print, and a rim with no depth beyond it is that of a load.
        covered = kind in (HIDDEN, CUT) or (
            not near and marks.on_main[n] and (kind == CREASE or marks.beyond[n, 2] == 0)
        )
        drops, strays = drops + (kind == DROP), strays + (not near and not covered and end != FAR_FACE)
        side = end if face == MAIN_FACE else face
        rise = above(cuboid, MAIN_FACE, to_local(cuboid, row(marks.beyond, n))) if marks.beyond[n, 2] > 0 else -math.inf
        flush += abs(rise) < 1.5 * max(cell, MIN_RELIEF)
        if marks.on_main[n] and not covered:
            sight = to_local(cuboid, row(marks.sight, n))
            place = scaled(sight, cuboid.faces[MAIN_FACE] / sight[2])
            x = min(abs(2 * (place[0] - cuboid.faces[0]) / side_length(cuboid, 0) - 1), 1.5)
            y = min(abs(2 * (place[1] - cuboid.faces[2]) / side_length(cuboid, 1) - 1), 1.5)
            rim, squared = rim + 1, squared + (max(x, y) - 1) ** 2
            radii, radii_squared = radii + math.hypot(x, y), radii_squared + x * x + y * y
        if near or kind in (HIDDEN, CUT):
            along = 1 - side // 2
            stretch = (point[along] - cuboid.faces[2 * along]) / side_length(cuboid, along) * STRETCHES
            # Marks at a corner may belong to the next edge.
            if 0.3 < stretch < STRETCHES - 0.3:
                state = 3 if kind == CUT else 0 if face != MAIN_FACE else 2 if kind == HIDDEN else int(kind == UNDRAWN)
                found[state, side, int(stretch)] += 1
                lines[side, int(stretch)] |= near and kind != CUT
                if face == MAIN_FACE:  # a running vote, which the majority wins
                    rises = rise > 1.5 * cell
                    against[side] = against[side] if lead[side] else marks.neighbour[n] * rises
                    lead[side] += 1 if against[side] == marks.neighbour[n] * rises else -1
    shares = np.zeros((5, 4))
    for side in range(4):
        for stretch in range(STRETCHES):
            best = 0
            for state in range(4):
                best = state if found[state, side, stretch] > found[best, side, stretch] else best
            shares[best, side] += (found[best, side, stretch] > 0) / STRETCHES
            shares[4, side] += lines[side, stretch] / STRETCHES
    roundness = math.sqrt(squared / (radii_squared - radii**2 / rim + rim * _LEAST_SPREAD**2))
    seen, undrawn, hidden, cut, traced = shares
    return Edges(seen, undrawn, hidden, cut, traced, against, drops / count, flush / count, strays / count, roundness)


@compiled_part
def survey_surface(
    depth: Array,
    k: Pinhole,
    regions: Regions,
    number: int,
    cuboid: Cuboid,
    points: Array,
    tolerance: float,
    pixel: float,
) -> Surface:
    """`points` are the region's, and `pixel` is the size of one there."""
    explained = on_sides = 0.0
    sums, counts = np.zeros((2, 2)), np.full((2, 2), 1e-9)
    for n in range(len(points)):
        local = to_local(cuboid, row(points, n))
        face, height, other = nearest_face(cuboid, local)
        # Depth is rounded at an edge, and a pixel or two out of register on a side.
        on = abs(height) < tolerance + 2 * pixel * (face != MAIN_FACE or other > -3 * pixel)
        explained, on_sides = explained + on, on_sides + (on and face != MAIN_FACE and other < -2 * tolerance)
        for axis in range(2 if face == MAIN_FACE and abs(height) < 4 * tolerance else 0):
            out = abs(2 * (local[axis] - cuboid.faces[2 * axis]) / side_length(cuboid, axis) - 1)
            if out < 0.35 or 0.55 < out < 1 - 6 * pixel / side_length(cuboid, axis):
                sums[axis, int(out > 0.5)] += height
                counts[axis, int(out > 0.5)] += 1
    bulge = 0.0
    for axis in range(2):
        rise = sums[axis, 0] / counts[axis, 0] - sums[axis, 1] / counts[axis, 1]
        bulge = rise if abs(rise) > abs(bulge) and min(counts[axis, 0], counts[axis, 1]) > 5 else bulge
    through = foreign = 0.0
    for j in range(_GRID):
        for i in range(_GRID):
            u, v = project(k, to_camera(cuboid, within(cuboid, (i + 0.5) / _GRID, (j + 0.5) / _GRID, 1.0)))
            point = point_at(depth, k, u, v)
            if point[2] > 0:
                height, own = above(cuboid, MAIN_FACE, to_local(cuboid, point)), label_at(regions, u, v) == number
                behind = height < -(3 if own else 1.5) * tolerance
                through, foreign = through + behind, foreign + (not behind and not own and height < tolerance)
    return Surface(explained / len(points), on_sides / len(points), through / _GRID**2, foreign / _GRID**2, bulge)


@compiled_part
def _room(depth: Array, k: Pinhole, cuboid: Cuboid, tolerance: float, pixel: float) -> float:
    """How long the third edge can be before the camera would have seen through it."""
    seen, step = side_length(cuboid, 2), 2 * max(side_length(cuboid, 0), side_length(cuboid, 1)) / _STEPS_DOWN
    for n in range(1, _STEPS_DOWN):
        through = 0
        for x, y in (
            (0.12, 0.12),
            (0.12, 0.88),
            (0.88, 0.12),
            (0.88, 0.88),
            (0.5, 0.12),
            (0.5, 0.88),
            (0.12, 0.5),
            (0.88, 0.5),
        ):
            inside = to_camera(cuboid, within(cuboid, x, y, -n * step / seen))
            u, v = project(k, inside)
            through += point_at(depth, k, u, v)[2] > inside[2] + 2 * (tolerance + pixel)
        if through >= 2:
            return seen + n * step
    return math.inf


@compiled_part
def survey_foot(
    depth: Array, k: Pinhole, cuboid: Cuboid, marks: Marks, readings: Readings, tolerance: float, cell: float
) -> Foot:
    """Each mark on the far edge votes by the way that depth goes on from there."""
    votes, neighbours, sides = np.zeros(4), np.zeros(4, np.int64), np.zeros(4, np.int64)
    for n in range(len(marks.kind)):
        side = readings.face[n]
        if readings.end[n] != FAR_FACE:
            continue
        beyond, ending = to_local(cuboid, row(marks.beyond, n)), UNSEEN
        out, down = above(cuboid, side, beyond), above(cuboid, FAR_FACE, beyond)
        if abs(pass_edge(cuboid, side, FAR_FACE, to_local(cuboid, row(marks.sight, n)))[0]) > _MARK_SLACK_CELLS * cell:
            continue
        if marks.beyond[n, 2] > 0 and marks.kind[n] != CUT:
            if out < -2 * tolerance and down > 0:
                ending = IN_THE_OPEN
            elif abs(down) < tolerance + 0.5 * cell / facing(cuboid, side) and out > 0.5 * abs(down):
                ending = ON_SURFACE
            elif down > 0:
                ending = AT_SEAM if out < 2 * tolerance else IN_THE_OPEN
        votes[ending] += 0.5 if ending == UNSEEN else 1
        if not neighbours[ending] or votes[ending] <= _MIN_FOOT_MARKS:
            neighbours[ending], sides[ending] = marks.neighbour[n], side
    ending = int(votes.argmax()) if votes.max() >= _MIN_FOOT_MARKS else UNSEEN
    return Foot(ending, neighbours[ending], sides[ending], _room(depth, k, cuboid, tolerance, cell / 2))
