"""Random light, and the faults of cheap cameras. Images are RGB uint8."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array

Rng = np.random.Generator
_LUMA = np.tile([0.3, 0.59, 0.11], (3, 1))


def equalize(image: Array, limit: float) -> Array:
    """Contrast-limited adaptive histogram equalization (CLAHE) of the brightness, as night modes apply it."""
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([cv2.createCLAHE(limit, (4, 4)).apply(luma), red, blue]), cv2.COLOR_YCrCb2RGB)


def _patches(image: Array, rng: Rng) -> Array:
    """Cast shadows, or glare."""
    cells, sharpness = rng.integers(3, 8, 2), rng.choice([1, 3, 25])
    field = cv2.resize(rng.normal(-0.3, 1, cells).astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    strength = cv2.merge([cv2.convertScaleAbs((field * sharpness).clip(0, 1), alpha=255 * rng.uniform(0.2, 0.55))] * 3)
    if sharpness < 25 and rng.random() < 0.4:
        return cv2.add(image, cv2.multiply(255 - image, strength, scale=1 / 255))
    return cv2.multiply(image, 255 - strength, scale=1 / 255)


def _blur(image: Array, rng: Rng) -> Array:
    """Motion in any direction, poor focus, or a camera's own sharpening."""
    kind = rng.random()
    if kind < 0.3:
        x, y = np.round(rng.uniform(-3.4, 3.4, 2)).astype(int).tolist()
        streak = cv2.line(np.zeros((7, 7), np.float32), (3 - x, 3 - y), (3 + x, 3 + y), (1.0,))
        return cv2.filter2D(image, -1, streak / streak.sum())
    soft = cv2.GaussianBlur(image, (7, 7), rng.uniform(0.6, 1.6))
    return soft if kind < 0.75 else cv2.addWeighted(image, 1.8, soft, -0.8, 0)


def relight(image: Array, rng: Rng) -> Array:
    """Change colour, exposure and gamma; at times add shadows, blur, grain, CLAHE and JPEG blocks, or drop colour."""
    saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.5, 1.5)
    mixing = np.diag(np.exp(rng.normal(0, 0.07, 3))) if saturation else np.eye(3)
    image = cv2.transform(image, mixing @ (saturation * np.eye(3) + (1 - saturation) * _LUMA))
    if rng.random() < 0.2:
        image = _patches(image, rng)
    dim = rng.random() < 0.13
    gain = rng.uniform(0.3, 0.75) if dim else rng.uniform(0.8, 1.5)
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25)) * 255 * gain + rng.uniform(-8, 14)
    image = cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.3:
        image = _blur(image, rng)
    if rng.random() < 0.2:
        grain = rng.integers(0, 256, image.shape, dtype=np.uint8)
        strength = rng.uniform(0.02, 0.1)
        image = cv2.addWeighted(image, 1, grain, strength, -128 * strength)
    if rng.random() < (0.3 if dim else 0.04):
        image = equalize(image, rng.uniform(1, 3))
    if rng.random() < 0.15:
        coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 75))])[1]
        image = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    return image
