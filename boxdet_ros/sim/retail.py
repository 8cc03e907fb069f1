"""The faces of printed retail boxes. Print runs from edge to edge, as the line between two boxes does."""

import itertools

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.textures import (
    Colour,
    Photos,
    Rng,
    hsv,
    imprint,
    paint,
    photo_crop,
    plain,
    smooth_noise,
    some_ink,
    vivid,
)

_SPARE_SHARE = 0.1


def _palette(product: Rng) -> list[Colour]:
    """The ground colour of one product, then its inks."""
    kind, pale = product.random(), hsv(product.random(), product.uniform(0, 0.1), product.uniform(0.75, 1))
    dark = hsv(product.random(), product.uniform(0, 0.7), product.uniform(0.08, 0.3))
    if kind < 0.3:
        return [pale, dark, dark, vivid(product), tuple(np.multiply(pale, product.uniform(0.6, 0.9)))]
    return [vivid(product) if kind < 0.9 else dark, pale, vivid(product), vivid(product), dark]


def _brand(rng: Rng, image: Array, colour: Colour, share: float) -> None:
    """One bold word, up to `share` of the face's height."""
    height, width = image.shape[:2]
    word, font = "".join(map(chr, rng.integers(97, 123, rng.integers(3, 9)))), int(rng.choice([0, 2, 3, 4, 7, 18, 20]))
    word = word.upper() if rng.random() < 0.4 else word.title()
    size = min(share * height, rng.uniform(0.5, 1.1) * width / len(word))
    place = (int(rng.uniform(0, max(1, width - size * len(word)))), int(rng.uniform(size, max(size, 0.9 * height))))
    weight = max(1, int(size / rng.uniform(3.5, 9)))
    if rng.random() < 0.3:
        cv2.putText(image, word, place, font, size / 22, some_ink(rng), weight + 2, cv2.LINE_AA)
    cv2.putText(image, word, place, font, size / 22, colour, weight, cv2.LINE_AA)


def _small_print(rng: Rng, panel: Array, colour: Colour) -> None:
    """Fill a panel with lines of text too small to read, at times ruled as a table."""
    rows, columns = panel.shape[:2]
    pitch = int(rng.integers(2, 7))
    lines = (np.arange(rows) % pitch < 0.6 * pitch)[:, None]
    ends = rng.uniform(0.5, 1.1, rows // pitch + 1).repeat(pitch)[:rows, None] * columns
    cover = lines * (np.arange(columns) < ends) * rng.random((rows, columns)) * rng.uniform(0.4, 1)
    panel[:] = panel + cover[..., None] * (np.array(colour) - panel)
    if rng.random() < 0.35:
        panel[:: pitch * int(rng.integers(2, 6))] = panel[-1] = panel[:, 0] = panel[:, -1] = colour


def _bar_code(rng: Rng, panel: Array) -> None:
    panel[:] = 235
    bars = panel[1:-1, 1:-1] if rng.random() < 0.6 else panel[1:-1, 1:-1].swapaxes(0, 1)
    bars[:, rng.random(bars.shape[1]) < 0.55] = rng.uniform(20, 90)


def _panel(rng: Rng, image: Array, least: float, most: float) -> Array:
    """A part of the image, with sides between these shares of its own."""
    size = np.maximum(rng.uniform(least, most, 2) * image.shape[:2], 3).astype(int)
    y, x = (rng.uniform(0.05, 0.95, 2) * (image.shape[:2] - size)).astype(int)
    return image[y : y + size[0], x : x + size[1]]


def _sections(rng: Rng, image: Array, photos: Photos, inks: list[Colour]) -> None:
    """Cut a face from side to side into parts, each of which could pass for a box of its own."""
    cuts = np.unique((np.r_[0, rng.uniform(0.08, 0.92, rng.integers(1, 5)), 1] * image.shape[1]).astype(int))
    margin, ruled = int(rng.choice([0, 0, 0.06]) * image.shape[0]), rng.random() < 0.4
    for start, end in itertools.pairwise(cuts.tolist()):
        part, kind = image[margin : len(image) - margin, start:end], rng.random()
        first, second = (inks[i] for i in rng.permutation(len(inks))[:2])
        if min(part.shape[:2]) < 4:
            continue
        if kind < 0.2 and photos.backgrounds:
            part[:] = photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.1)
        elif kind < 0.55:
            part[:] = first
        if 0.4 < kind < 0.8:
            _small_print(rng, part, second)
        elif kind > 0.92:
            _bar_code(rng, part)
        if ruled:
            part[:, 0] = inks[1]


def _spare_face(product: Rng, rng: Rng, height: int, width: int) -> Array:
    """White, black or one colour, with at most a small name, a label and the line of a tucked lid."""
    tone = float(product.choice([product.uniform(0.7, 1), product.uniform(0.7, 1), product.uniform(0.06, 0.7)]))
    ground, ink = hsv(product.random(), product.random() ** 4, tone), hsv(0, 0, float(tone < 0.5))
    image = plain(ground, 1 + product.uniform(0, 0.05) * smooth_noise(rng, height, width, (height, width)))
    for _ in range(rng.integers(3)):
        _brand(rng, image, ink, rng.uniform(0.06, 0.2))
    if rng.random() < 0.3:
        _small_print(rng, _panel(rng, image, 0.1, 0.5), ink)
    if rng.random() < 0.3:
        paint(image, 0, 0.03 * height, width, 1, ink, 0.4)
    return image


def retail_face(look: int, rng: Rng, photos: Photos, height: int, width: int) -> Array:
    """One face of the product `look`."""
    if height > width and rng.random() < 0.7:
        return np.ascontiguousarray(np.rot90(retail_face(look, rng, photos, width, height)))
    product = np.random.default_rng([look, 11])
    (ground, *inks), busy = _palette(product), product.uniform(0.15, 1.3)

    def ink() -> Colour:
        return inks[rng.integers(len(inks))]

    if product.random() < _SPARE_SHARE:
        return _spare_face(product, rng, height, width)
    ground = ground if rng.random() < 0.88 else ink()
    image = plain(ground, 1 + product.uniform(0, 0.1) * smooth_noise(rng, height, width, (height, width)))
    for _ in range(rng.poisson(0.9 * busy)):
        start, span = rng.uniform([-0.15, 0.06], [0.9, 0.5])
        across = rng.random() < 0.55
        x, y, w, h = (start * width, 0, span * width, height) if across else (0, start * height, width, span * height)
        paint(image, x, y, w, h, ink(), float(rng.choice([1, 1, 0.5])))
    if photos.backgrounds and rng.random() < 0.5 * busy:
        part = _panel(rng, image, 0.4, 1)
        picture = photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.1)
        picture = cv2.transform(picture, np.diag(rng.uniform(0.7, 1.5, 3)))
        shown = smooth_noise(rng, part.shape[0], part.shape[1], (height / 3, height / 3)) > rng.uniform(-2, 0)
        part[shown] = picture[shown]
    for _ in range(rng.poisson(1.3 * busy)):
        centre = (rng.random(2) * (width, height)).astype(int).tolist()
        axes = (rng.uniform(0.12, 0.7, 2) * min(width, height) * (2, 1)).astype(int).tolist()
        angle = rng.normal(0, 30)
        for thickness in ([-1], [-1, 1], [-1, 2], [2])[rng.integers(4)]:
            cv2.ellipse(image, centre, axes, angle, 0, 360, ink(), thickness, cv2.LINE_AA)
    if rng.random() < 0.45:
        _sections(rng, image if rng.random() < 0.75 else image.swapaxes(0, 1), photos, [ground, *inks])
    back = rng.random() < 0.4
    for _ in range(rng.integers(1, 4) if back else rng.integers(2)):
        _small_print(rng, _panel(rng, image, 0.15, 0.85 if back else 0.35), inks[rng.integers(2)])
    if back and rng.random() < 0.6:
        _bar_code(rng, _panel(rng, image, 0.2, 0.55))
    for i in range(1 if back else rng.integers(1, 4)):
        _brand(rng, image, ink() if i else inks[0], rng.uniform(0.1, 0.25) if back or i else rng.uniform(0.2, 0.65))
    imprint(rng, image, int(rng.poisson(1.2 * busy)))
    return image
