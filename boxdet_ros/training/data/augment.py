"""Random training windows: scale, turn, flip, crop, mosaic and occlusion."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import enclosing_rectangles
from boxdet_ros.datasets.labelled import Sample, depth_of
from boxdet_ros.detection import vectors
from boxdet_ros.detection.letterbox import PAD_VALUE, resize
from boxdet_ros.detection.relief import encode_relief, no_relief
from boxdet_ros.io.files import read_photo
from boxdet_ros.training.data.lighting import relight
from boxdet_ros.training.data.targets import region_codes, wanted_maps

Rng = np.random.Generator
_SCALES = (0.55, 1.3)  # of the size that the photo would have at inference
_MOSAIC_SHARE, _TURNED_SHARE, _OCCLUDED_SHARE = 0.12, 0.2, 0.15
_TURNED_FRAMES = 0.8  # a recording shows its load at one angle, and the next load may lie at any
_BENT_SHARE = 0.3
_NO_DEPTH_SHARE, _DARK_SHARE = 0.12, 0.04  # of RGB-D frames, so that one model serves photos and the dark too
_OCCLUDED_AREA = (0.05, 0.25)
_KEPT_AREA = 0.2  # a label cut to less than this share by the window is dropped, and its place marked incomplete
_MIN_SIDE_PX = 5


class Labels(NamedTuple):
    """One window's labels: `xyxy` (N, 4) pixels and `classes` (N,).

    `faces` (N,) marks those that may leave out a carton's sides. `vectors` and `known` (N, 17) give the rotated boxes,
    as `vectors.encode` does. `incomplete` (M, 4) bounds areas with labels missing.
    """

    xyxy: Array
    classes: Array
    faces: Array
    vectors: Array
    known: Array
    incomplete: Array


class Window(NamedTuple):
    """An (H, W, 3) image with its labels. For a network with outlines, its `relief` and `targets.wanted_maps` too."""

    image: Array
    labels: Labels
    relief: Array | None = None
    maps: Array | None = None


def _bend(rng: Rng, height: int, width: int) -> Array:
    """(2, H, W) places to read, which bend lines by about a pixel, as wear does to cartons and no renderer does."""
    shift = cv2.resize(rng.normal(0, 0.7, (height // 20 + 2, width // 20 + 2, 2)).astype(np.float32), (width, height))
    shift[..., 0] += np.arange(width)
    shift[..., 1] += np.arange(height)[:, None]
    return shift.transpose(2, 0, 1).copy()


def occlude(image: Array, box: Array, rng: Rng) -> None:
    """Cover 5 to 25 % of a box with a rectangle of one colour."""
    share = rng.uniform(*_OCCLUDED_AREA) ** (np.array([0.5, 0.5]) + rng.uniform(-0.4, 0.4) * np.array([1, -1]))
    start = box[:2] + rng.random(2) * (1 - share) * (box[2:] - box[:2])
    (x1, y1), (x2, y2) = start.round().astype(int), (start + share * (box[2:] - box[:2])).round().astype(int)
    image[y1:y2, x1:x2] = (rng.uniform(0, 255) + rng.normal(0, 40, 3)).clip(0, 255)


def _orientation(sample: Sample, rng: Rng) -> Array:
    """A random (2, 2) flip and turn. A plain box says nothing of the outline, so it turns by right angles only."""
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < (_TURNED_FRAMES if sample.rgbd else _TURNED_SHARE) else 0.0
    if not sample.faces and len(sample.outlines) < len(sample.xyxy):
        angle = np.round(angle / np.pi) * np.pi / 2
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (rng.choice([-1, 1]), 1)


def _labels(sample: Sample, shapes: list[Array], cell: Array) -> Labels:
    """Cut the sample's `shapes`, in the window's pixels, to the `cell` (x1, y1, x2, y2) that shows them."""
    frame = cell[[[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float32)
    rows, kept, boxes, incomplete = [], [], [], [cell] if sample.incomplete else []
    for row, shape in enumerate(shapes):
        whole = shape.astype(np.float32)
        area, cut = cv2.intersectConvexConvex(whole, frame)
        if area > 0:
            box = np.concatenate([cut[:, 0].min(axis=0), cut[:, 0].max(axis=0)]).clip(
                cell[[0, 1] * 2], cell[[2, 3] * 2]
            )
            if area >= _KEPT_AREA * cv2.contourArea(whole) and (box[2:] - box[:2]).min() >= _MIN_SIDE_PX:
                rows.append(row)
                kept.append(cut[:, 0])
                boxes.append(box)
            else:
                incomplete.append(box)
    xyxy = np.reshape(boxes, (-1, 4))
    wanted, known = vectors.encode(xyxy, enclosing_rectangles(kept))
    known *= np.array([sample.faces or row in sample.outlines for row in rows])[:, None]
    return Labels(
        xyxy,
        sample.classes[rows],
        np.full(len(rows), sample.faces, bool),
        wanted,
        known,
        np.array(incomplete, float).reshape(-1, 4),
    )


def _placing(sample: Sample, photo: Array, imgsz: int, room: Array, rng: Rng | None) -> tuple[Array, Array, Array]:
    """The size (2,) that the photo is scaled to, and the turn (2, 2) and shift (2,) that then put it in `room`."""
    scale, turn, focus = np.full(2, imgsz / max(photo.shape[:2])), np.eye(2), np.full(2, 0.5)
    if rng is not None:
        scale *= np.exp(rng.uniform(*np.log(_SCALES)) + rng.normal(0, 0.09) * np.array([1, -1]))
        turn, focus = _orientation(sample, rng), rng.random(2)
        if len(sample.xyxy) and rng.random() < 0.75:
            focus = sample.xyxy[rng.integers(len(sample.xyxy))].reshape(2, 2).mean(axis=0) + rng.normal(0, 0.1, 2)
    size = np.maximum(photo.shape[1::-1] * scale, 2).astype(int)
    focus = (focus * size).clip(np.minimum(room / 2, size - room / 2), np.maximum(room / 2, size - room / 2))
    return size, turn, np.round(room / 2 - turn @ focus)


def _motion(linear: Array, shift: Array) -> Array:
    """(2, 3) for OpenCV, which counts from the middle of the first pixel; labels count from its corner."""
    return np.c_[linear, shift + linear.sum(axis=1) / 2 - 0.5]


def _tile(sample: Sample, imgsz: int, cell: Array, outlines: bool, rng: Rng | None, lit: bool = False) -> Window:
    """The `cell` of a window, from one photo; with no `rng`, from its middle. `lit` adds random light."""
    photo, room = read_photo(sample.image), cell[2:] - cell[:2]
    size, turn, shift = _placing(sample, photo, imgsz, room, rng)
    labels = _labels(sample, [(shape * size) @ turn.T + shift + cell[:2] for shape in sample.shapes], cell)
    image = cv2.warpAffine(
        resize(photo, *size.tolist()), _motion(turn, shift), room.tolist(), borderValue=(PAD_VALUE,) * 3
    )
    image = relight(image, rng) if lit and rng is not None else image
    bend = _bend(rng, *image.shape[:2]) if rng is not None and rng.random() < _BENT_SHARE else None

    def bent(pixels: Array, method: int) -> Array:
        return pixels if bend is None else cv2.remap(pixels, bend[0], bend[1], method, borderMode=cv2.BORDER_REPLICATE)

    if not outlines:
        return Window(bent(image, cv2.INTER_LINEAR), labels)
    motion, luck = _motion(turn * size / photo.shape[1::-1], shift), 0.5 if rng is None else rng.random()
    codes = cv2.warpAffine(region_codes(sample, photo.shape), motion, room.tolist(), flags=cv2.INTER_NEAREST)
    relief = no_relief(image.shape)
    if luck > _NO_DEPTH_SHARE and (depth := depth_of(sample, photo.shape)):
        relief = encode_relief(*depth, cv2.invertAffineTransform(motion), image.shape)
        if rng is not None and luck > 1 - _DARK_SHARE:
            image = rng.integers(0, rng.integers(1, 12), image.shape, np.uint8) + np.uint8(130 * rng.random() ** 3)
    return Window(bent(image, cv2.INTER_LINEAR), labels, relief, wanted_maps(bent(codes, cv2.INTER_NEAREST)))


def plain_window(sample: Sample, imgsz: int, outlines: bool = False) -> Window:
    """The whole photo in an (imgsz, imgsz, 3) image, with no augmentation."""
    return _tile(sample, imgsz, np.array([0, 0, imgsz, imgsz]), outlines, None)


def training_window(
    first: Sample, pool: Sequence[Sample], imgsz: int, side: int, rng: Rng, harsh: bool = True, outlines: bool = False
) -> Window:
    """A window of (side, side). Some `harsh` ones are occluded, or mosaics with photos of `pool`."""
    if harsh and first.rgbd is None and rng.random() < _MOSAIC_SHARE:
        x, y = 2 * (rng.uniform(0.35, 0.65, 2) * side / 2).astype(int)
        cells = np.array([(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)])
        samples = [first, *(pool[i] for i in rng.integers(len(pool), size=3))]
        tiles = [_tile(s, imgsz * 2 // 3, cell, outlines, rng, True) for s, cell in zip(samples, cells, strict=True)]
        images, labels, *dense = zip(*tiles, strict=True)
        image, *joined = (
            np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])]) for parts in (images, *dense[: 2 * outlines])
        )
        return Window(image, Labels(*map(np.concatenate, zip(*labels, strict=True))), *joined)
    window = _tile(first, imgsz, np.array([0, 0, side, side]), outlines, rng, harsh or rng.random() < 0.4)
    if harsh and first.rgbd is None and rng.random() < _OCCLUDED_SHARE:
        for box in window.labels.xyxy[rng.random(len(window.labels.xyxy)) < 0.4]:
            occlude(window.image, box, rng)
    return window
