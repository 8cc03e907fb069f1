"""What makes a rendered view look like a photo of a working site. For training pictures: depth is not changed."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.render import View
from boxdet_ros.sim.scene import Scene
from boxdet_ros.sim.textures import smooth_noise

Rng = np.random.Generator
_FAR = 8.0


def _contact_shade(depth: Array, rng: Rng) -> Array:
    """Gain below 1 in gaps and corners, where a pixel lies behind the average of those around it."""
    nearness, size = 1 / np.where(depth > 0, depth, np.float32(_FAR)), int(rng.choice([5, 9, 17]))
    behind = (cv2.blur(nearness, (size, size)) / nearness - 1) * rng.uniform(40, 250)
    softness = int(rng.choice([2, 2, size]))
    return np.asarray(1 - max(0, rng.uniform(-0.25, 0.45)) * cv2.blur(behind.clip(0, 1), (softness, softness)))


def _headlamp(depth: Array, rng: Rng) -> Array:
    """Gain that falls with distance and towards the corners, as with a lamp on the camera, or in infrared."""
    far = np.where(depth > 0, depth, np.float32(_FAR))
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in depth.shape)
    falloff = (np.percentile(far[::8, ::8], 15) / far).clip(max=1.2) ** rng.uniform(0.5, 4)
    return np.asarray(falloff / (1 + rng.uniform(0, 1) * (down[:, None] + across)))


def _wrap(color: Array, wrapped: Array, rng: Rng) -> Array:
    """Stretch film over the `wrapped` pixels: a haze, and streaks that run on from one carton to the next."""
    height, width = wrapped.shape
    film = np.full((height, width), rng.uniform(0, 60), np.uint8)
    direction = rng.normal(0, 0.3)
    for x, y, turn, length, tone in rng.random((int(rng.integers(30, 200)), 5)).tolist():
        along = np.array([np.cos(direction + turn - 0.5), np.sin(direction + turn - 0.5)]) * width * 0.15 * length
        start, end = (np.array([x * width, y * height]) + np.array([along, -along])).astype(int).tolist()
        cv2.line(film, start, end, (60 + 160 * tone**2,), 1 + (tone < 0.3) * 2, cv2.LINE_AA)
    opacity = cv2.merge([cv2.blur(film * wrapped, (2, 2))] * 3)
    return cv2.add(color, cv2.multiply(cv2.subtract(np.full_like(color, 235), color), opacity, scale=1 / 255))


def _gloss(color: Array, view: View, rng: Rng) -> Array:
    """A lamp's reflection, which lies a little differently on each face."""
    height, width = view.index.shape
    spots = rng.uniform(0.1, 0.9, 2) + rng.normal(0, rng.uniform(0.01, 0.08), (len(view.pixels) + 1, 2))
    spots, reach = spots.astype(np.float32), rng.uniform(0.05, 0.3)
    across = np.linspace(0, 1, width, dtype=np.float32) - spots[view.index, 0]
    down = np.linspace(0, 1, height, dtype=np.float32)[:, None] - spots[view.index, 1]
    glare = rng.uniform(60, 255) / (1 + (across**2 + down**2) / reach**2) ** 2 * (view.faces >= rng.choice([0, 4]))
    return cv2.add(color, cv2.merge([cv2.blur(glare.astype(np.uint8), (2, 2))] * 3))


def weather(scene: Scene, view: View, rng: Rng) -> Array:
    """The view's colour image with contact shade, uneven faces and stretch film, and with the solids lit like their
    backdrop. Otherwise a network learns to find whatever looks pasted in.
    """
    materials = np.array([solid.material for solid in scene.solids] + ["ground"])
    things, color = (materials != "ground")[view.index].view(np.uint8), view.color
    cartons = np.array([solid.is_carton for solid in scene.solids] + [False])
    if rng.random() < 0.3:
        color = _gloss(color, view, rng)
    if rng.random() < 0.1:
        color = _wrap(color, cartons[view.index].view(np.uint8), rng)
    height, width = things.shape
    own, around = (np.array(cv2.mean(color, mask if mask.any() else None)[:3]) + 10 for mask in (things, 1 - things))
    tint = (around / around.mean()) ** rng.uniform(0, 0.35) * (around.mean() / own.mean()) ** rng.uniform(0, 0.6)
    matched = cv2.transform(color, np.diag(tint.clip(0.4, 1.5)))
    if rng.random() < 0.5:
        matched = cv2.GaussianBlur(matched, (5, 5), rng.uniform(0.4, 1.1))
    color = cv2.copyTo(matched, cv2.dilate(things, np.ones((2, 2), np.uint8)), color.copy())
    uneven = rng.uniform(0, 0.1) * smooth_noise(rng, height, width, tuple(rng.uniform(20, 90, 2))) * things
    gain = _contact_shade(view.depth, rng) * (1 + uneven)
    if rng.random() < 0.12:
        gain = gain * _headlamp(view.depth, rng)
    return cv2.multiply(color, cv2.merge([cv2.convertScaleAbs(gain, alpha=128)] * 3), scale=1 / 128)
