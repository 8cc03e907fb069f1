"""The coarse cloud as seen from straight above, and what the colour of a large level rectangle says of it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.surface import Kind, Surface
from boxdet_ros.core.transform import level_axes
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.planes import typical_tolerance

UPWARD = 0.7
_MIN_HEIGHT = 0.02  # of a thing on a surface
_INSET, _PATCH_PX = 0.82, 192  # the part of a rectangle whose colour is read
_LINE = 0.045  # a gap between two cartons is this much darker than both, over a part of the rectangle
_MARK, _MAX_MARKED = 0.12, 0.004  # of tape or print: change of brightness, and share of the area
_GRAIN, _ONE_WAY = 0.008, 2.0  # of wood: change across the boards, and its ratio to that along them
_SLITS = 4  # lines that run one way; cartons that narrow would not be as long as a pallet


class Overhead(NamedTuple):
    """The columns of `axes` are two level directions and up. For each cell of the cloud: `places` (.., 3) along them,
    with heights from the floor if there is one, at `base`; whether it is `free` of any box; and whether also `level`.

    `z` is the typical distance, `cell` the size of one there, and `margin` the least height that stands out.
    """

    axes: Array
    base: float
    places: Array
    free: Array
    level: Array
    z: float
    cell: float
    margin: float

    @classmethod
    def of(cls, frame: Frame, cloud: Cloud, ground: Ground) -> "Overhead":
        """Where up is unknown, the camera is taken to look down."""
        depths = cloud.points[::4, ::4, 2]
        depths = np.sort(depths[depths > 0]) if depths.any() else np.ones(1)
        up = ground.floor.normal if ground.floor else np.array([0.0, 0.0, -1.0]) if ground.up is None else ground.up
        z, axes, base = float(depths[len(depths) // 2]), level_axes(up), ground.level or 0.0
        places = (cloud.points.reshape(-1, 3) @ axes).reshape(cloud.points.shape)
        places[..., 2] -= base
        free, margin = (cloud.owners < 0) & (cloud.points[..., 2] > 0), max(_MIN_HEIGHT, 1.5 * typical_tolerance(z))
        level = free & (cloud.normals.reshape(-1, 3) @ up > UPWARD).reshape(free.shape)
        return cls(axes, base, places, free, level, z, z * cloud.stride / frame.camera.fx, margin)

    @property
    def heights(self) -> Array:
        """Of each cell."""
        return self.places[..., 2]

    def enclose(self, kind: Kind, places: Array, top: float, height: float) -> Surface:
        """The least level cuboid around (N, 2 or 3) places."""
        middle, sides, degrees = cv2.minAreaRect(np.ascontiguousarray(places[:, :2], np.float32))
        turn = math.remainder(math.radians(degrees + 90 * (sides[1] > sides[0])), math.pi)
        cosine, sine = math.cos(turn), math.sin(turn)
        rotation = self.axes @ [[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]]
        size = np.array([max(sides), min(sides), height])
        return Surface(kind, self.axes @ (*middle, self.base + top - height / 2), rotation, size)


class Finish(NamedTuple):
    """A surface is `blank` with no tape, print, gaps or grain; and `boards` if all of those run one way, as in wood."""

    blank: bool
    boards: bool


def _has_lines(strips: Array) -> bool:
    dips = np.minimum(strips[:, :-6], strips[:, 6:]) - strips[:, 3:-3]
    return int((dips.max(axis=1) > _LINE).sum()) > 1


def _count_lines(profile: Array) -> int:
    """Dark ones and light ones."""
    off = np.abs(profile - np.median(sliding_window_view(np.pad(profile, 7, "edge"), 15), axis=1)) > _LINE
    return int(np.count_nonzero(off[1:] & ~off[:-1]))


def finish(frame: Frame, top: Array, rotation: Array, sides: Array) -> Finish:
    """Of the rectangle with its middle at `top`, and two `sides` along the first columns of `rotation`."""
    steps = rotation[:, :2] * sides[:2] * _INSET
    image_from_patch = frame.camera.matrix @ np.c_[steps / _PATCH_PX, top - steps.sum(axis=1) / 2]
    patch = cv2.warpPerspective(
        frame.color,
        image_from_patch,
        (_PATCH_PX, _PATCH_PX),
        flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    light = np.log(patch.sum(axis=2, dtype=np.float32) + 30)
    # Averaged along its way, a line stands out of the noise; the edge of a shadow is a step, and no dip.
    parts = [turned.reshape(6, -1, _PATCH_PX) for turned in (light, light.T)]
    strips = [part.mean(axis=1) for part in parts]
    grain = [float(np.median(np.abs(each[:, 4:] - each[:, :-4]))) for each in strips]
    soft = cv2.blur(light, (3, 3))
    marked = (np.abs(soft - cv2.medianBlur(soft[::4, ::4], 5).repeat(4, 0).repeat(4, 1)) > _MARK).mean() > _MAX_MARKED
    slits = [_count_lines(each.mean(axis=0)) for each in strips]
    across = int((slits[1], grain[1]) > (slits[0], grain[0]))
    boards = grain[across] > max(_GRAIN, _ONE_WAY * grain[1 - across]) or slits[across] >= _SLITS
    # A deck's runners show only in its slits, which a median leaves out.
    boards = boards and not _has_lines(np.median(parts[1 - across], axis=1))
    return Finish(not (marked or boards or any(map(_has_lines, strips))), boards)
