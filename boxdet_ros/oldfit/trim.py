"""Where flush cartons have no visible line between them, only the RoI says where one ends."""

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import Roi, overshoot
from boxdet_ros.fit.edges import OCCLUDED, STEP
from boxdet_ros.fit.verify import silhouette

_MIN_GAIN = 7.0  # in squared RoI noise: an overshoot that a detector's error does not explain
_STEPS = 45  # of 1 % of the side


@compiled
def _misfit(depth: Array, k: Pinhole, roi: Roi, axes: Array, bounds: Array) -> float:
    total = 0.0
    for over in overshoot(silhouette(depth, k, axes, bounds, 4), roi):
        total += over * over
    return total


@compiled
def trim_to_roi(depth: Array, k: Pinhole, roi: Roi, axes: Array, bounds: Array, edges: Array) -> None:
    """Pull back the one edge, if any, that has run on to a neighbour's tape or print and so far past the RoI."""
    if max(overshoot(silhouette(depth, k, axes, bounds, 4), roi)) < 2:
        return
    best, edge, place = _misfit(depth, k, roi, axes, bounds) - _MIN_GAIN, -1, 0.0
    for n in range(4):
        if edges[n, STEP] < 0.5 and edges[n, OCCLUDED] < 0.3:
            start, other = bounds[n // 2, n % 2], bounds[n // 2, 1 - n % 2]
            for step in range(1, _STEPS):
                bounds[n // 2, n % 2] = start + (other - start) * step / 100
                misfit = _misfit(depth, k, roi, axes, bounds)
                if misfit < best:
                    best, edge, place = misfit, n, bounds[n // 2, n % 2]
            bounds[n // 2, n % 2] = start
    if edge >= 0:
        bounds[edge // 2, edge % 2] = place
