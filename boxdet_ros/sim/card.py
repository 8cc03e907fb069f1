"""The faces of shipping cartons: card, tape, print and wear."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.textures import (
    Colour,
    Photos,
    Rng,
    artwork,
    crease,
    hsv,
    imprint,
    paint,
    photo_crop,
    plain,
    smooth_noise,
    some_ink,
    sticker,
    vivid,
    write,
)


def _tape(product: Rng, rng: Rng, image: Array, axis: int, card: Colour, ink: Colour) -> None:
    """The flap seam and the tape over it. Both run along the carton's x axis and turn down its ends."""
    height, width = image.shape[:2]
    kind, band, seam = product.random(), product.uniform(0.1, 0.34), product.uniform(0.1, 0.95)
    colour, opacity = hsv(0.09, product.uniform(0.2, 0.75), product.uniform(0.45, 0.95)), product.uniform(0.2, 0.85)
    if kind < 0.3 or kind > 0.75:
        colour, opacity = tuple(np.array(card) * product.choice([0.6, 0.75, 1.25]) + 8), 0.5
    elif kind < 0.5:
        colour, opacity = (ink, hsv(0.12, 0.9, 0.95), (235, 235, 235), vivid(product))[product.integers(4)], 0.9
    elif kind < 0.62:  # clear
        colour, opacity = tuple(np.array(card) * product.uniform(0.75, 1.15)), 0.7
    taped, crossed = product.random() < 0.88, product.random() < 0.12
    if axis == 2:
        if taped:
            strip = paint(
                image, 0, height * (0.5 - band / 2 + rng.normal(0, 0.015)), width, height * band, colour, opacity
            )
            if 0.3 < kind < 0.4 and strip.size:
                write(rng, strip, 2, len(strip) * 0.75, len(strip) * 0.5, vivid(rng))
        shows = 1 - opacity if taped and product.random() < 0.4 else 1
        paint(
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
            paint(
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
            paint(image, width * x, 0, max(1, height * band * (1 if kind < 0.6 else 0.25)), height, colour, opacity)


def wear(product: Rng, rng: Rng, image: Array, axis: int) -> None:
    """What handling adds: straps, tape along the edges, dark bands of print, stains and scribbles."""
    height, width = image.shape[:2]
    kind, tone, place, breadth = product.random(4)
    if kind < 0.07 and axis > 0:
        colour = ((20, 20, 20), (235, 235, 230), (230, 200, 40), (40, 90, 190))[int(tone * 4)]
        for x in (0.15 + 0.15 * place, 0.85 - 0.15 * place):
            paint(image, width * x, 0, max(1, width / 45), height, colour)
    elif kind < 0.13 and axis > 0:
        for x in (0, width * (0.94 - 0.08 * breadth)):
            paint(image, x, 0, width * (0.06 + 0.08 * breadth) + 1, height, hsv(0.1, 0.7 * place, 0.4 + tone / 2), 0.6)
    elif kind < 0.2 and axis > 0:
        band = paint(image, 0, height * 0.4, width, height * (0.12 + 0.15 * breadth), (25, 25, 30), 0.95)
        if band.size:
            imprint(rng, band, 5, (70, 160, 220) if tone < 0.6 else (230, 230, 230))
    elif kind < 0.27 and axis < 2:
        paint(image, 0, height * (place > 0.3) * (0.85 - 0.3 * breadth), width, height * 0.45, some_ink(product), 0.9)
    if product.random() < 0.2:
        stains = smooth_noise(rng, height, width, (height / 4, width / 4)).clip(0.3, 1.5) - 0.3
        image[:] = image * (1 - rng.uniform(0, 0.3) * stains[..., None])
    if product.random() < 0.12:
        stroke = rng.uniform(0.2, 0.6, 2) + np.cumsum(rng.normal((0.02, 0), 0.05, (14, 2)), axis=0)
        cv2.polylines(image, [(stroke * (width, height)).astype(np.int32)], False, some_ink(rng), 1, cv2.LINE_AA)


def card_face(look: int, face: int, rng: Rng, photos: Photos, height: int, width: int) -> Array:
    product = np.random.default_rng(look)
    kind, source, ink, marks = (
        product.random(),
        product.random(),
        some_ink(product),
        int(product.choice([0, 1, 2, 3, 6])),
    )
    if kind < 0.12:
        return artwork(rng, photos, vivid(product) if source < 0.75 else (235, 235, 230), height, width)
    card = hsv(product.uniform(0.055, 0.115), product.uniform(0.22, 0.62), product.uniform(0.5, 0.9))
    if kind < 0.27:
        card = hsv(product.uniform(0.05, 0.2), product.uniform(0, 0.08), product.uniform(0.75, 0.97))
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
        image = plain(card, 1 + shade)
    bare = product.random() < 0.3
    imprint(rng, image, 0 if bare else marks if face < 4 else marks // 2 + int(rng.integers(2)), ink)
    if look % 4:  # the others are folded from one sheet, with a tucked lid
        _tape(product, rng, image, face // 2, card, ink)
    elif face > 3 and product.random() < 0.4:
        for x in (0.04 * width, 0.96 * width - 1):
            paint(image, x, 0.1 * height, 1, 0.8 * height, (20, 12, 5), product.uniform(0.1, 0.6))
    if product.random() < 0.35:
        crease(rng, image, int(rng.integers(2, 12)), 0.15)
    for _ in range(0 if bare else rng.choice([0, 0, 1, 1, 2])):
        sticker(rng, image)
    if face < 2 and product.random() < 0.1:
        cv2.ellipse(image, (width // 2, height // 4), (width // 7, height // 20 + 1), 0, 0, 360, (25, 18, 10), -1)
    return image
