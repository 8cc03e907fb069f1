"""Surface pictures: procedural card, tape and print, optionally mixed with crops of real photos. All are RGB uint8."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.scene import Material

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


def _hsv(hue: float, saturation: float, value: float) -> Colour:
    return tuple(255 * channel for channel in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def _vivid(rng: Rng) -> Colour:
    return _hsv(rng.random(), rng.uniform(0.4, 1), rng.uniform(0.3, 0.95))


def _ink(rng: Rng) -> Colour:
    return _vivid(rng) if rng.random() < 0.4 else _hsv(0.1, 0.2, rng.uniform(0.05, 0.3))


def _plain(colour: Colour, shade: Array) -> Array:
    return cv2.merge([cv2.convertScaleAbs(shade, alpha=channel) for channel in colour])


def photo_crop(rng: Rng, photos: Sequence[Array], height: int, width: int, smallest: float) -> Array:
    """A random part of a random photo, at least the share `smallest` of its sides, at this size."""
    photo = photos[int(rng.integers(len(photos)))]
    rows, columns = (np.array(photo.shape[:2]) * rng.uniform(smallest, 1)).astype(int)
    y, x = rng.integers(photo.shape[0] - rows + 1), rng.integers(photo.shape[1] - columns + 1)
    return cv2.resize(photo[y : y + rows, x : x + columns], (width, height))


def _paint(image: Array, x: float, y: float, width: float, height: float, colour: Colour, opacity: float = 1) -> Array:
    """Blend a rectangle into the image, and return that part of the image."""
    part = image[max(0, round(y)) : max(0, round(y + height)), max(0, round(x)) : max(0, round(x + width))]
    if part.size:
        part[:] = cv2.transform(part, np.c_[np.eye(3) * (1 - opacity), np.multiply(colour, opacity)])
    return part


def _write(rng: Rng, image: Array, x: float, y: float, size_px: float, colour: Colour, lines: int = 1) -> None:
    font, weight = int(rng.choice([0, 2, 3, 4, 6])), max(1, int(size_px / rng.uniform(5, 12)))
    for line in range(lines):
        text = "".join(_LETTERS[rng.integers(len(_LETTERS), size=rng.integers(3, 12))])
        cv2.putText(
            image, text, (int(x), int(y + line * 1.5 * size_px)), font, size_px / 22, colour, weight, cv2.LINE_AA
        )


def _sticker(rng: Rng, image: Array) -> None:
    """A shipping label with a bar code."""
    height, width = image.shape[:2]
    across, down = rng.uniform(0.15, 0.42, 2) * min(height, width) * (1.25, 1)
    paper = _hsv(0.15, 0.02, rng.uniform(0.85, 1)) if rng.random() < 0.85 else _hsv(rng.uniform(0, 0.3), 0.8, 0.95)
    label = _paint(image, rng.uniform(0, width - across), rng.uniform(0, height - down), across, down, paper)
    rows, columns = label.shape[:2]
    if min(rows, columns) > 5:
        bars = label[rows // 2 : rows * 7 // 8, columns // 8 : columns * 7 // 8]
        bars[:, rng.random(bars.shape[1]) < 0.55] = 30
        _write(rng, label, 2, rows / 5, rows / 9, (40, 40, 40), 2)


def _print(rng: Rng, image: Array, marks: int, ink: Colour | None = None) -> None:
    """Words, logos, frames and bands."""
    height, width = image.shape[:2]
    for _ in range(marks):
        colour = ink or (_vivid(rng) if rng.random() < 0.7 else (240, 240, 240))
        kind, (x, y), size = (
            rng.random(),
            rng.uniform(0.05, 0.8, 2) * (width, height),
            rng.uniform(0.06, 0.3) * min(height, width),
        )
        if kind < 0.35:
            _write(rng, image, x * 0.6, y + size, size * 0.7, colour)
        elif kind < 0.55:
            _write(rng, image, x * 0.8, y, size * 0.22, colour, int(rng.integers(2, 6)))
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
            _paint(image, 0, y, width, size * 0.7, colour)


def _artwork(rng: Rng, photos: Photos, colour: Colour, height: int, width: int) -> Array:
    """Full-colour retail print."""
    image = _plain(colour, 1 + 0.1 * smooth_noise(rng, height, width, (height, width)))
    if photos.backgrounds and rng.random() < 0.6:
        x, y, across, down = rng.uniform([0, 0, 0.4, 0.3], [0.4, 0.5, 1, 0.9]) * (width, height, width, height)
        part = _paint(image, x, y, across, down, colour)
        part[:] = cv2.addWeighted(
            photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.15), 0.8, part, 0.3, 0
        )
    _print(rng, image, int(rng.integers(3, 10)))
    return image


def _tape(product: Rng, rng: Rng, image: Array, axis: int, card: Colour, ink: Colour) -> None:
    """The flap seam and the tape over it. Both run along the carton's x axis and turn down its ends."""
    height, width = image.shape[:2]
    kind, band, seam = product.random(), product.uniform(0.1, 0.34), product.uniform(0.1, 0.8)
    colour, opacity = _hsv(0.09, product.uniform(0.2, 0.75), product.uniform(0.45, 0.95)), product.uniform(0.2, 0.85)
    if kind < 0.3 or kind > 0.75:
        colour, opacity = tuple(np.array(card) * product.choice([0.6, 0.75, 1.25]) + 8), 0.5
    elif kind < 0.5:
        colour, opacity = (ink, _hsv(0.12, 0.9, 0.95), (235, 235, 235), _vivid(product))[product.integers(4)], 0.9
    taped, crossed = product.random() < 0.88, product.random() < 0.12
    if axis == 2:
        if taped:
            strip = _paint(
                image, 0, height * (0.5 - band / 2 + rng.normal(0, 0.015)), width, height * band, colour, opacity
            )
            if 0.3 < kind < 0.4 and strip.size:
                _write(rng, strip, 2, len(strip) * 0.75, len(strip) * 0.5, _vivid(rng))
        shows = 1 - opacity if taped and product.random() < 0.4 else 1
        _paint(
            image,
            0,
            height * (0.5 + rng.normal(0, 0.008)) - 0.5,
            width,
            max(1, height / 110),
            (20, 12, 5),
            seam * shows,
        )
    elif axis == 0 and taped:
        for y in (0, height * rng.uniform(0.7, 0.9)):
            _paint(
                image,
                width * (0.5 - band / 2),
                y,
                width * band,
                height * (rng.uniform(0.15, 0.35) if y == 0 else 1),
                colour,
                opacity,
            )
    if crossed and axis > 0:
        for x in (0.5,) if kind < 0.6 else (0.25, 0.75):
            _paint(image, width * x, 0, max(1, height * band * (1 if kind < 0.6 else 0.25)), height, colour, opacity)


def _crease(rng: Rng, image: Array, count: int, slant: float) -> None:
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


def _wear(product: Rng, rng: Rng, image: Array, axis: int) -> None:
    """What handling adds: straps, tape along the edges, dark bands of print, stains and scribbles."""
    height, width = image.shape[:2]
    kind, tone, place, breadth = product.random(4)
    if kind < 0.07 and axis > 0:
        colour = ((20, 20, 20), (235, 235, 230), (230, 200, 40), (40, 90, 190))[int(tone * 4)]
        for x in (0.15 + 0.15 * place, 0.85 - 0.15 * place):
            _paint(image, width * x, 0, max(1, width / 45), height, colour)
    elif kind < 0.13 and axis > 0:
        for x in (0, width * (0.94 - 0.08 * breadth)):
            _paint(
                image, x, 0, width * (0.06 + 0.08 * breadth) + 1, height, _hsv(0.1, 0.7 * place, 0.4 + tone / 2), 0.6
            )
    elif kind < 0.2 and axis > 0:
        band = _paint(image, 0, height * 0.4, width, height * (0.12 + 0.15 * breadth), (25, 25, 30), 0.95)
        if band.size:
            _print(rng, band, 5, (70, 160, 220) if tone < 0.6 else (230, 230, 230))
    elif kind < 0.27 and axis < 2:
        _paint(image, 0, height * (place > 0.3) * (0.85 - 0.3 * breadth), width, height * 0.45, _ink(product), 0.9)
    if product.random() < 0.2:
        stains = smooth_noise(rng, height, width, (height / 4, width / 4)).clip(0.3, 1.5) - 0.3
        image[:] = image * (1 - rng.uniform(0, 0.3) * stains[..., None])
    if product.random() < 0.12:
        stroke = rng.uniform(0.2, 0.6, 2) + np.cumsum(rng.normal((0.02, 0), 0.05, (14, 2)), axis=0)
        cv2.polylines(image, [(stroke * (width, height)).astype(np.int32)], False, _ink(rng), 1, cv2.LINE_AA)


def _carton(look: int, face: int, rng: Rng, photos: Photos, height: int, width: int) -> Array:
    product = np.random.default_rng(look)
    kind, source, ink, marks = product.random(), product.random(), _ink(product), int(product.choice([0, 1, 2, 3, 6]))
    if kind < 0.12:
        return _artwork(rng, photos, _vivid(product) if source < 0.75 else (235, 235, 230), height, width)
    card = _hsv(product.uniform(0.055, 0.115), product.uniform(0.22, 0.62), product.uniform(0.5, 0.9))
    if kind < 0.27:
        card = _hsv(product.uniform(0.05, 0.2), product.uniform(0, 0.08), product.uniform(0.75, 0.97))
    if photos.faces and source < 0.35:
        # Neighbours in the list come from one photo, so a carton's faces tend to match.
        index = (int(product.integers(len(photos.faces))) + face // 2) % len(photos.faces)
        image = photo_crop(rng, photos.faces[index : index + 1], height, width, 0.9)
        gain = np.clip(np.array(card) / np.maximum(cv2.mean(image)[:3], 1), 0.6, 2.0)
        image = cv2.transform(image, np.diag(gain))
        if face < 4 or product.random() < 0.4:
            return image
        marks = 0
    elif photos.card and source < 0.55:
        image = photo_crop(rng, photos.card, height, width, 0.5)
        image = cv2.transform(image, np.diag(np.array(card) / np.maximum(cv2.mean(image)[:3], 1)))
    else:
        shade = product.uniform(0, 0.05) * smooth_noise(rng, height, width, (height / 3, width / 3))
        shade += product.uniform(0, 0.05) * smooth_noise(rng, height, width, (float(product.choice([1.5, 2, 60])), 1.5))
        image = _plain(card, 1 + shade)
    bare = product.random() < 0.3
    _print(rng, image, 0 if bare else marks if face < 4 else marks // 2 + int(rng.integers(2)), ink)
    _tape(product, rng, image, face // 2, card, ink)
    if product.random() < 0.35:
        _crease(rng, image, int(rng.integers(2, 12)), 0.15)
    for _ in range(0 if bare else rng.choice([0, 0, 1, 1, 2])):
        _sticker(rng, image)
    if face < 2 and product.random() < 0.1:
        cv2.ellipse(image, (width // 2, height // 4), (width // 7, height // 20 + 1), 0, 0, 360, (25, 18, 10), -1)
    return image


def _film(rng: Rng, product: Rng, height: int, width: int) -> Array:
    """Wrinkled plastic: ridges of light and shade."""
    colour = _hsv(
        product.random(), float(product.choice([0.05, product.uniform(0.2, 0.8)])), product.uniform(0.15, 0.95)
    )
    shade = np.full((height, width), 0.85, np.float32)
    for _ in range(3):
        ridges = np.abs(smooth_noise(rng, height, width, (height / rng.uniform(2, 12), width / rng.uniform(2, 12))))
        shade += rng.uniform(0, 0.3) * rng.choice([-1, 1]) * (np.exp(-5 * ridges) - 0.2)
    image = _plain(colour, cv2.blur(shade, (2, 2)))
    _crease(rng, image, int(rng.integers(10, 40)), rng.uniform(1, 4))
    if rng.random() < 0.6:
        _sticker(rng, image)
    _print(rng, image, int(rng.choice([0, 0, 1, 2])), _ink(rng))
    return image


def face_texture(material: Material, look: int, face: int, photos: Photos, height: int, width: int) -> Array:
    """The picture on one face (0 to 5: -x, +x, -y, +y, -z, +z) of a solid."""
    product, rng = np.random.default_rng(look), np.random.default_rng([look, face])
    if material == "carton":
        image = _carton(look, face, rng, photos, height, width)
        _wear(np.random.default_rng([look, 7]), rng, image, face // 2)
        return image
    if material == "card":
        return _plain(cv2.mean(_carton(look, 0, rng, photos, 24, 24))[:3], np.ones((height, width), np.float32))
    if material == "film":
        return _film(rng, product, height, width)
    if material == "printed":
        return _artwork(rng, photos, _vivid(product), height, width)
    if material == "wood":
        colour = _hsv(product.uniform(0.07, 0.12), product.uniform(0.2, 0.55), product.uniform(0.45, 0.9))
        return _plain(colour, 1 + 0.1 * smooth_noise(rng, height, width, (2, 40) if width > height else (40, 2)))
    colour = _hsv(product.random(), float(product.choice([0.05, 0.85])), product.uniform(0.2, 0.9))
    return _plain(colour, 1 + 0.04 * smooth_noise(rng, height, width, (height / 2, float(product.choice([6, width])))))


def backdrop(look: int, photos: Photos, height: int, width: int) -> Array:
    """A floor or wall, as the camera sees it: a real photo, or concrete, planks or tiles."""
    rng = np.random.default_rng(look)
    if photos.backgrounds and rng.random() < 0.7:
        image = photo_crop(rng, photos.backgrounds, height, width, float(rng.choice([0.35, 0.9])))
        if rng.random() < 0.4:  # shrunk photos are as sharp as the solids in front of them
            x, y = (rng.uniform(0.35, 0.65, 2) * (width, height)).astype(int)
            for part in (image[:y, :x], image[:y, x:], image[y:, :x], image[y:, x:]):
                part[:] = photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.6)[
                    :, :: rng.choice([-1, 1])
                ]
        return cv2.convertScaleAbs(image, alpha=float(rng.choice([1.0, 1.0, rng.uniform(0.25, 0.9)])))
    colour = _hsv(float(rng.choice([0.08, rng.random()])), rng.uniform(0, 0.8) ** 2, rng.uniform(0.25, 0.92) ** 2)
    shade = 1 + rng.uniform(0.02, 0.14) * smooth_noise(rng, height, width, tuple(rng.uniform(10, 160, 2)))
    shade += rng.uniform(0, 0.1) * smooth_noise(rng, height, width, (float(rng.choice([2, 3, 50])), 2))
    for direction in rng.uniform(0, np.pi) + np.arange(rng.choice([0, 0, 1, 2])) * np.pi / 2:
        along = np.array([np.cos(direction), np.sin(direction)]) * width
        tone, weight = rng.uniform(0.4, 1.3), int(rng.integers(1, 4))
        for offset in np.arange(-1, 1, rng.uniform(0.04, 0.25)):
            middle = (width / 2 - offset * along[1], height / 2 + offset * along[0])
            cv2.line(
                shade, (middle - along).astype(int).tolist(), (middle + along).astype(int).tolist(), (tone,), weight
            )
    return _plain(colour, shade)
