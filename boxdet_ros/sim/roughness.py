"""Depth as rough as real cameras give it, with faults drawn anew for each frame."""

from typing import SupportsInt

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.sim.render import View
from boxdet_ros.sim.sensors import unseen_by_second_view
from boxdet_ros.sim.textures import Rng, smooth_noise

_FAR = 10.0


def _square(side: SupportsInt) -> Array:
    return np.ones((int(side), int(side)), np.uint8)


def _surface(nearness: Array, typical: float, rng: Rng) -> Array:
    """Inverse depth with fattened outlines, rounded edges, grain, waves and disparity steps."""
    height, width = nearness.shape
    if rng.random() < 0.45:  # gaps between neighbours close
        nearness = cv2.morphologyEx(nearness, cv2.MORPH_CLOSE, _square(rng.choice([3, 5, 7])))
    if rng.random() < 0.3:
        nearness = cv2.dilate(nearness, _square(rng.choice([3, 3, 5])))
    if rng.random() < 0.75:
        soft = cv2.GaussianBlur(nearness, (0, 0), rng.uniform(0.6, 2.8))
        nearness = np.where(np.abs(soft - nearness) < rng.choice([0.006, 0.015, 1]) * typical, soft, nearness)
    level = np.exp(rng.uniform(np.log(0.0002), np.log(0.0028))) * typical
    for cell, share in ((rng.uniform(1, 2.5), 0.7), (rng.uniform(3, 9), 1.2), (rng.uniform(12, 45), 1.5)):
        nearness = nearness + np.float32(level * share * rng.random()) * smooth_noise(
            rng, height, width, (cell, cell * rng.uniform(1, 2))
        )
    if rng.random() < 0.25:
        step = np.float32(rng.uniform(0.001, 0.005) * typical)
        nearness = np.round(nearness / step) * step
    return nearness


def _readable(view: View, exact: Array, typical: float, camera: Camera, rng: Rng) -> Array:
    """Where there is a reading: not in shadows, on some steps, on dark or shiny things, or out of range."""
    height, width = exact.shape
    valid = view.depth > 0
    if rng.random() < 0.7:
        valid &= ~unseen_by_second_view(exact, camera, rng.uniform(0.02, 0.1) / typical)
    if rng.random() < 0.55:
        side = rng.choice([2, 3, 3, 5, 8])
        step = (
            cv2.morphologyEx(exact, cv2.MORPH_GRADIENT, _square(side))
            > (rng.uniform(0.005, 0.03) + 0.004 * side) * exact
        )
        valid &= ~(step & (smooth_noise(rng, height, width, (12, 12)) > rng.uniform(-2, 0.5)))
    count, patchy = len(view.pixels) + 1, rng.random() < 0.2
    limits = rng.uniform(0.5, 1.8, count) if patchy else rng.uniform(1.4, 4, count)
    limits = np.where(rng.random(count) < 0.05, rng.uniform(-1, 1, count), limits)
    limits[-2] = min(limits[-2], rng.choice([4, 4, rng.uniform(-2, 1)]))  # the floor
    valid &= smooth_noise(rng, height, width, (rng.uniform(4, 12 if patchy else 40),) * 2) < limits[view.index]
    if rng.random() < 0.15:
        valid &= cv2.blur(cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY), (5, 5)) > rng.uniform(15, 45)
    if rng.random() < 0.1:  # the depth sensor's view is narrower than the colour camera's
        left, right = (rng.uniform(0, 0.35, 2) * width).astype(int)
        valid[:, :left] = valid[:, width - right :] = False
    if rng.random() < 0.25:
        valid &= exact < rng.uniform(1.3, 2.5) / typical
    return valid


def rough_depth(view: View, camera: Camera, rng: Rng) -> Array:
    """(H, W) uint16 millimetres, with ragged outlines, and a few pixels out of register with colour."""
    exact = np.where(view.depth > 0, view.depth.clip(max=_FAR), np.float32(_FAR))
    (height, width), typical = exact.shape, 1 / float(np.median(exact[::8, ::8]))
    depth = 1000 / _surface(1 / exact, typical, rng).clip(0.02) * _readable(view, exact, typical, camera, rng)
    ragged, (right, down), zoom = rng.choice([0, rng.uniform(0.3, 1.5)]), rng.normal(0, (1.4, 1)), rng.normal(1, 0.003)
    places = [
        (zoom * (pixels - pixels.mean()) + pixels.mean() + shift).astype(np.float32)
        + np.float32(ragged) * smooth_noise(rng, height, width, (5, 5))
        for pixels, shift in ((np.arange(width), right), (np.arange(height)[:, None], down))
    ]
    return cv2.remap(depth.round().astype(np.uint16), places[0], places[1], cv2.INTER_NEAREST)
