"""Tell a flap seam from the gap between two cartons, by the tape that lies across it."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import colour_at, combine, median, nearest_pixel, row
from boxdet_ros.fit.edges import STEP

_STATIONS = 21
# Distances out from a face's edge, which lies at the near side of the seam. Packing tape is 48 to 75 mm wide.
_ON_TAPE, _PAST_TAPE = (-0.016, -0.008, 0.010, 0.018), (-0.07, -0.052, 0.054, 0.072)
_MIN_CONTRAST = 0.035
_CLIPPED = 750  # of 765; an overexposed face is even, with or without tape
_MAX_PIXEL = 0.004


@compiled
def _brightness(
    color: Array, k: Pinhole, axes: Array, bounds: Array, edge: int, distances: tuple[float, ...]
) -> tuple[float, float]:
    """Least and greatest brightness of the lines that run along an edge at these distances, each line by its median."""
    axis, values, least, greatest = edge // 2, np.empty(_STATIONS), 1e9, 0.0
    for distance in distances:
        across = bounds[axis, edge % 2] + (2 * (edge % 2) - 1) * distance
        for n in range(_STATIONS):
            along = bounds[1 - axis, 0] + (n + 1) / (_STATIONS + 1) * (bounds[1 - axis, 1] - bounds[1 - axis, 0])
            u, v = nearest_pixel(
                k, combine(row(axes, axis), across, row(axes, 1 - axis), along, row(axes, 2), bounds[2, 1])
            )
            red, green, blue = colour_at(color, u, v)
            values[n] = red + green + blue
        line = median(values, _STATIONS)
        least, greatest = min(least, line), max(greatest, line)
    return least, greatest


@compiled
def taped_edge(color: Array, k: Pinhole, axes: Array, bounds: Array, edges: Array) -> int:
    """The main face's edge (0 to 3) that is a hairline in one even band of tape, with no step in depth; -1 for none."""
    for n in range(4):
        if edges[n, STEP] < 0.3 and -bounds[2, 1] < _MAX_PIXEL * k[0]:
            tape, card = (
                _brightness(color, k, axes, bounds, n, _ON_TAPE),
                _brightness(color, k, axes, bounds, n, _PAST_TAPE),
            )
            if tape[1] > _CLIPPED:
                continue
            change = abs(tape[0] + tape[1] - card[0] - card[1]) / 2
            if change > max(_MIN_CONTRAST * (card[1] + 45), 1.2 * (card[1] - card[0]), 2.5 * (tape[1] - tape[0])):
                return n
    return -1
