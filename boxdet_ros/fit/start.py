"""A first cuboid: the rectangle that the marks outline on the main plane, as deep as the rest of the region shows."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled_inline, compiled_part
from boxdet_ros.core.pixels import cross, dot, moved, quantile, row, scaled, set_row, unit
from boxdet_ros.fit.marks import CREASE, CUT, HIDDEN, UNDRAWN, Marks
from boxdet_ros.fit.model import FAR_FACE, MAIN_FACE, Cuboid, outward, to_local
from boxdet_ros.fit.plane import Plane

_ANGLES, _BINS = 36, 256
_WEAK_VOTE = 0.3  # of a mark that may belong to something else
_STRAY = 0.015  # the share of a face's points that may lie outside it
_MIN_SIDE_MARKS = 6
_EDGE_ON = 0.06  # a side seen at a smaller angle says nothing of its length


@compiled_inline
def _vote(strips: Array, along: float, vote: float) -> None:
    place = min(max(along + _BINS / 2, 0.0), _BINS - 0.01)
    i = int(place)
    strips[np.uintp(i)] += vote * (i + 1 - place)
    strips[np.uintp(i + 1)] += vote * (place - i)


@compiled_part
def _direction(x: Array, y: Array, votes: Array, middle: tuple[float, float], width: float) -> float:
    """The angle at which most points line up, along or across, in strips of this `width` around the `middle`."""
    best, angle, strips = -1.0, 0.0, np.empty((2, _BINS + 1))
    for step in range(_ANGLES):
        turn = step * math.pi / 2 / _ANGLES
        cosine, sine = math.cos(turn) / width, math.sin(turn) / width
        strips[:] = 0.0
        for n in range(len(votes)):
            across, down = x[n] - middle[0], y[n] - middle[1]
            _vote(strips[0], cosine * across + sine * down, votes[n])
            _vote(strips[1], cosine * down - sine * across, votes[n])
        score = 0.0
        for i in range(_BINS):
            score += (strips[0, i] + strips[0, i + 1]) ** 2 + (strips[1, i] + strips[1, i + 1]) ** 2
        if score > best:
            best, angle = score, turn
    return angle


@compiled_part
def first_cuboid(points: Array, marks: Marks, plane: Plane, cell: float) -> Cuboid:
    """`cell` is the size of a cell at the main face, in metres."""
    normal, most = plane.normal, len(points) + len(marks.kind)
    first = unit(cross(normal, (0.01, 1.0, 0.003)))
    second = cross(normal, first)
    # On the main plane: marks of the main face, and points of the sides, which lie along its edges; then its points.
    x, y, votes, on_face, count = np.empty(most), np.empty(most), np.zeros(most), np.ones(most, np.bool_), 0
    for n in range(len(marks.kind)):
        sight, kind = row(marks.sight, n), marks.kind[n]
        if marks.on_main[n] and dot(normal, sight) < -0.02:
            point = scaled(sight, plane.offset / dot(normal, sight))
            x[count], y[count] = dot(first, point), dot(second, point)
            votes[count] = 0.0 if kind == CUT else _WEAK_VOTE if kind in (HIDDEN, UNDRAWN) else 1.0
            count += 1
    for n in range(len(points)):
        if plane.offset - dot(normal, row(points, n)) > 2 * plane.tolerance:
            x[count], y[count] = dot(first, row(points, n)), dot(second, row(points, n))
            votes[count], on_face[count], count = _WEAK_VOTE, False, count + 1
    voters, middle = count, row(points, len(points) // 2)
    for n in range(len(points)):
        if abs(plane.offset - dot(normal, row(points, n))) < plane.tolerance:
            x[count], y[count], count = dot(first, row(points, n)), dot(second, row(points, n)), count + 1
    spread = 0.0
    for n in range(len(points)):
        away = moved(row(points, n), middle, -1.0)
        spread += math.sqrt(dot(away, away)) / len(points)
    angle = _direction(x, y, votes[:voters], (dot(first, middle), dot(second, middle)), max(cell, 0.04 * spread))
    cosine, sine, cuboid = math.cos(angle), math.sin(angle), Cuboid(np.empty((3, 3)), np.empty(6))
    set_row(cuboid.axes, 0, moved(scaled(first, cosine), second, sine))
    set_row(cuboid.axes, 1, moved(scaled(second, cosine), first, -sine))
    set_row(cuboid.axes, 2, normal)
    scratch = np.empty(most)
    for face in range(4):
        found = 0
        for n in range(count):
            scratch[found] = cosine * x[n] + sine * y[n] if face < 2 else cosine * y[n] - sine * x[n]
            found += on_face[n]
        cuboid.faces[face] = quantile(scratch, found, 0.5 + outward(face) * (0.5 - _STRAY))

    found = 0
    for n in range(len(marks.kind)):
        if not marks.on_main[n] and marks.kind[n] != CREASE:
            sight, entry = to_local(cuboid, row(marks.sight, n)), 0.0
            for face in range(4):
                if (
                    outward(face) * cuboid.faces[face] < _EDGE_ON * plane.offset
                    and outward(face) * sight[face // 2] < 0
                ):
                    entry = max(entry, cuboid.faces[face] / sight[face // 2])
            scratch[found] = plane.offset - entry * sight[2]
            found += scratch[found] > 0
    drop = quantile(scratch, found, 0.8) if found >= _MIN_SIDE_MARKS else 0.0
    cuboid.faces[MAIN_FACE], cuboid.faces[FAR_FACE] = plane.offset, plane.offset - max(drop, plane.tolerance)
    return cuboid
