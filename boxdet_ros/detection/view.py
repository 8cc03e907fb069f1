"""Which part of a frame the network looks at, and how closely."""

import math
from typing import NamedTuple

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.solids import window
from boxdet_ros.detection.letterbox import excess

_OVERHANG = 0.3  # how far a carton whose centre is in the workspace may reach out of it
_STEPS, _SAMPLES = 8, 8  # a view's sides lie on a grid of steps, so that a moving camera gives few input sizes
_AROUND = 4.0  # the least view around RoIs, in their sides, which keeps them at a scale that the network knows
_SOME_DEPTH = 0.02  # of a strip of the image
_USUAL_ASPECT = 4 / 3  # a squarer view gets no more pixels than one of this shape
_NEAR_M, _NEAR_ZOOM = 0.45, 0.875  # in a view narrower than this, the smallest carton needs fewer pixels
_MARGIN, _FINE_STEPS = 0.025, 32  # around things, of a view's longer side; and the grid that this ends on
_LEAST = 0.55  # of a view's longer side: the network was trained on no smaller windows


class View(NamedTuple):
    """`xyxy` in pixels, and the network's input size as a multiple of its usual one."""

    xyxy: tuple[int, int, int, int]
    zoom: float

    @classmethod
    def whole(cls, image: Array) -> "View":
        """All of it, at the usual size."""
        return cls((0, 0, image.shape[1], image.shape[0]), 1.0)

    def narrowed(self, things: tuple[int, int, int, int]) -> "View":
        """The part that holds these bounds and enough of their surroundings, at the same scale."""
        whole, bounds = np.reshape(self.xyxy, (2, 2)), np.reshape(things, (2, 2))
        size = whole[1] - whole[0]
        half = np.maximum((bounds[1] - bounds[0]) / 2 + _MARGIN * size.max(), _LEAST * size.max() / 2).clip(
            max=size / 2
        )
        shares = ((bounds.mean(axis=0) - whole[0]).clip(half, size - half) + half * np.array([[-1], [1]])) / size
        steps = np.array([np.floor(shares[0] * _FINE_STEPS), np.ceil(shares[1] * _FINE_STEPS)]).clip(0, _FINE_STEPS)
        (x1, y1), (x2, y2) = (whole[0] + steps * size / _FINE_STEPS).round().astype(int).tolist()
        scale = self.zoom * excess(*size.tolist()) / int(size.max())
        return View((x1, y1, x2, y2), scale * max(x2 - x1, y2 - y1) / excess(x2 - x1, y2 - y1))


def _span(valid: Array) -> tuple[int, int]:
    """The steps along the rows of a sampled image within which there is depth."""
    columns = np.flatnonzero(valid.mean(axis=0) > _SOME_DEPTH)
    if not len(columns):
        return 0, _STEPS
    return max((columns[0] - 1) // _SAMPLES, 0), min((columns[-1] + 1) // _SAMPLES + 1, _STEPS)


def _zoom(width: int, height: int) -> float:
    return math.sqrt(min(1.0, max(width / height, height / width) / _USUAL_ASPECT))


def view_around(image: Array, xyxy: Array) -> View:
    """What holds these (N, 4) RoIs and some of their surroundings."""
    size = np.array(image.shape[1::-1])
    corners = np.nan_to_num(xyxy).reshape(-1, 2, 2).clip(0, size)
    side = float(np.median((corners[:, 1] - corners[:, 0]).max(axis=1)))
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    margin, step = np.maximum(side / 4, (_AROUND * side - (high - low)) / 2) + 1, size / _STEPS
    cells = np.array([np.floor((low - margin) / step), np.ceil((high + margin) / step)]).clip(0, _STEPS)
    (x1, y1), (x2, y2) = (cells * step).round().astype(int).tolist()
    return View((x1, y1, x2, y2), _zoom(x2 - x1, y2 - y1))


def choose_view(frame: Frame, workspace: Array) -> View:
    """What has depth and shows the `workspace`, which is (0 or 1, 5, 3) in the camera frame."""
    camera, places = frame.camera, (np.arange(_STEPS * _SAMPLES) + 0.5) / (_STEPS * _SAMPLES)
    z = frame.depth[(places * camera.height).astype(int)][:, (places * camera.width).astype(int)]
    cells, step = np.transpose([_span(z > 0), _span(z.T > 0)]), np.array([camera.width, camera.height]) / _STEPS
    for solid in workspace:
        low, high = np.reshape(window(solid, camera.intrinsics, _OVERHANG, camera.height, camera.width), (2, 2)) / step
        both = np.array([np.maximum(np.floor(low), cells[0]), np.minimum(np.ceil(high), cells[1])], int)
        cells = both if (both[1] > both[0]).all() else cells
    (x1, y1), (x2, y2) = (cells * step).round().astype(int).tolist()
    z = z[slice(*cells[:, 1] * _SAMPLES), slice(*cells[:, 0] * _SAMPLES)]
    near = np.count_nonzero(z * max(x2 - x1, y2 - y1) > _NEAR_M * camera.fx) < np.count_nonzero(z) / 4
    return View((x1, y1, x2, y2), _zoom(x2 - x1, y2 - y1) * (_NEAR_ZOOM if near else 1.0))
