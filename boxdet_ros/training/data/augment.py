"""Random training windows: scale, turn, flip, crop, mosaic and occlusion."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import enclosing_rectangles
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.detection import vectors
from boxdet_ros.detection.letterbox import PAD_VALUE, resize
from boxdet_ros.io.files import read_photo
from boxdet_ros.training.data.lighting import relight

Rng = np.random.Generator
_SCALES = (0.55, 1.3)  # of the size that the photo would have at inference
_MOSAIC_SHARE, _TURNED_SHARE, _OCCLUDED_SHARE = 0.12, 0.2, 0.15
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


def _warp(image: Array, rng: Rng) -> Array:
    """Bend lines by about a pixel, as wear does to cartons and no renderer does."""
    height, width = image.shape[:2]
    shift = cv2.resize(rng.normal(0, 0.8, (height // 20 + 2, width // 20 + 2, 2)).astype(np.float32), (width, height))
    shift[..., 0] += np.arange(width)
    shift[..., 1] += np.arange(height)[:, None]
    return cv2.remap(image, shift, np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def occlude(image: Array, box: Array, rng: Rng) -> None:
    """Cover 5 to 25 % of a box with a rectangle of one colour."""
    share = rng.uniform(*_OCCLUDED_AREA) ** (np.array([0.5, 0.5]) + rng.uniform(-0.4, 0.4) * np.array([1, -1]))
    start = box[:2] + rng.random(2) * (1 - share) * (box[2:] - box[:2])
    (x1, y1), (x2, y2) = start.round().astype(int), (start + share * (box[2:] - box[:2])).round().astype(int)
    image[y1:y2, x1:x2] = (rng.uniform(0, 255) + rng.normal(0, 40, 3)).clip(0, 255)


def _orientation(sample: Sample, rng: Rng) -> Array:
    """A random (2, 2) flip and turn. A plain box says nothing of the outline, so it turns by right angles only."""
    angle = rng.uniform(-np.pi, np.pi) if rng.random() < _TURNED_SHARE else 0.0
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
        np.full(len(rows), sample.faces),
        wanted,
        known,
        np.array(incomplete, float).reshape(-1, 4),
    )


def _tile(sample: Sample, imgsz: int, image: Array, cell: Array, rng: Rng | None, lit: bool = False) -> Labels:
    """Fill the `cell` of `image` from one photo; with no `rng`, from its middle. `lit` adds random light."""
    photo, room = read_photo(sample.image), cell[2:] - cell[:2]
    scale, turn, focus = np.full(2, imgsz / max(photo.shape[:2])), np.eye(2), np.full(2, 0.5)
    if rng is not None:
        scale *= np.exp(rng.uniform(*np.log(_SCALES)) + rng.normal(0, 0.09) * np.array([1, -1]))
        turn, focus = _orientation(sample, rng), rng.random(2)
        if len(sample.xyxy) and rng.random() < 0.75:
            focus = sample.xyxy[rng.integers(len(sample.xyxy))].reshape(2, 2).mean(axis=0) + rng.normal(0, 0.1, 2)
    size = np.maximum(photo.shape[1::-1] * scale, 2).astype(int)
    focus = (focus * size).clip(np.minimum(room / 2, size - room / 2), np.maximum(room / 2, size - room / 2))
    shift = np.round(room / 2 - turn @ focus)
    # OpenCV counts from the middle of the first pixel; labels count from its corner.
    motion = np.c_[turn, shift + turn.sum(axis=1) / 2 - 0.5]
    part = cv2.warpAffine(resize(photo, *size.tolist()), motion, room.tolist(), borderValue=(PAD_VALUE,) * 3)
    image[cell[1] : cell[3], cell[0] : cell[2]] = relight(part, rng) if lit and rng is not None else part
    return _labels(sample, [(shape * size) @ turn.T + shift + cell[:2] for shape in sample.shapes], cell)


def plain_window(sample: Sample, imgsz: int) -> tuple[Array, Labels]:
    """The whole photo in an (imgsz, imgsz, 3) image, with no augmentation."""
    image = np.empty((imgsz, imgsz, 3), np.uint8)
    return image, _tile(sample, imgsz, image, np.array([0, 0, imgsz, imgsz]), None)


def training_window(
    first: Sample, pool: Sequence[Sample], imgsz: int, side: int, rng: Rng, harsh: bool = True
) -> tuple[Array, Labels]:
    """A (side, side, 3) image with its labels. Some `harsh` ones are occluded, or mosaics with photos of `pool`."""
    image = np.empty((side, side, 3), np.uint8)
    x, y = (rng.uniform(0.35, 0.65, 2) * side).astype(int) if harsh and rng.random() < _MOSAIC_SHARE else (side, side)
    cells = [(left, top, right, bottom) for left, right in ((0, x), (x, side)) for top, bottom in ((0, y), (y, side))]
    scaled = imgsz if x == side else imgsz * 2 // 3
    tiles = [
        _tile(
            pool[int(rng.integers(len(pool)))] if i else first,
            scaled,
            image,
            np.array(cell),
            rng,
            harsh or rng.random() < 0.4,
        )
        for i, cell in enumerate(cells)
        if cell[2] > cell[0] and cell[3] > cell[1]
    ]
    labels = Labels(*(np.concatenate(column) for column in zip(*tiles, strict=True)))
    if harsh and rng.random() < _OCCLUDED_SHARE:
        for box in labels.xyxy[rng.random(len(labels.xyxy)) < 0.4]:
            occlude(image, box, rng)
    return _warp(image, rng) if rng.random() < 0.35 else image, labels
