"""The edge that points away from the camera, when no side shows it: from the support, from like cartons, or assumed."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Camera, Pinhole
from boxdet_ros.core.jit import compiled
from boxdet_ros.core.pixels import dot, median, moved, row
from boxdet_ros.core.solids import as_solids, outside_by, window
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground

_LEVEL = math.cos(math.radians(20))
_SEARCH = 0.25  # how far beside a box its support is looked for
_ADJACENT = 0.12  # a surface seen no nearer than this may not be the one that the box stands on
_MIN_POINTS = 5
_PACK = 3
_MIN_HEIGHT = 0.015
_SAME_FACE = 0.012
_VAGUE = 0.008  # an edge measured no better than this gives way to a support
_TYPICAL_HEIGHT = 0.8  # of the top's shorter side
_STACKABLE = 0.08  # the lowest carton that is likely to be hidden under another


@compiled
def _support(
    cloud: Cloud, k: Pinhole, solids: Array, n: int, alike: Array, least: float, tolerance: float
) -> tuple[float, float]:
    """The highest level surface beside box `n` and at least `least` below its top: its depth and distance; 0 if none.

    The top of another box counts only if that box is `alike`, as in a column, or reaches under this one. Any other
    surface must show on two sides, or it may be the top of a neighbour that the network missed.
    """
    solid, stride = solids[n], cloud.stride
    normal, centre = row(solid, 2), row(solid, 3)
    x1, y1, x2, y2 = window(solid, k, _SEARCH * 0.6, cloud.owners.shape[0] * stride, cloud.owners.shape[1] * stride)
    drops, distances, sides = (
        np.empty(cloud.owners.size),
        np.empty(cloud.owners.size),
        np.empty(cloud.owners.size, np.int64),
    )
    count = 0
    for j in range(y1 // stride, y2 // stride):
        for i in range(x1 // stride, x2 // stride):
            if dot(normal, (cloud.normals[j, i, 0], cloud.normals[j, i, 1], cloud.normals[j, i, 2])) < _LEVEL:
                continue
            point, owner = (
                moved((cloud.points[j, i, 0], cloud.points[j, i, 1], cloud.points[j, i, 2]), centre, -1.0),
                cloud.owners[j, i],
            )
            drop = solid[4, 2] - dot(normal, point)
            x, y = dot(row(solid, 0), point), dot(row(solid, 1), point)
            distance = max(abs(x) - solid[4, 0], abs(y) - solid[4, 1])
            if drop > least and distance < _SEARCH:
                below = moved(centre, normal, solid[4, 2] - drop)
                if owner < 0 or alike[owner] or outside_by(solids, owner, below) < 2 * tolerance:
                    drops[count], distances[count] = drop, distance
                    sides[count] = (
                        4 if owner >= 0 else int(x > 0) if abs(x) - solid[4, 0] == distance else 2 + int(y > 0)
                    )
                    count += 1
    floor = one_sided = 0.0
    for _ in range(10):
        highest = math.inf
        for i in range(count):
            if floor < drops[i] < highest:
                highest = drops[i]
        level, nearest, members, around = np.empty(count), math.inf, 0, np.zeros(5)
        for i in range(count):
            if highest <= drops[i] < highest + 2.5 * tolerance:
                level[members], nearest = drops[i], min(nearest, distances[i])
                members, around[sides[i]] = members + 1, around[sides[i]] + 1
        if members >= _MIN_POINTS:
            if around[4] >= _MIN_POINTS or max(around[0], around[1], around[2], around[3]) < 0.8 * members:
                return median(level, members), nearest
            one_sided = one_sided or median(level, members)
        floor = highest + tolerance
    return one_sided, math.inf


def _from_support(box: Box, drop: float, adjacent: bool) -> None:
    """A drop deep enough to hide another carton is only an upper bound."""
    seen, longer, shorter = float(box.size[2]), float(box.size[:2].max()), float(box.size[:2].min())
    if box.size_source[2] == "measured" and drop > seen + 3 * box.face_sigma[2, 0]:
        return
    unseen = drop - max(seen, _STACKABLE / 2)
    if unseen < _STACKABLE or (adjacent and drop < 1.05 * longer):
        box.resize(2, drop, 0.003 + (0.3 * unseen if unseen > _STACKABLE else 0), "support")
    elif box.size_source[2] == "assumed":
        box.resize(2, min(drop, max(seen, _TYPICAL_HEIGHT * shorter)), min(drop, longer) / 3, "assumed")


def complete_hidden_edges(boxes: list[Box], cloud: Cloud, camera: Camera, ground: Ground) -> None:
    """Give each box, as it comes from the fit, a third edge and say where that came from."""
    if not boxes:
        return
    up = ground.up
    solids, faces = as_solids(boxes), np.sort([box.size[:2] for box in boxes], axis=1)
    whole = np.array([box.size_source[0] == box.size_source[1] == "measured" for box in boxes])
    level = solids[:, 2] @ up > _LEVEL if up is not None else np.zeros(len(boxes), bool)
    alike = (
        (np.abs(faces[:, None] - faces).max(axis=2) < _SAME_FACE) & whole & whole[:, None] & (level == level[:, None])
    )
    vague = [i for i, box in enumerate(boxes) if box.face_sigma[2, 0] > _VAGUE]
    seen, room = 2 * solids[:, 4, 2], np.full(len(boxes), np.inf)
    for i in vague:
        box = boxes[i]
        least = max(_MIN_HEIGHT + box.tolerance, 0.75 * seen[i])
        drop, distance = (
            _support(cloud, camera.intrinsics, solids, i, alike[i], least, box.tolerance) if level[i] else (0.0, 0.0)
        )
        if drop:
            room[i] = drop + 2 * box.tolerance if distance < _ADJACENT else np.inf
            # A packed layer hides its pallet, so the floor beside it is only a bound.
            over_floor = (
                ground.level is not None and abs(box.face_centre(5) @ up - drop - ground.level) < 3 * box.tolerance
            )
            _from_support(box, drop, distance < _ADJACENT and not (over_floor and alike[i].sum() >= _PACK))
        elif box.size_source[2] == "assumed":
            box.resize(2, max(seen[i], faces[i, 0] * (_TYPICAL_HEIGHT if level[i] else 1)), faces[i, 1] / 3, "assumed")

    # Cartons with the same face are taken to be one product, so the best-known edge among them serves all.
    heights, sigmas = np.array([box.size[2] for box in boxes]), np.array([box.face_sigma[2, 0] for box in boxes])
    measured = np.array([box.size_source[2] == "measured" for box in boxes]) & (sigmas <= _VAGUE)
    known = np.array([box.size_source[2] != "assumed" for box in boxes])
    tops = solids[:, 3] + solids[:, 2] * solids[:, 4, 2:]
    for i in vague:
        possible = alike[i] & (heights < room[i]) & (heights > 0.7 * seen[i])
        peers = np.flatnonzero(possible & (measured if (possible & measured).any() else known))
        if len(peers):
            # A support is an upper bound, so of several the lower ones are the likelier.
            peer = peers[np.argsort(heights[peers])[len(peers) // (2 if measured[peers[0]] else 4)]]
            one_layer = level[i] and abs((tops[peer] - tops[i]) @ solids[i, 2]) < 2 * _SAME_FACE
            own = boxes[i].size_source[2]
            stacked = own == "support" and (one_layer or heights[i] > 1.8 * heights[peer])
            if peer != i and (
                own == "assumed" or stacked or (own == "measured" and abs(heights[peer] - heights[i]) < 4 * sigmas[i])
            ):
                boxes[i].resize(
                    2,
                    heights[peer],
                    sigmas[peer] + (0.003 if one_layer else 0.01),
                    "support" if one_layer else "assumed",
                )
