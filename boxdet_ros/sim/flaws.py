"""Tears, scratches, holes, dents and loose objects, painted on a carton's face in its colour and its depth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.retail import retail_face
from boxdet_ros.sim.textures import Photos, imprint, photo_crop, smooth_noise, some_ink, write

Rng = np.random.Generator
MARK = "mark"
_SIDE = 160  # of the square that a flaw is drawn in
_MIDDLE = np.full(2, _SIDE / 2)
_MIN_LABEL_PX = 6
_THROUGH = 0.8  # how far behind a hole the contents lie


class Depth(NamedTuple):
    """(H, W) uint16, and the focal length."""

    mm: Array
    focal_px: float


@dataclass
class _Drawing:
    """The surface is multiplied by `shade`, then covered by `paint` where `cover` is 1. It rises by `rise`, in
    shares of the flaw's length.
    """

    shade: Array = field(default_factory=lambda: np.ones((_SIDE, _SIDE), np.float32))
    cover: Array = field(default_factory=lambda: np.zeros((_SIDE, _SIDE), np.float32))
    paint: Array = field(default_factory=lambda: np.zeros((_SIDE, _SIDE, 3), np.float32))

    rise: Array = field(default_factory=lambda: np.zeros((_SIDE, _SIDE), np.float32))

    def lay(self, mask: Array, paint: Array) -> None:
        self.paint, self.cover = np.where(mask[..., None] > 0, paint, self.paint), np.maximum(self.cover, mask)


def _filled(points: Array) -> Array:
    return np.asarray(cv2.fillPoly(np.zeros((_SIDE, _SIDE), np.float32), [points.astype(np.int32)], (1.0,)))


def _stroked(points: Array, weight: float) -> Array:
    blank = np.zeros((_SIDE, _SIDE), np.float32)
    return np.asarray(cv2.polylines(blank, [points.astype(np.int32)], False, (1.0,), max(1, round(weight))))


def _blob(rng: Rng, radii: tuple[float, float], ragged: float, corners: int = 36) -> Array:
    """(corners, 2) an uneven ring about the middle."""
    angles = np.arange(corners) * 2 * np.pi / corners
    reach = 1 + ragged * rng.normal(size=corners) + sum(0.13 * np.sin(k * angles + rng.uniform(0, 7)) for k in (2, 3))
    return np.asarray(_MIDDLE + np.c_[np.cos(angles), np.sin(angles)] * reach[:, None] * radii)


def _path(rng: Rng, bend: float, jitter: float) -> Array:
    """(24, 2) from left to right across the square."""
    x = np.linspace(-1, 1, 24)
    return np.asarray(_MIDDLE + np.c_[72 * x, bend * rng.normal() * (x**2 - 0.5) + rng.normal(0, jitter, 24)])


def _fibres(rng: Rng, card: Array, gain: float) -> Array:
    """Card with its liner gone: rough, and at times fluted."""
    flutes = rng.choice([0, 0.1, 0.25]) * np.sin(np.arange(_SIDE) * rng.uniform(0.5, 1.2))
    brown = card.mean() * np.array([1.2, 1.0, 0.75])
    shade = gain + flutes + 0.09 * smooth_noise(rng, _SIDE, _SIDE, (3, 4))
    return np.asarray(shade[..., None] * (brown + rng.random() * (card - brown)) + 10)


def _scratch(drawing: _Drawing, rng: Rng, card: Array, _photos: Photos) -> None:
    line, pale = _path(rng, 14, 0.5), rng.random() < 0.7 and card.mean() < 185
    for _ in range(rng.choice([1, 1, 2, 3, 5])):
        mask = _stroked(line[rng.integers(7) : 24 - rng.integers(7)] + rng.normal(0, (1, 4)), rng.uniform(1, 3.5))
        drawing.shade *= 1 - rng.uniform(0.1, 0.45) * np.roll(mask, 2, 0)
        strength = (0.8 + 0.25 * smooth_noise(rng, _SIDE, _SIDE, (9, 6))).clip(0.2, 1)
        drawing.lay(mask * strength, _fibres(rng, card, rng.uniform(1.35, 1.7) if pale else rng.uniform(0.4, 0.65)))


def _tear(drawing: _Drawing, rng: Rng, card: Array, _photos: Photos) -> None:
    slit = rng.random() < 0.4
    inner = _filled(_blob(rng, (55, rng.uniform(3, 8) if slit else rng.uniform(12, 36)), 0.2 if slit else 0.07))
    rows, columns = np.mgrid[:_SIDE, :_SIDE].astype(np.float32) + 3 * smooth_noise(rng, _SIDE, _SIDE, (9, 9))
    inner = cv2.remap(inner, columns, rows, cv2.INTER_NEAREST)
    rim = np.roll(cv2.dilate(inner, np.ones(rng.integers(3, 9, 2), np.uint8)), rng.integers(-2, 3), 0)
    drawing.shade *= 1 - rng.uniform(0.1, 0.5) * cv2.blur(np.roll(rim, 3, 0), (4, 4))
    drawing.rise += 0.015 * rim - inner * (_THROUGH if slit else 0.03)
    drawing.lay(rim, _fibres(rng, card, rng.uniform(1.2, 1.55)))
    drawing.lay(inner, _fibres(rng, card, rng.uniform(0.05, 0.3) if slit else float(rng.choice([0.65, 0.8, 1.3]))))


def _broken(drawing: _Drawing, rng: Rng, card: Array, _photos: Photos) -> None:
    """A puncture; or a dent, whose facets fall towards one point, and most of which are holed."""
    if rng.random() < 0.25:
        hole = _filled(_blob(rng, (55, rng.uniform(30, 55)), rng.uniform(0, 0.15), int(rng.integers(7, 30))))
        drawing.rise -= _THROUGH * hole
        drawing.lay(hole, _fibres(rng, card, 1) * rng.uniform(0.04, 0.3))
        return
    holed, ring = rng.random() < 0.65, _blob(rng, (56, rng.uniform(32, 56)), 0.14, int(rng.integers(5, 10)))
    pit, lamp, depth = _MIDDLE + rng.normal(0, 8, 2), rng.uniform(0, 7), rng.uniform(0.05 if holed else 0.25, 0.5)
    for n in range(len(ring)):
        tone = depth * (np.sin(lamp + 2 * np.pi * n / len(ring)) + rng.normal(-0.3, 0.4))
        drawing.shade *= 1 + max(tone, -0.7) * cv2.blur(_filled(np.array([pit, ring[n - 1], ring[n]])), (3, 3))
        drawing.shade *= 1 - rng.uniform(0, 0.6) * _stroked(np.array([pit, ring[n]]), rng.uniform(1, 2.5))
    hollow = cv2.distanceTransform(_filled(ring).astype(np.uint8), cv2.DIST_L2, 3)
    drawing.rise -= hollow / hollow.max() * depth * 0.5
    if holed:
        edge = _MIDDLE + (_blob(rng, (1, 1), 0.13, 22) - _MIDDLE) * np.ptp(ring, axis=0) * rng.uniform(0.18, 0.38)
        drawing.rise -= _THROUGH * _filled(edge)
        drawing.lay(_filled(edge), _fibres(rng, card, 1) * rng.uniform(0.04, 0.3))
        drawing.lay(_stroked(edge[rng.integers(8) :], rng.uniform(1, 6)), _fibres(rng, card, rng.uniform(1.1, 1.5)))


def _object_shape(rng: Rng) -> Array:
    """A pen or knife, a cable, a roll or washer, a key or bolt, a phone, or a rag."""
    kind, rod = rng.integers(6), _path(rng, 0, 0)[1:-1]
    if kind == 0:
        return np.maximum(_stroked(rod[3:], rng.uniform(9, 26)), _stroked(rod, rng.uniform(3, 8)))
    if kind == 1:
        turns = np.linspace(0, rng.uniform(4, 14), 60)[:, None]
        curl = 35 * np.sin(turns * (1, rng.uniform(0.7, 1.3)) + (0, 1.6)) + np.linspace(-35, 35, 60)[:, None] * (1, 0.3)
        return _stroked(_MIDDLE + curl, rng.uniform(4, 8))
    ring = 60 * np.c_[np.cos(np.linspace(0, 2 * np.pi, 40)), np.sin(np.linspace(0, 2 * np.pi, 40))]
    if kind == 2:
        return _stroked(_MIDDLE + 0.8 * ring, rng.uniform(12, 40))
    if kind == 3:
        return np.maximum(_stroked(rod[2:], rng.uniform(10, 20)), _filled(rod[4] + ring * rng.uniform(0.25, 0.45, 2)))
    if kind == 4:
        slab = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (60, rng.uniform(20, 45))
        return np.asarray(cv2.medianBlur(_filled(_MIDDLE + slab).astype(np.uint8), 11), np.float32)
    return _filled(_blob(rng, (52, rng.uniform(25, 50)), rng.uniform(0, 0.2), int(rng.integers(9, 25))))


def _loose_object(drawing: _Drawing, rng: Rng, card: Array, photos: Photos) -> None:
    """Unlike print, it has relief and casts a shadow."""
    mask, light = _object_shape(rng), rng.normal(size=2)
    light /= np.hypot(*light)
    drawing.shade *= 1 - rng.uniform(0.35, 0.7) * cv2.blur(
        np.roll(mask, (light * rng.uniform(4, 9)).astype(int), (0, 1)), (7, 7)
    )
    colours = rng.uniform(15, 240, (2, 1)) + rng.choice([10, 90]) * rng.normal(size=(2, 3))
    paint = colours[(np.arange(_SIDE) > rng.uniform(0, 220)).astype(int)] + np.zeros((_SIDE, 1, 1))
    if photos.backgrounds and rng.random() < 0.35:
        paint = photo_crop(rng, photos.backgrounds, _SIDE, _SIDE, 0.1)
    height = cv2.GaussianBlur(mask, (0, 0), rng.uniform(2, 6)) + rng.choice([0, 0.3]) * smooth_noise(
        rng, _SIDE, _SIDE, (14, 14)
    )
    relief = np.tensordot(light, np.gradient(height), 1)[..., None] * rng.uniform(2, 6)
    drawing.rise += mask * min(0.3, 2 * cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3).max() / _SIDE)
    drawing.lay(mask, (paint.clip(0, 255) * (1 + relief) + 70 * relief.clip(0)) * min(1.0, 0.3 + card.mean() / 200))


def _mark(drawing: _Drawing, rng: Rng, card: Array, photos: Photos) -> None:
    """No flaw, but as small and as alone as one: a logo, a stamp, a few words or a sticker. It is flat."""
    kind, cover, light = rng.random(), np.zeros((_SIDE, _SIDE, 3), np.uint8), min(1.0, 0.25 + card.mean() / 190)
    ink, paper = (np.array(some_ink(rng) if rng.random() < share else (235,) * 3, float) for share in (0.8, 0.35))
    paint = light * ink + np.zeros((_SIDE, _SIDE, 1))
    if kind < 0.3:
        imprint(rng, cover, int(rng.integers(1, 6)), (255,) * 3)
    elif kind < 0.45:
        line = _path(rng, 25, 0)
        for n in range(rng.integers(2, 5)):
            cover[_stroked(np.add(line[2 * n :], (0, 20 * n - 30)), rng.uniform(4, 11)) > 0] = 255
    elif kind < 0.55:
        shape = _object_shape(rng)
        cover[shape - cv2.erode(shape, np.ones((2, 2)), iterations=int(rng.integers(3, 12))) > 0] = 255
    else:
        half = (75, int(rng.uniform(20, 75)))
        if rng.random() < 0.4:
            cv2.ellipse(cover, (_SIDE // 2,) * 2, half, 0, 0, 360, (255,) * 3, -1)
        else:
            cover[_SIDE // 2 - half[1] : _SIDE // 2 + half[1], 5:-5] = 255
        label = np.full_like(cover, paper)
        if photos.faces and rng.random() < 0.25:
            label = photo_crop(rng, photos.faces, _SIDE, _SIDE, 0.3)
        elif rng.random() < 0.3:
            label = retail_face(int(rng.integers(1 << 30)), rng, photos, _SIDE, _SIDE)
        write(rng, label, 15, _SIDE / 2, rng.uniform(8, 28), tuple(ink), int(rng.integers(1, 4)))
        imprint(rng, label, int(rng.integers(4)))
        paint = light * label
    drawing.lay(cover[..., 0] / np.float32(255) * rng.uniform(0.6, 1.3, 1).clip(max=1), paint)


# Each kind's painter, and its least and greatest length as a share of the face.
FLAWS: dict[str, tuple[Callable[[_Drawing, Rng, Array, Photos], None], tuple[float, float]]] = {
    "tear": (_tear, (0.15, 0.75)),
    "scratch": (_scratch, (0.25, 0.9)),
    "broken": (_broken, (0.1, 0.7)),
    "foreign_object": (_loose_object, (0.12, 0.7)),
}


def spoil(image: Array, face: Array, kind: str, rng: Rng, photos: Photos, depth: Depth | None = None) -> Array | None:
    """Paint one of `FLAWS`, or a `MARK`, on the face with the (4, 2) corners, in place. Returns its bounds, or None
    if it would not show.
    """
    painter, lengths = (_mark, (0.1, 0.5)) if kind == MARK else FLAWS[kind]
    face = face.astype(np.float64)
    sides = np.linalg.norm(face[[1, 3]] - face[0], axis=1)
    length, angle = np.exp(rng.uniform(*np.log(lengths))) * sides.min(), rng.uniform(0, 2 * np.pi)
    middle = rng.uniform(0.45 * length, sides - 0.45 * length)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    on_face = middle + (square - 0.5) * length @ np.array(
        [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    )
    image_from_face = cv2.getPerspectiveTransform((square * sides).astype(np.float32), face.astype(np.float32))
    corners = cv2.perspectiveTransform(on_face[None], image_from_face)[0].astype(np.float32)
    card = np.array(
        cv2.mean(image, cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [corners.astype(np.int32)], (1,)))[:3]
    )
    painter(drawing := _Drawing(), rng, card, photos)

    side = max(8, round(length))
    layers = np.dstack([drawing.paint * drawing.cover[..., None], drawing.cover]), drawing.shade - 1, drawing.rise
    motion = cv2.getPerspectiveTransform(square * side, corners)
    paint, shade, rise = (
        cv2.warpPerspective(
            cv2.resize(layer.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA), motion, image.shape[1::-1]
        )
        for layer in layers
    )
    shown = paint[..., 3] > 0.15 if kind == "foreign_object" else (paint[..., 3] > 0.15) | (np.abs(shade) > 0.08)
    x, y, width, height = cv2.boundingRect(shown.view(np.uint8))
    if max(width, height) < 2 * _MIN_LABEL_PX:
        return None
    image[:] = (image * ((1 + shade) * (1 - paint[..., 3]))[..., None] + paint[..., :3]).clip(0, 255)
    if depth is not None:
        depth.mm[:] = (depth.mm * (1 - rise * length / depth.focal_px)).round()
    spare = np.maximum(_MIN_LABEL_PX - np.array([width, height]), 0) / 2
    return np.array([x, y, x + width, y + height]) + np.concatenate([-spare, spare])
