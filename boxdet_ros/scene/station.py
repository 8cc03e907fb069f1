"""A frame against the reference of its empty station: what belongs there, and whether the camera has moved."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Rejection
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import as_solids
from boxdet_ros.core.station import Station
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.draft import Fitted
from boxdet_ros.scene.evidence import face_states
from boxdet_ros.scene.planes import typical_tolerance
from boxdet_ros.scene.space import View

WIDTH_PX = 320  # of a reference
_REMEDY = "put it back, or run `boxdet setup` again"
_SAME_LENS = 0.01  # of the image's width
_THINNEST = 0.012
_FIXED = 0.7  # of a face, on the reference
_CORNERS, _MIN_CORNERS, _SHARP = 80, 8, 2e-4
_STILL_PX, _FEW_STILL = 0.7, 0.15  # in the reference's pixels; share of the corners in view
_MIN_CELLS, _GONE, _SHIFTED = 200, 0.3, 0.6  # of the surroundings: share that is further off; tolerances
_NEAR_MISS = 8  # tolerances; a cell that is off by more shows something else
_RECOLOURED = 0.15


class Comparison(NamedTuple):
    """For each cell of a cloud: whether it shows the `same` as the reference, whether that has depth there and is
    `known`, whether it is where loads go, `on_support`, and whether it is `recoloured`.
    """

    same: Array
    known: Array
    on_support: Array
    recoloured: Array


def reduced(camera: Camera) -> Camera:
    """The camera of its reference."""
    scale = WIDTH_PX / camera.width
    centre = (np.array([camera.cx, camera.cy]) + 0.5) * scale - 0.5
    return Camera(WIDTH_PX, round(camera.height * scale), camera.fx * scale, camera.fy * scale, *centre.tolist())


def _relief(color: Array) -> Array:
    """Local contrast, which stays when the light changes."""
    grey = cv2.GaussianBlur(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20, (3, 3), 0.8)
    return cv2.convertScaleAbs(cv2.divide(grey, cv2.blur(grey, (25, 25))), alpha=128)


class Reference:
    """A `Station`, ready to compare frames with."""

    def __init__(self, station: Station) -> None:
        self.station, self._view = station, View(station.depth, station.color, station.camera.intrinsics)
        # Edges in depth flicker by a pixel or two, so each pixel has a range.
        depth, near = station.depth, np.ones((5, 5), np.uint8)
        self._range = cv2.erode(np.where(depth > 0, depth, np.float32(np.inf)), near), cv2.dilate(depth, near)
        sight = station.camera.points(np.ones_like(depth))
        self._on_support = station.support.covers(
            sight * (station.level / np.minimum(sight @ station.up, -1e-3))[..., None]
        )
        # Belts run and pallets are changed, so only what is around them tells where the camera is.
        self._around = cv2.dilate(self._on_support.view(np.uint8), near, iterations=3) == 0
        v, u = self._witnesses = tuple(3 * side for side in np.nonzero((self._around & (depth > 0))[::3, ::3]))
        self._slack = typical_tolerance(depth[v, u]) + (self._range[1] - self._range[0])[v, u] / 4
        self._relief = _relief(station.color)
        mask = (self._around & (cv2.cornerMinEigenVal(self._relief, 5) > _SHARP)).view(np.uint8)
        corners = cv2.goodFeaturesToTrack(self._relief, _CORNERS, 0.02, 10, mask=mask, blockSize=5)
        self._corners = np.empty((0, 2), np.float32) if corners is None else corners[:, 0]

    def compare(self, frame: Frame, cloud: Cloud) -> Comparison:
        """Raises a `FrameError` if the camera is another, or has moved."""
        station, lens = self.station, reduced(frame.camera)
        if lens.height != station.camera.height or (
            np.abs(np.subtract(lens.intrinsics, station.camera.intrinsics)).max() > _SAME_LENS * WIDTH_PX
        ):
            raise FrameError("camera_moved", f"the camera's lens or crop is not that of the station; {_REMEDY}")
        scale, (rows, columns) = cloud.stride * WIDTH_PX / frame.camera.width, cloud.owners.shape
        offset = 0.5 * scale / cloud.stride
        v, u = (
            (np.arange(n) * scale + offset).astype(int).clip(max=side - 1)
            for n, side in zip((rows, columns), station.depth.shape, strict=True)
        )
        cells, z = np.ix_(v, u), cloud.points[..., 2]
        slack = np.maximum(_THINNEST, typical_tolerance(z))
        nearer, further = (z > 0) & (z < self._range[0][cells] - slack), z > self._range[1][cells] + slack
        known, color = (
            station.depth[cells] > 0,
            cv2.resize(frame.color, station.depth.shape[::-1], interpolation=cv2.INTER_AREA),
        )
        self._check_depth(cv2.resize(frame.depth, station.depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
        self._check_colour(color, cv2.resize((nearer & known).view(np.uint8), station.depth.shape[::-1]))
        ratios = np.log((color[cells] + np.float32(10)) / (station.color[cells] + np.float32(10)))
        recoloured = np.abs(ratios - np.median(ratios[self._around[cells] | ~self._around.any()], axis=0)).max(axis=2)
        return Comparison((z > 0) & ~nearer & ~further, known, self._on_support[cells], recoloured > _RECOLOURED)

    def _check_depth(self, depth: Array) -> None:
        """Loads only bring things nearer. A camera that has tilted or risen changes every distance a little."""
        v, u = self._witnesses
        z, was = depth[v, u], self.station.depth[v, u]
        misses = np.where(z > 0, (z - was) / self._slack, np.nan)
        if (z > 0).sum() > _MIN_CELLS and (misses > _NEAR_MISS / 2).sum() > _GONE * (z > 0).sum():
            raise FrameError("camera_moved", f"the station is further off than in its reference; {_REMEDY}")
        # By quarters of the image, whose medians a few things on the floor do not move.
        quarters = np.where(np.abs(misses) < _NEAR_MISS, 2 * (2 * v > len(depth)) + (2 * u > WIDTH_PX), -1)
        shifts = [abs(np.median(part)) for n in range(4) if len(part := misses[quarters == n]) > _MIN_CELLS / 2]
        if sum(shift > _SHIFTED for shift in shifts) > 1:
            mm = 1e3 * max(shifts) * np.median(self._slack)
            raise FrameError(
                "camera_moved", f"the station lies {mm:.0f} mm off its reference; the camera has moved: {_REMEDY}"
            )

    def _check_colour(self, color: Array, covered: Array) -> None:
        """A slide along a flat floor, or a turn above it, shows in colour alone."""
        u, v = self._corners.astype(int).T
        corners, relief = self._corners[cv2.dilate(covered, np.ones((11, 11), np.uint8))[v, u] == 0], _relief(color)
        if len(corners) < _MIN_CORNERS or relief.std() < self._relief.std() / 2:  # too dark to tell
            return
        found, tracked, _ = cv2.calcOpticalFlowPyrLK(self._relief, relief, corners, None, winSize=(13, 13), maxLevel=2)  # type: ignore[call-overload]
        shifts = np.where(tracked[:, 0], np.hypot(*(found - corners).T), math.inf)
        if (shifts < _STILL_PX).mean() < _FEW_STILL:
            raise FrameError(
                "camera_moved", f"the station is not where its reference shows it; the camera has moved: {_REMEDY}"
            )

    def without_fixtures(self, fitted: list[Fitted]) -> tuple[list[Fitted], list[Rejection]]:
        """The fits that are not of the station, and the others as rejections."""
        boxes = [each.box for each in fitted]
        margins = np.array([max(_THINNEST, box.tolerance) for box in boxes])
        seen = face_states(self._view, as_solids(boxes), np.array([box.main_face for box in boxes], int), margins)
        fixed = (seen.surface > _FIXED * (1 - seen.unknown)) & (seen.unknown < _FIXED)
        kept = [each for each, known in zip(fitted, fixed, strict=True) if not known]
        return kept, [Rejection(boxes[i].roi, Reason.STATION) for i in np.flatnonzero(fixed)]
