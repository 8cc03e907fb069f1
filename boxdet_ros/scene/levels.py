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
_NEAR = 0.03  # points this little beyond the nearest help to measure its level
_MIN_POINTS = 4
SECTORS = 16  # around the box, four to a side
# What a surface is: no carton; a carton that reaches under the box; one with the same face, as in the next column of a
# pack; or another carton, which only stands beside it.
BARE, UNDER, ALIKE, BESIDE = range(4)


class Level(NamedTuple):
    """A surface of this `kind`, `drop` below the top. It comes within `distance` of the box, and is the nearest in this
    many `sectors`, which `surround` the box if they are on two sides or more.
    """

    drop: float
    distance: float
    kind: int
    sectors: int
    surround: bool


@compiled
def levels_beside(
    cloud: Cloud,
    k: Pinhole,
    regions: Regions,
    solids: Array,
    n: int,
    alike: Array,
    span: tuple[float, float],
    tolerance: float,
) -> list[Level]:
    """For solid `n`, highest first, within a `span` of drops. Only the nearest surface in each direction counts."""
    solid, stride = solids[n], cloud.stride
    normal, centre = row(solid, 2), row(solid, 3)
    x1, y1, x2, y2 = window(solid, k, _SEARCH * 0.6, cloud.owners.shape[0] * stride, cloud.owners.shape[1] * stride)
    drops, distances, kinds = np.full(SECTORS, math.inf), np.full(SECTORS, _SEARCH), np.zeros(SECTORS, np.int64)
    every, count = np.empty(((x2 - x1) // stride + 1) * ((y2 - y1) // stride + 1)), 0
    for j in range(y1 // stride, y2 // stride):
        for i in range(x1 // stride, x2 // stride):
            if dot(normal, (cloud.normals[j, i, 0], cloud.normals[j, i, 1], cloud.normals[j, i, 2])) < LEVEL:
                continue
            point = moved((cloud.points[j, i, 0], cloud.points[j, i, 1], cloud.points[j, i, 2]), centre, -1.0)
            drop, owner = solid[4, 2] - dot(normal, point), cloud.owners[j, i]
            if not span[0] <= drop < span[1] or owner == n:
                continue
            x, y = dot(row(solid, 0), point), dot(row(solid, 1), point)
            out_x, out_y = abs(x) - solid[4, 0], abs(y) - solid[4, 1]
            distance = max(out_x, out_y)
            side, along = (
                (int(x > 0), y / (solid[4, 1] + distance))
                if out_x > out_y
                else (2 + int(y > 0), x / (solid[4, 0] + distance))
            )
            sector = 4 * side + int(min(max(2 * along + 2, 0), 3))
            if distance < distances[sector] + _NEAR:
                every[count], count = drop, count + 1
            if distance < distances[sector]:
                drops[sector], distances[sector] = drop, distance
                kinds[sector] = BESIDE if label_at(regions, float(i * stride), float(j * stride)) else BARE
                if owner >= 0:
                    reaches = outside_by(solids, owner, moved(centre, normal, solid[4, 2] - drop)) < 2 * tolerance
                    kinds[sector] = UNDER if reaches else ALIKE if alike[owner] else BESIDE
    levels, scratch = [], np.empty(count)
    while drops.min() < math.inf:
        highest = drops.min()
        nearest, members, tally, sides = math.inf, 0, np.zeros(4), np.zeros(4)
        for sector in range(SECTORS):
            if drops[sector] < highest + 2.5 * tolerance:
                nearest, drops[sector] = min(nearest, distances[sector]), math.inf
                tally[kinds[sector]] += 1
                sides[sector // 4] += 1
        for drop in every[:count]:
            if highest - tolerance < drop < highest + 2.5 * tolerance:
                scratch[members], members = drop, members + 1
        if tally.sum() >= 2 and members >= _MIN_POINTS:
            kind, sectors = UNDER if tally[UNDER] >= 2 else int(tally.argmax()), int(tally.sum())
            surround = sectors - int(sides.max()) >= 2
            levels.append(Level(quantile(scratch, members, 0.5), nearest, kind, sectors, surround))
    return levels
