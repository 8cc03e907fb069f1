"""How well a fitted cuboid explains the depth and the RoI."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import (
    BEHIND,
    NO_DEPTH,
    OFF_IMAGE,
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
)
from boxdet_ros.fit.edges import MIN_RELIEF, STEP

_GRID = 11
_NARROWEST = 0.1  # of a neighbouring carton


@compiled
def allowed_bulge(narrow_side: float, noise: float, z: float, ripple: bool) -> float:
    """How far a carton's face may bow out or in. A well-filled one does so by 2 % of its width; a can's, by 10 % or
    more.

    With `ripple`, the slow waves of filtered stereo depth are allowed for too. They are as large as a small can's
    curve.
    """
    return 0.025 * narrow_side + 0.8 * noise + (0.0018 * z * min(z, 1.4) ** 2 if ripple else 0.0005 * z)


@compiled
def survey_face(
    depth: Array, k: Pinhole, tolerance: float, axes: Array, bounds: Array, face: int
) -> tuple[float, float, float, float, float]:
    """Shares of a face that are seen, and seen through; corners seen through (0 to 4); bulge and roughness (m)."""
    a, sign = face // 2, 2.0 * (face % 2) - 1
    b, c, normal, offset = (a + 1) % 3, (a + 2) % 3, scaled(row(axes, a), sign), sign * bounds[a, face % 2]
    along_b, along_c = row(axes, b), row(axes, c)
    centre = combine(
        normal, offset, along_b, (bounds[b, 0] + bounds[b, 1]) / 2, along_c, (bounds[c, 0] + bounds[c, 1]) / 2
    )
    reach_b = max(0.0, bounds[b, 1] - bounds[b, 0] - 4 / pixels_a_metre(k, centre, along_b, along_c))
    reach_c = max(0.0, bounds[c, 1] - bounds[c, 0] - 4 / pixels_a_metre(k, centre, along_c, along_b))
    seen, through, corners, rough = 0, 0, 0.0, np.empty(_GRID * _GRID)
    # Sums for a parabola along each axis: count, height, square, square squared, height times square.
    sums = np.zeros((2, 5))
    for n in range(_GRID * _GRID):
        s, t = (n % _GRID + 0.5) / _GRID - 0.5, (n // _GRID + 0.5) / _GRID - 0.5
        u, v = nearest_pixel(k, moved(moved(centre, along_b, reach_b * s), along_c, reach_c * t))
        state, height = probe(depth, k, u, v, normal, offset, 2 * tolerance)
        through += state == BEHIND
        if min(abs(s), abs(t)) > 0.42 and state in (BEHIND, NO_DEPTH):
            corners += 1.0 if state == BEHIND else 0.6
        if state == ON:
            rough[seen] = abs(height)
            seen += 1
            for axis, square in enumerate((4 * s * s, 4 * t * t)):
                for column, value in enumerate((1.0, height, square, square * square, height * square)):
                    sums[axis, column] += value
    bulge = 0.0
    for axis in range(2):
        count, height, square = sums[axis, 0], sums[axis, 1], sums[axis, 2]
        bend = (height * square - count * sums[axis, 4]) / (count * sums[axis, 3] - square * square + 1e-9)
        bulge = bend if abs(bend) > abs(bulge) else bulge
    return seen / _GRID**2, through / _GRID**2, corners, bulge, 1.48 * median(rough, seen)


@compiled
def survey_sides(
    depth: Array, k: Pinhole, noise: float, tolerance: float, axes: Array, bounds: Array, faces: int
) -> tuple[float, float]:
    """The worst bulge of the sides in `faces`, over the allowed one; and the largest side's image area, over the main
    face's.
    """
    bulge, share, height = 0.0, 0.0, bounds[2, 1] - bounds[2, 0]
    for side in range(4):
        axis = side // 2
        if faces >> side & 1:
            seen, _, _, bend, _ = survey_face(depth, k, tolerance, axes, bounds, side)
            if seen > 0.75:
                bulge = max(
                    bulge,
                    abs(bend)
                    / allowed_bulge(min(height, bounds[1 - axis, 1] - bounds[1 - axis, 0]), noise, -bounds[2, 1], True),
                )
        if is_facing(bounds, axis, side % 2):
            share = max(
                share, abs(bounds[axis, side % 2] / bounds[2, 1]) * height / (bounds[axis, 1] - bounds[axis, 0])
            )
    return bulge, share


@compiled
def stands_out(depth: Array, k: Pinhole, tolerance: float, axes: Array, bounds: Array) -> bool:
    """Whether what surrounds the main face leaves its plane.

    It looks well out, past the holes that stereo leaves by a step.
    """
    on, behind, valid, looks, pixel = 0, 0, 0, 0, -bounds[2, 1] / k[0]
    for n in range(4 * 5 * 3):
        axis, side, share = n % 2, n // 2 % 2, (n // 4 % 5 + 0.5) / 5
        out = bounds[axis, side] + (2 * side - 1) * pixel * 8 * 2 ** (n // 20)
        along = bounds[1 - axis, 0] + share * (bounds[1 - axis, 1] - bounds[1 - axis, 0])
        u, v = nearest_pixel(k, combine(row(axes, axis), out, row(axes, 1 - axis), along, row(axes, 2), bounds[2, 1]))
        state = probe(depth, k, u, v, row(axes, 2), bounds[2, 1], max(MIN_RELIEF, 1.5 * tolerance))[0]
        on, behind, valid = on + (state == ON), behind + (state == BEHIND), valid + (state < NO_DEPTH)
        looks += state <= NO_DEPTH
    return behind >= 0.3 * valid or on < 0.55 * looks


@compiled
def _strip_beyond(depth: Array, k: Pinhole, tolerance: float, axes: Array, bounds: Array, face: int, end: int) -> bool:
    """Whether the plane of `face` runs on past its edge with `end`, and soon stops."""
    a, b, sign, reaches = face // 2, end // 2, 2.0 * (face % 2) - 1, np.zeros(5)
    c, normal, offset = 3 - a - b, scaled(row(axes, a), sign), sign * bounds[a, face % 2]
    for line in range(5):
        along = bounds[c, 0] + (line + 1) / 6 * (bounds[c, 1] - bounds[c, 0])
        edge = combine(normal, offset, row(axes, b), bounds[b, end % 2], row(axes, c), along)
        for step in range(1, 12):
            out = step * _NARROWEST / 10
            u, v = nearest_pixel(k, moved(edge, row(axes, b), (2 * (end % 2) - 1) * out))
            state, height = probe(depth, k, u, v, normal, offset, 1.3 * tolerance)
            if state == OFF_IMAGE or (state == ON and (reaches[line] > 0 or abs(height) < 0.7 * tolerance)):
                reaches[line] = out
    return max(0.02 + (face != 5) * 1.5 * tolerance, 5 * edge[2] / k[0]) < median(reaches, 5) < _NARROWEST


@compiled
def leaves_strip(
    depth: Array, k: Pinhole, tolerance: float, axes: Array, bounds: Array, edges: Array, faces: int
) -> bool:
    """Whether the main face, or a side in `faces`, runs on in a strip too narrow to be another carton."""
    for n in range(4):
        if edges[n, STEP] < 0.5 and _strip_beyond(depth, k, tolerance, axes, bounds, 5, n):
            return True
        if faces >> n & 1 and _strip_beyond(depth, k, tolerance, axes, bounds, n, 4):
            return True
    return False


@compiled
def silhouette(depth: Array, k: Pinhole, axes: Array, bounds: Array, corners: int) -> Roi:
    """Image bounds of the main face's 4 corners, or of all 8."""
    box = (math.inf, math.inf, -math.inf, -math.inf)
    for n in range(corners):
        u, v = project_inside(
            depth,
            k,
            combine(
                row(axes, 0), bounds[0, n % 2], row(axes, 1), bounds[1, n // 2 % 2], row(axes, 2), bounds[2, 1 - n // 4]
            ),
        )
        box = grown(box, u, v)
    return box


@compiled
def is_cut(depth: Array, k: Pinhole, roi: Roi, tolerance: float, axes: Array, bounds: Array) -> bool:
    """Whether the cuboid touches the image's border, or its plane runs off the image where the RoI nearly does."""
    height, width = depth.shape
    x1, y1, x2, y2 = silhouette(depth, k, axes, bounds, 8)
    if min(x1, y1, width - 1 - x2, height - 1 - y2) < 1:
        return True
    (across, down), on = roi_noise_px(roi), 0
    for n in range(32):
        u, v = int(roi[0] + n / 31 * (roi[2] - roi[0])), int(roi[1] + n / 31 * (roi[3] - roi[1]))
        for room, column, line in (
            (roi[0] / across, 1, v),
            (roi[1] / down, u, 1),
            ((width - roi[2]) / across, width - 2, v),
            ((height - roi[3]) / down, u, height - 2),
        ):
            on += room < 3 and probe(depth, k, column, line, row(axes, 2), bounds[2, 1], tolerance)[0] == ON
    return on >= 3


@compiled
def survey_roi(
    depth: Array, k: Pinhole, roi: Roi, samples: Array, tolerance: float, axes: Array, bounds: Array
) -> tuple[float, float, float, float]:
    """Of the RoI's weight, the shares on the cuboid and seen through it; and how far it falls short of the RoI, and
    overshoots.
    """
    on, through, total = 0.0, 0.0, 1e-9
    for n in range(len(samples)):
        if samples[n, 3] > 0:
            near, far, outside = 0.0, math.inf, -math.inf
            for axis in range(3):
                place = dot(row(axes, axis), row(samples, n))
                low, high = bounds[axis, 0] / place, bounds[axis, 1] / place
                near, far = max(near, min(low, high)), min(far, max(low, high))
                outside = max(outside, bounds[axis, 0] - place, place - bounds[axis, 1])
            total += samples[n, 3]
            if abs(outside) < 1.5 * tolerance:
                on += samples[n, 3]
            elif near <= far and near < 1:
                through += samples[n, 3]
    short, over = (
        -min(overshoot(silhouette(depth, k, axes, bounds, 8), roi)),
        max(overshoot(silhouette(depth, k, axes, bounds, 4), roi)),
    )
    return on / total, through / (on + through + 1e-9), short, over
