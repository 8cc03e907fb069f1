"""A face's distance from its fitted plane, which shows dents, holes and things on it whatever the print."""

from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import BOTTOM, TOP, Box, Finding
from boxdet_ros.core.frame import Frame

HOLLOW, RAISED = "broken", "foreign_object"
_SIGNS = {HOLLOW: -1, RAISED: 1}
_MIN_FACING = 0.45  # a face seen more obliquely has flying pixels
_RIM, _RIM_PX = 0.008, 5.0  # depth is rounded at an edge, and out of register
_EDGE = np.s_[2:-2, 2:-2]  # a step that keeps to the rim is an edge that was fitted too far out
_CELL = 0.002
_SMOOTH = 0.003
_LEAST, _SPREADS = 0.004, 6.0  # of a flaw's depth: metres; and spreads of the face's own roughness
_LEAST_AREA = 0.008**2
_MEASURED = 0.8  # share of a finding that has depth
_HIDDEN = 0.02  # of a side, behind a neighbour
_HANDLE = (0.06, 0.13, 0.02, 0.05)  # least and greatest width, then height, of a hand hole


class Relief(NamedTuple):
    """A rectified face. `heights` are in units of the least flaw, and NaN with no depth; `pixels` (h, w, 2) are where
    the image shows each cell, whose side is `cell`. Its rows are level if it is `upright`.
    """

    heights: Array
    pixels: Array
    cell: float
    upright: bool

    def flaws(self) -> list[Finding]:
        """Hollows and things that stand out, with RoIs in the image's pixels."""
        found = []
        # What stands out of an upright face is in front of it, and not on it.
        for label, sign in [*_SIGNS.items()][: 2 - self.upright]:
            count, parts, stats, middles = cv2.connectedComponentsWithStats((sign * self.heights > 0.6).view(np.uint8))
            for n in range(1, count):
                strength = sign * self.heights[_EDGE][parts[_EDGE] == n]
                if (strength > 1).sum() * self.cell**2 >= _LEAST_AREA and not (
                    sign < 0 and self._is_handle(stats[n], middles[n])
                ):
                    places = self.pixels[parts == n]
                    roi = np.r_[places.min(axis=0), places.max(axis=0) + 1].tolist()
                    found.append(Finding(label, float(1 - 0.5 / strength.max()), roi))
        return found

    def _is_handle(self, stats: Array, middle: Array) -> bool:
        (rows, columns), (width, height) = self.heights.shape, stats[2:4] * self.cell
        slot = _HANDLE[0] < width < _HANDLE[1] and _HANDLE[2] < height < _HANDLE[3]
        return bool(self.upright and slot and abs(middle[0] / columns - 0.5) < 0.08 and middle[1] > rows / 2)

    def standing_out(self, finding: Finding) -> float | None:
        """How far depth shows a hollow or a thing where one was found, in least flaws; None if it shows too little."""
        inside = self.heights[((self.pixels >= finding.roi[:2]) & (self.pixels <= finding.roi[2:])).all(axis=2)]
        if finding.label not in _SIGNS or np.isfinite(inside).sum() <= _MEASURED * len(inside):
            return None
        return float(np.nanmax(_SIGNS[finding.label] * inside))


def _without_bulge(heights: Array, valid: Array) -> Array:
    """Less the quadric that most of the face lies on."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in heights.shape), indexing="ij")
    terms, used = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y]), valid
    for _ in range(3):
        every = 1 + int(used.sum()) // 1500
        rest = heights - terms @ np.linalg.lstsq(terms[used][::every], heights[used][::every], rcond=None)[0]
        used = valid & (np.abs(rest) <= np.quantile(np.abs(rest[valid]), 0.8))
    return np.asarray(rest, np.float32)


def _relief(frame: Frame, box: Box, face: int) -> Relief | None:
    camera, middle, normal = frame.camera, box.face_centre(face), box.normal(face)
    facing, pixel = -float(normal @ middle) / float(np.linalg.norm(middle)), float(middle[2]) / camera.fx
    axes, cell = [axis for axis in range(3) if axis != face // 2], max(_CELL, pixel)
    if facing < _MIN_FACING or any(box.size_source[axis] == "assumed" for axis in axes):
        return None
    halves = box.size[axes] / 2 - _RIM - _RIM_PX * pixel / facing
    if halves.min() < 3 * cell:
        return None
    places = (
        np.dstack(np.meshgrid(*(np.arange(-half, half, cell) for half in halves))) @ box.rotation[:, axes].T + middle
    )
    pixels = camera.project(places).round().astype(np.float32)
    z = cv2.remap(frame.depth, pixels[..., 0], pixels[..., 1], cv2.INTER_NEAREST)
    if (valid := z > 0).mean() < 0.3:
        return None
    heights = (camera.back_project(pixels, z) - middle) @ normal
    if face not in (TOP, box.main_face) and (heights[valid] > 3 * box.tolerance).mean() > _HIDDEN:
        return None
    heights = _without_bulge(heights, valid)
    # A deep hole must not spread, and is no more of a flaw than a shallow one.
    limit = 3 * max(_LEAST, _SPREADS * 1.48 * float(np.median(np.abs(heights[valid]))))
    soft, cover = (
        cv2.GaussianBlur(each, (0, 0), max(_SMOOTH / cell, 1.0))
        for each in (heights.clip(-limit, limit) * valid, valid.astype(np.float32))
    )
    soft = np.where(valid, soft / np.maximum(cover, 0.7), np.nan)
    return Relief(soft / max(_LEAST, _SPREADS * 1.48 * np.nanmedian(np.abs(soft))), pixels, cell, face < BOTTOM)


def reliefs(frame: Frame, box: Box) -> list[Relief]:
    """Of the faces that the camera sees well. The box is in its frame, with z up."""
    return [relief for face in range(6) if (relief := _relief(frame, box, face))]
