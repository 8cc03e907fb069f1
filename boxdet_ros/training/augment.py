"""Random training windows: scale, crop, flip, mosaic, and the faults of cheap cameras in poor light."""

from collections.abc import Sequence

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.detection.letterbox import PAD_VALUE, resize
from boxdet_ros.io.dataset import Sample
from boxdet_ros.io.files import read_photo

Rng = np.random.Generator
_SCALES = (0.5, 1.25)  # of the size that the photo would have at inference
_MOSAIC_SHARE = 0.15
_KEPT_AREA = 0.2  # a label cut to less than this share by the window is dropped, and its place marked incomplete
_MIN_SIDE_PX = 5
_LUMA = np.tile([0.3, 0.59, 0.11], (3, 1))


def _relight(image: Array, rng: Rng) -> Array:
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.5, 1.4)
    cast = np.exp(rng.normal(0, 0.06, (3, 1))) if saturation else 1.0
    image = cv2.transform(image, cast * (saturation * np.eye(3) + (1 - saturation) * _LUMA))
    gain = rng.uniform(0.25, 0.7) if rng.random() < 0.15 else rng.uniform(0.75, 1.3)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25)) * 255 * gain + rng.uniform(-8, 14)
    image = cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.2:
        image = cv2.blur(image, (int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 3]))))
    if rng.random() < 0.2:
        grain = rng.integers(0, 256, image.shape, dtype=np.uint8)
        strength = rng.uniform(0.02, 0.12)
        image = cv2.addWeighted(image, 1, grain, strength, -128 * strength)
    return image


def _warp(image: Array, rng: Rng) -> Array:
    """Bend lines by about a pixel, as wear does to cartons and no renderer does."""
    height, width = image.shape[:2]
    shift = cv2.resize(rng.normal(0, 0.8, (height // 20 + 2, width // 20 + 2, 2)).astype(np.float32), (width, height))
    shift[..., 0] += np.arange(width)
    shift[..., 1] += np.arange(height)[:, None]
    return cv2.remap(image, shift, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _tile(sample: Sample, imgsz: int, window: Array, corner: Array, rng: Rng) -> tuple[Array, Array, Array]:
    """Fill `window`, a view whose top left is at `corner`, from one photo.

    Returns boxes, classes and incomplete areas.
    """
    photo, room = read_photo(sample.image), np.array(window.shape[1::-1])
    scale = (
        imgsz / max(photo.shape[:2]) * np.exp(rng.uniform(*np.log(_SCALES)) + rng.normal(0, 0.09) * np.array([1, -1]))
    )
    size = np.maximum(photo.shape[1::-1] * scale, 2).astype(int)
    photo, xyxy = resize(photo, *size.tolist()), sample.xyxy * np.tile(size, 2)
    if rng.random() < 0.5:
        photo, xyxy = cv2.flip(photo, 1), xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (size[0], 0, size[0], 0)
    focus = rng.random(2) * size
    if len(xyxy) and rng.random() < 0.75:
        focus = xyxy[rng.integers(len(xyxy))].reshape(2, 2).mean(axis=0) + rng.normal(0, 0.15, 2) * room
    shift = (room / 2 - focus).clip(np.minimum(room - size, 0), np.maximum(room - size, 0)).astype(int)
    (x1, y1), (x2, y2) = np.maximum(shift, 0), np.minimum(shift + size, room)
    window[y1:y2, x1:x2] = _relight(photo[y1 - shift[1] : y2 - shift[1], x1 - shift[0] : x2 - shift[0]], rng)

    cut = (xyxy + np.tile(shift, 2)).clip(0, np.tile(room, 2))
    sides = cut[:, 2:] - cut[:, :2]
    kept = (sides.prod(axis=1) >= _KEPT_AREA * (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1)) & (
        sides.min(axis=1) >= _MIN_SIDE_PX
    )
    incomplete = np.array([[x1, y1, x2, y2]]) if sample.incomplete else cut[~kept]
    return cut[kept] + np.tile(corner, 2), sample.classes[kept], incomplete + np.tile(corner, 2)


def training_window(
    first: Sample, pool: Sequence[Sample], imgsz: int, side: int, rng: Rng
) -> tuple[Array, Array, Array, Array]:
    """A (side, side, 3) image with boxes, classes and incomplete areas.

    Some are mosaics that add three photos of `pool`.
    """
    image = np.full((side, side, 3), PAD_VALUE, np.uint8)
    x, y = (rng.uniform(0.35, 0.65, 2) * side).astype(int) if rng.random() < _MOSAIC_SHARE else (side, side)
    cells = [(left, top, right, bottom) for left, right in ((0, x), (x, side)) for top, bottom in ((0, y), (y, side))]
    tiles = [
        _tile(
            pool[int(rng.integers(len(pool)))] if i else first,
            imgsz if x == side else imgsz * 2 // 3,
            image[top:bottom, left:right],
            np.array([left, top]),
            rng,
        )
        for i, (left, top, right, bottom) in enumerate(cells)
        if right > left and bottom > top
    ]
    xyxy, classes, incomplete = (np.concatenate(column) for column in zip(*tiles, strict=True))
    return (
        _warp(image, rng) if rng.random() < 0.35 else image,
        xyxy.astype(np.float32),
        classes,
        incomplete.astype(np.float32),
    )
