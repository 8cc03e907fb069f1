"""The main face's plane in an RoI, and the directions that its edges may run in."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline
from boxdet_ros.core.pixels import (
    Roi,
    Turned,
    Vector,
    colour_at,
    combine,
    contrast,
    cross,
    dot,
    edge_evidence,
    median,
    moved,
    ray,
    row,
    scaled,
    set_row,
    turned_back,
    unit,
)
from boxdet_ros.core.solids import on_surface

_GRID = 24
_SEEDS = 5
_MIN_NOISE = 0.0005  # depth comes in whole millimetres
_RIM = 2.08  # in standard deviations; a disc ends at 2
_SAME_ANGLE = math.radians(4)


@compiled
def plane_tolerance(noise: float, z: float) -> float:
    """How far a point of a face may lie off its plane: sensor noise, plus the slow warp of depth cameras and card."""
    return 2.5 * noise + 0.001 + 0.002 * z


@compiled
def _noise(samples: Array, apart: int) -> float:
    """Noise in Z from the bends between samples.

    Many straddle an edge, so this takes the lower quartile, at 0.78 sigma.
    """
    bends, count = np.empty(len(samples)), 0
    for n in range(2 * apart, len(samples)):
        if min(samples[n, 2], samples[n - apart, 2], samples[n - 2 * apart, 2]) > 0:
            bends[count] = abs(samples[n, 2] - 2 * samples[n - apart, 2] + samples[n - 2 * apart, 2])
            count += 1
    median(bends, count)
    return median(bends, count // 2) / 0.78


@compiled
def sample_grid(depth: Array, k: Pinhole, roi: Roi, turned: Turned, claimed: Array) -> tuple[Array, int, int, float]:
    """About 24x24 samples (N, 4) of x, y, z and a weight that favours the middle of the rotated RoI; their row length
    and spacing; noise in Z.

    Samples on a `claimed` solid belong to another box and get no weight, like those with no depth.
    """
    step = max(1, int(math.sqrt((roi[2] - roi[0]) * (roi[3] - roi[1])) / _GRID + 0.5))
    columns, rows = max(1, int((roi[2] - roi[0]) / step)), max(1, int((roi[3] - roi[1]) / step))
    left, top = int((roi[0] + roi[2] - (columns - 1) * step) / 2), int((roi[1] + roi[3] - (rows - 1) * step) / 2)
    samples, (x1, y1, x2, y2) = np.zeros((rows * columns, 4)), turned[2]
    for j in range(rows):
        for i in range(columns):
            n, z = j * columns + i, float(depth[top + j * step, left + i * step])
            if z > 0:
                point = scaled(ray(k, float(left + i * step), float(top + j * step)), z)
                set_row(samples, n, point)
                if not on_surface(claimed, point, 0.004 + 0.004 * z):
                    x, y = turned_back(turned, float(left + i * step), float(top + j * step))
                    off_centre = ((2 * x - x1 - x2) / (x2 - x1)) ** 2 + ((2 * y - y1 - y2) / (y2 - y1)) ** 2
                    samples[n, 3] = 1 / (1 + 1.5 * off_centre) ** 2
    return samples, columns, step, max(min(_noise(samples, 2), _noise(samples, 2 * columns)), _MIN_NOISE)


@compiled
def fit_plane(samples: Array, members: Array, count: int) -> tuple[Vector, float]:
    """Normal (facing the camera) and offset through `samples[members[:count]]`; a zero normal if they span no plane.

    The fit is linear in inverse depth, so that noise along the rays does not tilt it.
    """
    first, second, third, right = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for n in range(count):
        inverse = 1 / samples[members[n], 2]
        r = scaled(row(samples, members[n]), inverse)
        first, second, third, right = (
            moved(first, r, r[0]),
            moved(second, r, r[1]),
            moved(third, r, 1.0),
            moved(right, r, inverse),
        )
    determinant = dot(first, cross(second, third))
    if count < 5 or determinant < 1e-14 * count**3:
        return (0.0, 0.0, 0.0), -1.0
    plane = scaled(
        combine(cross(second, third), right[0], cross(third, first), right[1], cross(first, second), right[2]),
        1 / determinant,
    )
    length = math.sqrt(dot(plane, plane))
    return scaled(plane, -1 / length), -1 / length


@compiled_inline
def _inliers(samples: Array, normal: Vector, offset: float, tolerance: float, members: Array) -> tuple[int, float]:
    """List the weighted samples on a plane; return their count and a score."""
    count, score = 0, 0.0
    for n in range(len(samples)):
        misfit = ((dot(normal, row(samples, n)) - offset) / tolerance) ** 2
        if misfit < 1 and samples[n, 3] > 0:
            members[count] = n
            count, score = count + 1, score + samples[n, 3] * (1 - misfit)
    return count, score


@compiled
def dominant_plane(samples: Array, columns: int, tolerance: float) -> tuple[Vector, float, Array]:
    """The plane that holds the most weight in a grid of samples, from spread seeds; and its samples' indices."""
    rows, members = len(samples) // columns, np.empty(len(samples), np.int64)
    reach_i, reach_j = max(1, columns // 12), max(1, rows // 12)
    best, normal, offset = 0.0, (0.0, 0.0, 0.0), -1.0
    for seed in range(_SEEDS * _SEEDS):
        i, j, count = (
            (2 * (seed % _SEEDS) + 1) * columns // (2 * _SEEDS),
            (2 * (seed // _SEEDS) + 1) * rows // (2 * _SEEDS),
            0,
        )
        if abs(dot(normal, row(samples, j * columns + i)) - offset) < 0.3 * tolerance:
            continue
        for near_j in range(max(0, j - reach_j), min(rows, j + reach_j + 1)):
            for near_i in range(max(0, i - reach_i), min(columns, i + reach_i + 1)):
                if samples[near_j * columns + near_i, 3] > 0:
                    members[count] = near_j * columns + near_i
                    count += 1
        trial, trial_offset = fit_plane(samples, members, count)
        # A plane seen edge-on is a seed across a step in depth.
        if abs(trial_offset) < 0.15 * samples[j * columns + i, 2]:
            continue
        count, score = _inliers(samples, trial, trial_offset, tolerance, members)
        for _ in range(2):
            if score > 0.4 * best:
                trial, trial_offset = fit_plane(samples, members, count)
                count, score = _inliers(samples, trial, trial_offset, tolerance, members)
        if score > best:
            best, normal, offset = score, trial, trial_offset
    return normal, offset, members[: _inliers(samples, normal, offset, tolerance, members)[0]]


@compiled
def heaviest_patch(samples: Array, columns: int, members: Array, normal: Vector, offset: float) -> Array:
    """The connected part of `members` that holds the most weight.

    It is connected across holes and what stands in front.
    """
    waiting, member, queue = (
        np.empty(len(samples), np.bool_),
        np.zeros(len(samples), np.bool_),
        np.empty(len(samples), np.int64),
    )
    for n in range(len(samples)):
        waiting[n] = dot(normal, row(samples, n)) > offset
    for n in members:
        waiting[n] = member[n] = True
    best, first, last, head, tail = 0.0, 0, 0, 0, 0
    for seed in members:
        if waiting[seed]:
            waiting[seed], queue[tail], start, weight = False, seed, tail, 0.0
            tail += 1
            while head < tail:
                n = queue[head]
                head, weight = head + 1, weight + member[n] * samples[n, 3]
                for near in (
                    n - 1 if n % columns else -1,
                    n + 1 if (n + 1) % columns else -1,
                    n - columns,
                    n + columns,
                ):
                    if 0 <= near < len(samples) and waiting[near]:
                        waiting[near], queue[tail] = False, near
                        tail += 1
            if weight > best:
                best, first, last = weight, start, tail
    count = 0
    for n in queue[first:last]:
        queue[count] = n
        count += member[n]
    return queue[:count]


@compiled
def corner_share(patch: Array, columns: int) -> float:
    """The share of a patch outside the ellipse of equal spread: about 5 % of a rectangle from any angle, and none of a
    disc.
    """
    x = y = xx = xy = yy = 0.0
    for n in patch:
        i, j = n % columns, n // columns
        x, y, xx, xy, yy = x + i, y + j, xx + i * i, xy + i * j, yy + j * j
    count = len(patch)
    x, y = x / count, y / count
    xx, xy, yy, outside = xx / count - x * x, xy / count - x * y, yy / count - y * y, 0
    for n in patch:
        a, b = n % columns - x, n // columns - y
        outside += yy * a * a - 2 * xy * a * b + xx * b * b > _RIM**2 * (xx * yy - xy * xy)
    return outside / count


@compiled
def plane_axes(normal: Vector, angle: float) -> tuple[Vector, Vector]:
    """Two axes in a plane that faces the camera, right-handed with its normal, turned by `angle`."""
    x = unit(cross((0.0, 1.0, 0.0) if abs(normal[1]) < 0.9 else (1.0, 0.0, 0.0), normal))
    x = moved(scaled(x, math.cos(angle)), cross(normal, x), math.sin(angle))
    return x, cross(normal, x)


@compiled
def _outline_angle(samples: Array, columns: int, patch: Array, normal: Vector) -> float:
    """The angle of the smallest rectangle around the patch: right for a face that stands free."""
    x, y = plane_axes(normal, 0.0)
    first, last = np.full(len(samples) // columns, len(samples)), np.full(len(samples) // columns, -1)
    for n in patch:
        first[n // columns], last[n // columns] = min(first[n // columns], n), max(last[n // columns], n)
    rim, count = np.empty((2 * len(first), 2)), 0
    for j in range(len(first)):
        if last[j] >= 0:
            for n in (first[j], last[j]):
                rim[count, 0], rim[count, 1] = dot(x, row(samples, n)), dot(y, row(samples, n))
                count += 1
    smallest, best = math.inf, 0.0
    for degrees in range(0, 90, 3):
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        low_a, high_a, low_b, high_b = math.inf, -math.inf, math.inf, -math.inf
        for n in range(count):
            a, b = cosine * rim[n, 0] + sine * rim[n, 1], cosine * rim[n, 1] - sine * rim[n, 0]
            low_a, high_a, low_b, high_b = min(low_a, a), max(high_a, a), min(low_b, b), max(high_b, b)
        if (high_a - low_a) * (high_b - low_b) < smallest:
            smallest, best = (high_a - low_a) * (high_b - low_b), math.radians(degrees)
    return best


@compiled
def _colour_votes(color: Array, k: Pinhole, samples: Array, patch: Array, step: int, normal: Vector) -> Array:
    """Votes, in bins of 2 degrees, for the direction of colour edges on the patch, modulo 90 degrees: gaps, tape and
    print all follow the carton.
    """
    x, y = plane_axes(normal, 0.0)
    votes = np.zeros(45)
    for n in patch:
        point = row(samples, n)
        # Two looks a sample, off the grid, which could otherwise step over every thin line.
        for look in range(2):
            u = int(k[0] * point[0] / point[2] + k[2] + 0.5) + (n * 7 + look * step // 2) % step - step // 2
            v = int(k[1] * point[1] / point[2] + k[3] + 0.5) + (n * 3 + look * step // 2) % step - step // 2
            across = contrast(colour_at(color, u - 1, v), colour_at(color, u + 1, v))
            down = contrast(colour_at(color, u, v - 1), colour_at(color, u, v + 1))
            weight = edge_evidence(math.sqrt(across * across + down * down))
            if weight > 0.25:
                # Scharr's weights make the direction the same at every angle.
                for side in (-1, 1):
                    across += 0.3 * contrast(colour_at(color, u - 1, v + side), colour_at(color, u + 1, v + side))
                    down += 0.3 * contrast(colour_at(color, u + side, v - 1), colour_at(color, u + side, v + 1))
                edge = cross(normal, cross(point, (-down / k[0], across / k[1], 0.0)))
                place = (math.atan2(dot(edge, y), dot(edge, x)) + 2 * math.pi) * 90 / math.pi
                for spread in range(-2, 4):
                    votes[(int(place) + spread) % 45] += weight * (3 - abs(int(place) + spread - place))
    return votes


@compiled
def edge_angles(
    color: Array,
    k: Pinhole,
    samples: Array,
    columns: int,
    patch: Array,
    step: int,
    normal: Vector,
    hint: Vector,
    turned: Turned,
) -> list[float]:
    """The angles for `plane_axes` that are worth a search.

    `hint`, unless zero, is the direction of a neighbour's edge. A rotated RoI proposes its own.
    """
    x, y = plane_axes(normal, 0.0)
    votes, proposals = _colour_votes(color, k, samples, patch, step, normal), []
    if dot(hint, hint) > 0:
        proposals.append(math.atan2(dot(hint, y), dot(hint, x)))
    for _ in range(2):
        peak = 0
        for i in range(45):
            peak = i if votes[i] > votes[peak] else peak
        before, after = votes[(peak + 44) % 45], votes[(peak + 1) % 45]
        if votes[peak] > 0 and min(before, after) >= 0:
            proposals.append(
                math.radians(2 * (peak + 0.5 * (after - before) / (2 * votes[peak] - before - after + 1e-9)))
            )
        # A second peak counts if it is distinct and at least 60 % as high.
        threshold = 0.6 * votes[peak]
        for i in range(45):
            votes[i] = -1.0 if (i - peak + 3) % 45 <= 6 else max(votes[i] - threshold, 0.0)
    proposals.append(_outline_angle(samples, columns, patch, normal))
    if turned[1]:
        edge = cross(normal, cross(row(samples, patch[len(patch) // 2]), (turned[0] / k[0], turned[1] / k[1], 0.0)))
        proposals.append(math.atan2(dot(edge, y), dot(edge, x)))
    angles = proposals[:1]
    for angle in proposals:
        for other in angles:
            if abs((angle - other + 4.25 * math.pi) % (math.pi / 2) - math.pi / 4) < _SAME_ANGLE:
                break
        else:
            angles.append(angle)
    return angles
