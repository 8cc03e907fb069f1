"""The level surfaces beside a box and below its top: what it may stand on."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import dot, moved, quantile, row
from boxdet_ros.core.solids import outside_by, window
from boxdet_ros.fit.model import label_at
from boxdet_ros.scene.cloud import Cloud

LEVEL = math.cos(math.radians(20))
_SEARCH = 0.25  # how far beside a box its support is looked for
_MIN_POINTS = 5
_MAX_LEVELS = 8
_ONE_SIDED = 0.8  # of a surface's points
_UNDER, _ALIKE, _CARTON = 4, 5, 6  # kinds of point; 0 to 3 are on no carton, by side


class Level(NamedTuple):
    """A surface `drop` below the top, that comes within `distance` of the box.

    It is `under` the box if it is a carton that reaches there, or no carton and seen on two sides. It is `alike` if it
    is the top of a carton with the same face, as in the next column of a pack.
    """

    drop: float
    distance: float
    under: bool
    alike: bool


@compiled
def levels_beside(
    cloud: Cloud, k: Pinhole, regions: Regions, solids: Array, n: int, alike: Array, least: float, tolerance: float
) -> list[Level]:
    """For solid `n`, from `least` below its top down to the first that is under it."""
    solid, stride = solids[n], cloud.stride
    normal, centre = row(solid, 2), row(solid, 3)
    x1, y1, x2, y2 = window(solid, k, _SEARCH * 0.6, cloud.owners.shape[0] * stride, cloud.owners.shape[1] * stride)
    most, count = ((x2 - x1) // stride + 1) * ((y2 - y1) // stride + 1), 0
    drops, distances, kinds = np.empty(most), np.empty(most), np.empty(most, np.int64)
    for j in range(y1 // stride, y2 // stride):
        for i in range(x1 // stride, x2 // stride):
            if dot(normal, (cloud.normals[j, i, 0], cloud.normals[j, i, 1], cloud.normals[j, i, 2])) < LEVEL:
                continue
            point = moved((cloud.points[j, i, 0], cloud.points[j, i, 1], cloud.points[j, i, 2]), centre, -1.0)
            drop, x, y = solid[4, 2] - dot(normal, point), dot(row(solid, 0), point), dot(row(solid, 1), point)
            distance, owner = max(abs(x) - solid[4, 0], abs(y) - solid[4, 1]), cloud.owners[j, i]
            if drop > least and distance < _SEARCH:
                kind = int(x > 0) if abs(x) - solid[4, 0] == distance else 2 + int(y > 0)
                if owner >= 0:
                    reaches = outside_by(solids, owner, moved(centre, normal, solid[4, 2] - drop)) < 2 * tolerance
                    kind = _UNDER if reaches else _ALIKE if alike[owner] else _CARTON
                elif label_at(regions, float(i * stride), float(j * stride)):
                    kind = _CARTON
                drops[count], distances[count], kinds[count], count = drop, distance, kind, count + 1
    levels, floor, scratch = [], 0.0, np.empty(count)
    for _ in range(4 * _MAX_LEVELS):
        highest, nearest, members, tally = math.inf, math.inf, 0, np.zeros(_CARTON + 1)
        for i in range(count):
            highest = drops[i] if floor < drops[i] < highest else highest
        for i in range(count):
            if highest <= drops[i] < highest + 2.5 * tolerance:
                scratch[members], nearest, members = drops[i], min(nearest, distances[i]), members + 1
                tally[kinds[i]] += 1
        floor = highest + tolerance
        if members >= _MIN_POINTS:
            bare = tally[:_UNDER].sum()
            around = bare >= max(_MIN_POINTS, 0.3 * members) and tally[:_UNDER].max() < _ONE_SIDED * bare
            under = around or tally[_UNDER] >= _MIN_POINTS
            levels.append(Level(quantile(scratch, members, 0.5), nearest, under, tally[_ALIKE] >= _MIN_POINTS))
            if under or len(levels) == _MAX_LEVELS:
                break
        elif members == 0:
            break
    return levels
