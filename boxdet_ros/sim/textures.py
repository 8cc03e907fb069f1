"""What surface pictures are painted with: noise, colours, print, and crops of real photos. All are RGB uint8."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array

Rng = np.random.Generator
Colour = tuple[float, ...]
_LETTERS = np.array(list("ABCDEFGHIKLMNOPRSTUVWXYZaeioumnrst0123456789  "))
_GRAIN_PX = 768


@dataclass(frozen=True, eq=False)
class Photos:
    """Real pictures to draw from. With none, everything is procedural."""

    faces: Sequence[Array] = ()
    card: Sequence[Array] = ()
    backgrounds: Sequence[Array] = ()
    backdrop_share: float = 0.7  # of the floors and walls, that show a photo


@lru_cache(maxsize=1)
def _grain() -> Array:
    return np.random.default_rng(0).standard_normal((_GRAIN_PX, _GRAIN_PX), dtype=np.float32)


def smooth_noise(rng: Rng, height: int, width: int, cell_px: tuple[float, float]) -> Array:
    """(height, width) noise of about unit spread, in blobs of `cell_px` (down, across)."""
    rows, columns = (
        min(int(side / cell) + 2, _GRAIN_PX - 1) for side, cell in zip((height, width), cell_px, strict=True)
    )
    y, x = int(rng.integers(_GRAIN_PX - rows)), int(rng.integers(_GRAIN_PX - columns))
    return cv2.resize(_grain()[y : y + rows, x : x + columns], (width, height))


def hsv(hue: float, saturation: float, value: float) -> Colour:
    return tuple(255 * channel for channel in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def vivid(rng: Rng) -> Colour:
    """Printers favour red, yellow and blue over green and purple."""
    hue = float(np.interp(rng.random(), (0, 0.4, 0.55, 0.8, 0.88, 1), (0, 0.16, 0.5, 0.65, 0.94, 1)))
    return hsv(hue, rng.uniform(0.16, 1) ** 0.5, rng.uniform(0.09, 0.95) ** 0.5)


def some_ink(rng: Rng) -> Colour:
    return vivid(rng) if rng.random() < 0.4 else hsv(0.1, 0.2, rng.uniform(0.05, 0.3))


def plain(colour: Colour, shade: Array) -> Array:
    return cv2.merge([cv2.convertScaleAbs(shade, alpha=channel) for channel in colour])


def photo_crop(rng: Rng, photos: Sequence[Array], height: int, width: int, smallest: float) -> Array:
    """A random part of a random photo, at least the share `smallest` of its sides, at this size."""
    photo = photos[int(rng.integers(len(photos)))]
    rows, columns = (np.array(photo.shape[:2]) * rng.uniform(smallest, 1)).astype(int)
    y, x = rng.integers(photo.shape[0] - rows + 1), rng.integers(photo.shape[1] - columns + 1)
    return cv2.resize(photo[y : y + rows, x : x + columns], (width, height))


def paint(image: Array, x: float, y: float, width: float, height: float, colour: Colour, opacity: float = 1) -> Array:
    """Blend a rectangle into the image, and return that part of the image."""
    part = image[max(0, round(y)) : max(0, round(y + height)), max(0, round(x)) : max(0, round(x + width))]
    if part.size:
        part[:] = cv2.transform(part, np.c_[np.eye(3) * (1 - opacity), np.multiply(colour, opacity)])
    return part


def write(rng: Rng, image: Array, x: float, y: float, size_px: float, colour: Colour, lines: int = 1) -> None:
    font, weight = int(rng.choice([0, 2, 3, 4, 6])), max(1, int(size_px / rng.uniform(5, 12)))
    for line in range(lines):
        text = "".join(_LETTERS[rng.integers(len(_LETTERS), size=rng.integers(3, 12))])
        cv2.putText(
            image, text, (int(x), int(y + line * 1.5 * size_px)), font, size_px / 22, colour, weight, cv2.LINE_AA
        )


def sticker(rng: Rng, image: Array) -> None:
    """A shipping label with a bar code."""
    height, width = image.shape[:2]
    across, down = rng.uniform(0.15, 0.42, 2) * min(height, width) * (1.25, 1)
    paper = hsv(0.15, 0.02, rng.uniform(0.85, 1)) if rng.random() < 0.85 else hsv(rng.uniform(0, 0.3), 0.8, 0.95)
    label = paint(image, rng.uniform(0, width - across), rng.uniform(0, height - down), across, down, paper)
    rows, columns = label.shape[:2]
    if min(rows, columns) > 5:
        bars = label[rows // 2 : rows * 7 // 8, columns // 8 : columns * 7 // 8]
        bars[:, rng.random(bars.shape[1]) < 0.55] = 30
        write(rng, label, 2, rows / 5, rows / 9, (40, 40, 40), 2)


def imprint(rng: Rng, image: Array, marks: int, ink: Colour | None = None) -> None:
    """Words, logos, frames and bands."""
    height, width = image.shape[:2]
    for _ in range(marks):
        colour = ink or (vivid(rng) if rng.random() < 0.7 else (240, 240, 240))
        kind, (x, y), size = (
            rng.random(),
            rng.uniform(0.05, 0.8, 2) * (width, height),
            rng.uniform(0.06, 0.3) * min(height, width),
        )
        if kind < 0.35:
            write(rng, image, x * 0.6, y + size, size * 0.7, colour)
        elif kind < 0.55:
            write(rng, image, x * 0.8, y, size * 0.22, colour, int(rng.integers(2, 6)))
        elif kind < 0.65:
            cv2.circle(image, (int(x), int(y)), int(size * 0.7), colour, int(rng.choice([-1, 1, 2])), cv2.LINE_AA)
        elif kind < 0.78:
            cv2.rectangle(
                image,
                (int(x), int(y)),
                (int(x + size * rng.uniform(1, 3)), int(y + size)),
                colour,
                int(rng.choice([-1, 1, 1])),
            )
        elif kind < 0.9:
            corners = (rng.uniform(-1, 1, (rng.integers(3, 7), 2)) * size + (x, y)).astype(np.int32)
            cv2.fillPoly(image, [corners], colour, cv2.LINE_AA)
        else:
            paint(image, 0, y, width, size * 0.7, colour)


def artwork(rng: Rng, photos: Photos, colour: Colour, height: int, width: int) -> Array:
    """Full-colour retail print."""
    image = plain(colour, 1 + 0.1 * smooth_noise(rng, height, width, (height, width)))
    if photos.backgrounds and rng.random() < 0.6:
        x, y, across, down = rng.uniform([0, 0, 0.4, 0.3], [0.4, 0.5, 1, 0.9]) * (width, height, width, height)
        part = paint(image, x, y, across, down, colour)
        part[:] = cv2.addWeighted(
            photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.15), 0.8, part, 0.3, 0
        )
    imprint(rng, image, int(rng.integers(3, 10)))
    return image


def crease(rng: Rng, image: Array, count: int, slant: float) -> None:
    """Thin slivers of light and shade: along the sides for a `slant` near 0, any way for a large one."""
    height, width = image.shape[:2]
    shade = np.full((height, width), 128, np.uint8)
    for x, y, length, angle, tone, spread in rng.random((count, 6)).tolist():
        turn = round(angle) * np.pi / 2 + slant * (angle * 7 % 1 - 0.5)
        along, middle = (
            np.array([np.cos(turn), np.sin(turn)]) * max(height, width) * (0.08 + 0.4 * length),
            (x * width, y * height),
        )
        sliver = middle + np.array([along, -along, along[::-1] * (1, -1) * min(slant, 1.5) * 0.2 * spread])
        cv2.fillPoly(shade, [sliver.astype(np.int32)], (128 + (tone - 0.55) * (70 + 20 * slant),), cv2.LINE_AA)
    image[:] = cv2.multiply(image, cv2.merge([shade] * 3), scale=1 / 128)
