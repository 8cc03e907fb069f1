"""What is seen of the line between two flush faces: the measurements that tell a gap from a flap seam or from print."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled, compiled_part
from boxdet_ros.core.pixels import colour_at, moved, nearest_pixel, quantile, row
from boxdet_ros.fit.model import MAIN_FACE, Cuboid, above, point_at, side_length, to_camera, to_local, within
from boxdet_ros.scene.space import View

_PARALLEL, _FLUSH, IN_LINE = 0.97, 0.8, 0.15  # cosine; tolerances; share of the width
_STATIONS = 15  # along the line
_NEAR, _REACH_CELLS = 7, 3.0  # looks on each side of it, and how far they reach
_FAR, _STEP = 15, 0.004  # and those that look for tape


class Line(NamedTuple):
    """The `width` that two faces share and their lengths; how far their sides are `offset`, and the `gap` between
    them, in pixels of this size.

    Along the line: how `faint` the network's outline is; how much `darker` it is than both sides, and how far `sunk`,
    as a share of the tolerance; the share with no depth, `blind`; the contrast of `tape` that lies across it; and how
    `unlike` the two sides are in colour.
    """

    width: float
    shorter: float
    longer: float
    offset: float
    gap: float
    pixel: float
    faint: float
    darker: float
    sunk: float
    blind: float
    tape: float
    unlike: float


@compiled_part
def _in_line(a: Cuboid, b: Cuboid, tolerance: float) -> tuple[float, float, float, float, float]:
    """If the main face of `b` continues a face of `a`: its width, the two lengths, offset and gap. Else zeros."""
    middle = to_local(a, to_camera(b, within(b, 0.5, 0.5, 1.0)))
    own, sides, apart, normal = np.zeros(3), np.zeros(3), np.zeros(3), 0
    for axis in range(3):
        x, y, z = to_local(b, row(a.axes, axis))
        if max(abs(x), abs(y), abs(z)) < _PARALLEL:
            return 0.0, 0.0, 0.0, 0.0, 0.0
        own[axis], sides[axis] = side_length(a, axis), side_length(b, int(abs(y) > abs(x)))
        apart[axis] = abs(middle[axis] - a.faces[2 * axis] - own[axis] / 2)
        normal = axis if abs(z) >= _PARALLEL else normal
    across = (normal + 1 + (apart[(normal + 1) % 3] > apart[(normal + 2) % 3])) % 3
    along, offset = 3 - normal - across, apart[across] + abs(own[across] - sides[across]) / 2
    flush = abs(apart[normal] - own[normal] / 2) < _FLUSH * tolerance * (1 + (normal != 2))
    width = own[across] * (flush and offset < IN_LINE * own[across])
    return width, own[along], sides[along], offset, apart[along] - (own[along] + sides[along]) / 2


@compiled_part
def _tape(light: Array) -> tuple[float, float]:
    """From (2, `_FAR`, 3) log colours outwards on both sides: the contrast of a band that ends at about the same
    distance on both, and how unlike the sides are.
    """
    best = unlike = 0.0
    for i in range(3, _FAR - 1):
        for j in range(max(i - 2, 3), min(i + 3, _FAR - 1)):
            both = 0.0
            for c in range(3):
                first = min(light[0, i - 1, c], light[0, 2, c]) - light[0, i + 1, c]
                second = min(light[1, j - 1, c], light[1, 2, c]) - light[1, j + 1, c]
                third = light[0, i + 1, c] - max(light[0, i - 1, c], light[0, 2, c])
                fourth = light[1, j + 1, c] - max(light[1, j - 1, c], light[1, 2, c])
                both += max(min(first, second), min(third, fourth), 0.0) / 3
            best = max(best, both)
    for c in range(3):
        unlike += abs(light[0, 2, c] + light[0, 3, c] - light[1, 2, c] - light[1, 3, c]) / 6
    return best, unlike


@compiled
def read_line(view: View, regions: Regions, a: Cuboid, b: Cuboid, tolerance: float) -> Line | None:
    """None unless the main face of `b` continues a face of `a`, flush and in line on both sides."""
    width, first, second, offset, gap = _in_line(a, b, tolerance)
    centre, other = within(b, 0.5, 0.5, 1.0), to_local(b, to_camera(a, within(a, 0.5, 0.5, 0.5)))
    pixel = to_camera(b, centre)[2] / view.k[0]
    reach = _REACH_CELLS * regions.cell_px[0] * pixel
    if not width or abs(gap) > 2 * reach + 0.1 * width:
        return None
    axis = int(abs(other[1] - centre[1]) / side_length(b, 1) > abs(other[0] - centre[0]) / side_length(b, 0))
    end, out = 0.5 + math.copysign(0.5 + gap / 2 / second, other[axis] - centre[axis]), row(b.axes, axis)
    darker, outline, blind = np.empty(_STATIONS), 0.0, 0.0
    colours, near, heights = np.empty((2 * _FAR * 3, _STATIONS)), np.empty(2 * _NEAR + 1), np.zeros((2 * _NEAR + 1, 2))
    for station in range(_STATIONS):
        share, peak = (station + 1) / (_STATIONS + 1), 0.0
        place = to_camera(b, within(b, share if axis else end, end if axis else share, 1.0))
        for n in range(2 * _NEAR + 1):
            u, v = nearest_pixel(view.k, moved(place, out, (n - _NEAR) * reach / _NEAR))
            red, green, blue = colour_at(view.color, u, v)
            near[n], point = red + green + blue + 30, point_at(view.depth, view.k, float(u), float(v))
            if point[2] > 0:
                heights[n, 0] += max(above(b, MAIN_FACE, to_local(b, point)), -4 * tolerance)
                heights[n, 1] += 1
            blind += (point[2] == 0) * (abs(n - _NEAR) < 3) / (5 * _STATIONS)
            i, j = (u - regions.origin_px[0]) / regions.cell_px[0], (v - regions.origin_px[1]) / regions.cell_px[1]
            if 0 <= j < regions.outline.shape[0] and 0 <= i < regions.outline.shape[1]:
                peak = max(peak, float(regions.outline[int(j), int(i)]))
        darkest = near[_NEAR]
        for n in range(2, 2 * _NEAR - 1):
            darkest = min(darkest, near[n])
        darker[station] = math.log(min(max(near[0], near[1]), max(near[-1], near[-2])) / darkest)
        outline += peak / _STATIONS
        for n in range(2 * _FAR):
            u, v = nearest_pixel(view.k, moved(place, out, (2 * (n // _FAR) - 1) * (n % _FAR) * _STEP))
            colours[3 * n, station], colours[3 * n + 1, station], colours[3 * n + 2, station] = colour_at(
                view.color, u, v
            )
    light = np.empty((2, _FAR, 3))
    for n in range(len(colours)):
        light[n // (3 * _FAR), n // 3 % _FAR, n % 3] = math.log(quantile(colours[n], _STATIONS, 0.5) + 10)
    for n in range(2 * _NEAR + 1):
        near[n] = heights[n, 0] / max(heights[n, 1], 1.0)
    lowest = near[_NEAR]
    for n in range(2, 2 * _NEAR - 1):
        lowest = min(lowest, near[n])
    tape, unlike = _tape(light)
    return Line(
        width,
        min(first, second),
        max(first, second),
        offset / pixel,
        gap / pixel,
        pixel,
        1 - outline,
        quantile(darker, _STATIONS, 0.2),
        ((near[0] + near[-1]) / 2 - lowest) / tolerance,
        blind,
        tape,
        unlike,
    )
