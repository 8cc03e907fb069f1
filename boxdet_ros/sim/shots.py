"""Finished camera frames with truth: single shots, and a sequence from a moving camera."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.realism import weather
from boxdet_ros.sim.render import NO_PHOTOS, render
from boxdet_ros.sim.scene import Scene
from boxdet_ros.sim.sensors import expose, measure, roughened
from boxdet_ros.sim.textures import Photos
from boxdet_ros.sim.truth import Carton, cartons_in_view


@dataclass(frozen=True)
class Shot:
    """`color` is (H, W, 3) RGB; `depth_mm` is (H, W) uint16, and empty when no sensor was asked for."""

    scene: Scene
    camera: Camera
    color: Array
    depth_mm: Array
    cartons: list[Carton]

    @property
    def rois(self) -> Array:
        """(N, 4) x1, y1, x2, y2 in pixels of the cartons that show enough of themselves to be labelled."""
        return np.array([carton.roi for carton in self.cartons if carton.labelled], np.float64).reshape(-1, 4)


def pinhole(width: int, height: int, focal_share: float = 0.8) -> Camera:
    """A centred camera whose focal length is `focal_share` of its width; 0.8 sees 64 degrees across."""
    return Camera(width, height, width * focal_share, width * focal_share, (width - 1) / 2, (height - 1) / 2)


def shoot(
    scene: Scene,
    camera: Camera,
    sensor: str | None,
    rng: np.random.Generator,
    photos: Photos = NO_PHOTOS,
    rough: bool = False,
) -> Shot:
    """Render a scene and add the camera's faults. With no `sensor` it is a training picture, and is weathered."""
    view = render(scene, camera, photos)
    depth = roughened(view.depth, rng) if rough else view.depth
    depth_mm = measure(depth, sensor, camera, rng) if sensor else np.empty((0, 0), np.uint16)
    color = view.color if sensor else weather(scene, view, rng)
    return Shot(scene, camera, expose(color, rng), depth_mm, cartons_in_view(scene, camera, view))


def random_shot(
    layout: str, camera: Camera, sensor: str | None, seed: tuple[int, ...], photos: Photos = NO_PHOTOS
) -> Shot:
    """The one shot that a seed stands for."""
    rng = np.random.default_rng(seed)
    return shoot(make_scene(layout, rng, camera), camera, sensor, rng, photos)


def sweep(scene: Scene, camera: Camera, sensor: str, count: int, photos: Photos = NO_PHOTOS) -> Iterator[Shot]:
    """`count` shots from a camera that swings about the scene's vertical axis and back, by up to 0.6 degrees a shot."""
    rng = np.random.default_rng(scene.seed)
    for phase in np.arange(count) / count:
        swing = rigid(about_axis(2, min(0.0016 * count, 0.5) * np.sin(2 * np.pi * phase)), (0, 0, 0))
        yield shoot(replace(scene, world_from_camera=swing @ scene.world_from_camera), camera, sensor, rng, photos)
