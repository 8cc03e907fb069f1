"""The picture on each material."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.card import card_face, wear
from boxdet_ros.sim.retail import retail_face
from boxdet_ros.sim.scene import Material
from boxdet_ros.sim.textures import (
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
)


def _appliance(rng: Rng, product: Rng, photos: Photos, height: int, width: int) -> Array:
    """Painted metal, plastic or veneer with a sheen; some faces have doors, vents, a screen or buttons."""
    colour = hsv(product.random(), product.uniform(0, 0.9) ** 3, product.uniform(0.1, 0.95))
    shade = 1 + product.uniform(0.01, 0.14) * smooth_noise(rng, height, width, (height, width))
    image, dark, kind = plain(colour, shade), tuple(np.multiply(colour, rng.uniform(0.1, 0.6))), rng.random()
    if max(height, width) < 4 * min(height, width) and rng.random() < 0.97:  # a blank block is likelier a carton
        kind *= 0.62
    if kind < 0.12 and photos.backgrounds:
        return cv2.addWeighted(image, 0.5, photo_crop(rng, photos.backgrounds, height, width, 0.1), 0.5, 0)
    if kind < 0.3:
        for y in np.linspace(0, height, rng.integers(3, 7))[:-1]:
            paint(image, 0, y, width, 1, dark)
            paint(image, 0.35 * width, y + 0.07 * height, 0.3 * width, 0.03 * height + 1, dark)
    elif kind < 0.42:
        x, y, across, down = rng.uniform([0.05, 0.05, 0.2, 0.2], [0.4, 0.4, 0.55, 0.55]) * ((width, height) * 2)
        paint(image, x, y, across, down, colour)[:: int(rng.choice([1, 2, 3, 4]))] = dark
    elif kind < 0.62:
        radius = int(rng.uniform(0.04, 0.2) * min(height, width)) + 1
        for place in (rng.uniform(0.2, 0.8, (rng.integers(1, 6), 2)) * (width, height)).astype(int).tolist():
            cv2.circle(image, place, radius, vivid(rng) if rng.random() < 0.5 else dark, -1, cv2.LINE_AA)
    return image


def _film(rng: Rng, product: Rng, height: int, width: int) -> Array:
    """Wrinkled plastic: ridges of light and shade."""
    colour = hsv(
        product.random(), float(product.choice([0.05, product.uniform(0.2, 0.8)])), product.uniform(0.15, 0.95)
    )
    side, folds = int(1.5 * max(height, width)) + 2, np.zeros((height, width), np.float32)
    for _ in range(4):
        cell = max(3, side / rng.uniform(6, 30))
        turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 180), 1)
        turn[:, 2] -= np.array([side - width, side - height]) / 2
        ridges = cv2.warpAffine(smooth_noise(rng, side, side, (cell, cell * rng.uniform(1, 5))), turn, (width, height))
        folds += cell * np.abs(ridges) * smooth_noise(rng, height, width, (side / 4, side / 4)).clip(0)
    slope = product.uniform(0.015, 0.1) * cv2.Sobel(folds, cv2.CV_32F, 1, 0) / 4
    image = plain(colour, (0.9 + slope + slope.clip(0) ** 2).clip(0.3, 2))
    crease(rng, image, int(rng.integers(0, 25)), rng.uniform(0.5, 3))
    if rng.random() < 0.6:
        sticker(rng, image)
    imprint(rng, image, int(rng.choice([0, 0, 1, 2])), some_ink(rng))
    return image


def face_texture(material: Material, look: int, face: int, photos: Photos, height: int, width: int) -> Array:
    """The picture on one face (0 to 5: -x, +x, -y, +y, -z, +z) of a solid."""
    product, rng = np.random.default_rng(look), np.random.default_rng([look, face])
    if material == "carton":
        image = card_face(look, face, rng, photos, height, width)
        wear(np.random.default_rng([look, 7]), rng, image, face // 2)
        return image
    if material == "retail" or (material == "printed" and look % 2):
        return retail_face(look, rng, photos, height, width)
    if material == "appliance":
        return _appliance(rng, product, photos, height, width)
    if material == "card":
        return plain(cv2.mean(card_face(look, 0, rng, photos, 24, 24))[:3], np.ones((height, width), np.float32))
    if material == "film":
        return _film(rng, product, height, width)
    if material == "printed":
        return artwork(rng, photos, vivid(product), height, width)
    if material == "wood":
        colour = hsv(product.uniform(0.07, 0.12), product.uniform(0.2, 0.55), product.uniform(0.45, 0.9))
        return plain(colour, 1 + 0.1 * smooth_noise(rng, height, width, (2, 40) if width > height else (40, 2)))
    colour = hsv(product.random(), float(product.choice([0.05, 0.85])), product.uniform(0.2, 0.9))
    return plain(colour, 1 + 0.04 * smooth_noise(rng, height, width, (height / 2, float(product.choice([6, width])))))


def backdrop(look: int, photos: Photos, height: int, width: int) -> Array:
    """A floor or wall, as the camera sees it: a real photo, or concrete, planks or tiles."""
    rng = np.random.default_rng(look)
    if photos.backgrounds and rng.random() < photos.backdrop_share:
        image = photo_crop(rng, photos.backgrounds, height, width, float(rng.choice([0.35, 0.9])))
        if rng.random() < 0.4:  # shrunk photos are as sharp as the solids in front of them
            x, y = (rng.uniform(0.35, 0.65, 2) * (width, height)).astype(int)
            for part in (image[:y, :x], image[:y, x:], image[y:, :x], image[y:, x:]):
                part[:] = photo_crop(rng, photos.backgrounds, part.shape[0], part.shape[1], 0.6)[
                    :, :: rng.choice([-1, 1])
                ]
        return cv2.convertScaleAbs(image, alpha=float(rng.choice([1.0, 1.0, rng.uniform(0.25, 0.9)])))
    colour = hsv(float(rng.choice([0.08, rng.random()])), rng.uniform(0, 0.8) ** 2, rng.uniform(0.25, 0.92) ** 2)
    shade = 1 + rng.uniform(0.02, 0.14) * smooth_noise(rng, height, width, tuple(rng.uniform(10, 160, 2)))
    shade += rng.uniform(0, 0.1) * smooth_noise(rng, height, width, (float(rng.choice([2, 3, 50])), 2))
    spacing = rng.uniform(0.15, 0.5) ** 2
    for direction in rng.uniform(0, np.pi) + np.arange(rng.choice([0, 0, 1, 2])) * np.pi / 2:
        along = np.array([np.cos(direction), np.sin(direction)]) * width
        tone, weight = float(rng.choice([rng.uniform(0.4, 1.3), rng.uniform(1, 3)])), int(rng.integers(1, 4))
        for offset in np.arange(-1, 1, spacing):
            middle = (width / 2 - offset * along[1], height / 2 + offset * along[0])
            cv2.line(
                shade, (middle - along).astype(int).tolist(), (middle + along).astype(int).tolist(), (tone,), weight
            )
    return plain(colour, shade)
