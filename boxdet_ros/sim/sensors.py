"""What real cameras do to a clean image: blur, uneven light and grain in colour; noise and holes in depth."""

from collections.abc import Callable

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.sim.textures import smooth_noise

Rng = np.random.Generator
_BASELINE = 0.095  # of a RealSense D455
_DISPARITY_NOISE_PX = 0.08
_RANGE = 10.0
_THREE = np.ones((3, 3), np.uint8)


def expose(color: Array, rng: Rng) -> Array:
    """Lens blur, a slow change of brightness across the image, and grain."""
    height, width = color.shape[:2]
    gain = 1 + rng.uniform(0.02, 0.16) * smooth_noise(rng, height, width, (height / 2, width / 2)).clip(-2, 2)
    gain += rng.uniform(0.003, 0.025) * smooth_noise(rng, height, width, (1.3, 1.3))
    blurred = cv2.GaussianBlur(color, (3, 3), rng.uniform(0.35, 0.8))
    return cv2.multiply(blurred, cv2.merge([cv2.convertScaleAbs(gain, alpha=128)] * 3), scale=1 / 128)


def unseen_by_second_view(depth: Array, camera: Camera, baseline: float) -> Array:
    """Pixels that a second lens or projector, `baseline` to the right, cannot see."""
    there = np.arange(camera.width, dtype=np.float32) - camera.fx * baseline / depth
    return np.asarray(np.minimum.accumulate(there[:, ::-1], axis=1)[:, ::-1] < there - 1)


def _stereo(depth: Array, camera: Camera, rng: Rng) -> Array:
    """Window matching fattens near objects, smooths steps and leaves blotches of noise that grow with Z squared."""
    disparity = camera.fx * _BASELINE / depth
    disparity = cv2.blur(cv2.dilate(disparity, _THREE), (3, 3)) - (cv2.dilate(disparity, _THREE) - disparity).clip(
        0, 0.05
    )
    disparity += _DISPARITY_NOISE_PX * smooth_noise(rng, camera.height, camera.width, (5, 5))
    holes = smooth_noise(rng, camera.height, camera.width, (9, 9)) > 1.9
    measured = camera.fx * _BASELINE * 32 / np.maximum(np.round(disparity * 32), 1)
    return np.where(holes | unseen_by_second_view(depth, camera, _BASELINE), 0, measured)


def _time_of_flight(depth: Array, camera: Camera, rng: Rng) -> Array:
    """Independent noise, a slow multipath bias, and pixels on a step that are dropped or fly between its sides."""
    noise = rng.standard_normal(depth.shape, dtype=np.float32)
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, _THREE) > 0.04 * depth
    measured = np.where(step, cv2.blur(depth, (3, 3)), depth) + noise * (0.001 + 0.0006 * depth)
    measured += 0.001 * smooth_noise(rng, camera.height, camera.width, (120, 120))
    return np.where(step & (noise > -0.5), 0, measured)


def _scanner(depth: Array, camera: Camera, rng: Rng) -> Array:
    """Structured light: very fine, with wide projector shadows."""
    measured = depth + 0.0002 * depth * rng.standard_normal(depth.shape, dtype=np.float32)
    return np.where(unseen_by_second_view(depth, camera, 0.2), 0, measured)


SENSORS: dict[str, Callable[[Array, Camera, Rng], Array]] = {
    "stereo": _stereo,
    "tof": _time_of_flight,
    "scanner": _scanner,
}


def roughened(depth: Array, rng: Rng) -> Array:
    """Exact Z with what a real camera adds to its noise: rounded edges, waves, and up to a pixel of misregistration."""
    soft = cv2.GaussianBlur(depth, (0, 0), 1.2)
    depth = np.where(np.abs(soft - depth) < 0.008 * depth, soft, depth)
    depth *= 1 + 0.0007 * smooth_noise(rng, len(depth), depth.shape[1], (40, 40))
    return np.pad(depth, 1, "edge")[rng.integers(3) :, rng.integers(3) :][: len(depth), : depth.shape[1]].copy()


def measure(depth: Array, sensor: str, camera: Camera, rng: Rng) -> Array:
    """Exact Z in metres to the named sensor's (H, W) uint16 millimetres, 0 where it has no reading."""
    in_range = (depth > 0) & (depth < _RANGE)
    measured = SENSORS[sensor](np.where(in_range, depth, np.float32(_RANGE)), camera, rng)
    return np.asarray(np.round(measured * in_range * 1000).clip(0, 65535), dtype=np.uint16)
