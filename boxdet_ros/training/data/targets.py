"""What the outline head should say, from whatever a sample's labels tell.

Labels pass through a map of codes, as the simulator writes it: 0 where there is no carton, else 8 times a number for
the carton plus its face.
"""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Maps
from boxdet_ros.core.jit import compiled
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.datasets.outlined import UNKNOWN
from boxdet_ros.io.files import read_image

_SOME_FACE = 7
_SURE_CORE = 0.55  # of a plain box's sides: this much of it is carton, however that is turned
_SEAM_PX = 2  # labelled faces this close together meet
_LEAST_HALF_WIDTH_PX = 3
_THREE = np.ones((3, 3), np.uint8)


def _fill(codes: Array, polygon: Array, code: int) -> None:
    cv2.fillPoly(codes, [np.round(16 * polygon).astype(np.int32)], (code,), shift=4)


def region_codes(sample: Sample, shape: tuple[int, ...]) -> Array:
    """(H, W) uint16 for the sample's image, which has this shape."""
    if sample.rgbd and sample.rgbd.regions:
        return read_image(sample.rgbd.regions)
    codes = np.full(shape[:2], UNKNOWN * (sample.incomplete or sample.faces), np.uint16)
    if sample.rgbd:
        for polygon in sample.rgbd.labels.ignore:
            _fill(codes, polygon, UNKNOWN)
        for number, carton in enumerate(sample.rgbd.labels.cartons, 1):
            for polygon in carton.outlines:
                _fill(codes, polygon, 8 * number + _SOME_FACE)
        return codes
    shapes = [polygon * shape[1::-1] - 0.5 for polygon in sample.shapes]
    # Of two that overlap, the smaller is taken to lie in front.
    for row in np.argsort(-(sample.xyxy[:, 2:] - sample.xyxy[:, :2]).prod(axis=1)).tolist():
        polygon, middle = shapes[row], shapes[row].mean(axis=0)
        if row not in sample.outlines:
            _fill(codes, polygon, UNKNOWN)
            polygon = middle + _SURE_CORE * (polygon - middle)
        _fill(codes, polygon, 8 * (row + 1) + _SOME_FACE)
    return np.where(codes == UNKNOWN, cv2.dilate(codes, _THREE, iterations=_SEAM_PX), codes) if sample.faces else codes


@compiled
def _by_cell(codes: Array, outline: Array, crease: Array, inward: Array, doubtful: Array) -> Array:
    deepest = np.full((codes.max() >> 3) + 1, _LEAST_HALF_WIDTH_PX, np.float32)
    for v, u in np.ndindex(codes.shape):
        deepest[codes[v, u] >> 3] = max(deepest[codes[v, u] >> 3], inward[v, u])
    cells = np.zeros((codes.shape[0] // 2, codes.shape[1] // 2, 2, 4), np.float32)
    for v, u in np.ndindex(codes.shape):
        code, j, i = codes[v, u], v // 2, u // 2
        on, sure = code > UNKNOWN, not doubtful[v, u]
        exact = sure and code & 7 != _SOME_FACE
        wanted = Maps(
            1.0 * on,
            1.0 * (outline[v, u] > 0),
            1.0 * (crease[v, u] > 0 and not outline[v, u]),
            on * inward[v, u] / np.float64(deepest[code >> 3]),
        )
        known = Maps(code != UNKNOWN, sure, exact, exact)
        for layer in range(4):
            cells[j, i, 0, layer] += wanted[layer] * known[layer] / 4
            cells[j, i, 1, layer] += known[layer] / 4
    return cells


def wanted_maps(codes: Array) -> Array:
    """(H / 2, W / 2, 2, 4) from (H, W) codes: each of `Maps` times the share known, then that share."""
    outline, crease = (cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _THREE) for values in (codes >> 3, codes))
    inward = cv2.distanceTransform(((outline == 0) & (codes > UNKNOWN)).view(np.uint8), cv2.DIST_L2, 3)
    doubtful = cv2.dilate((codes == UNKNOWN).view(np.uint8), _THREE)
    return _by_cell(codes, outline, crease, inward, doubtful)
