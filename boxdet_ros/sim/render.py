"""One view of a scene: a clean colour image, exact depth, and which solid each pixel shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import CORNER_SIGNS, invert
from boxdet_ros.sim import raycast
from boxdet_ros.sim.scene import Scene, look_at
from boxdet_ros.sim.surfaces import backdrop, face_texture
from boxdet_ros.sim.textures import Photos

# The quadric that rounds each shape, in units of the half sizes.
_QUADRICS = {"cuboid": (0, 0, 0), "cylinder": (1, 1, 0), "ellipsoid": (1, 1, 1), "pillow": (0.45, 0.45, 1)}
_LAMP = Camera(320, 320, 560.0, 560.0, 159.5, 159.5)
_LAMP_DISTANCE = 5.0
_MAX_TEXTURE_PX = 320
NO_PHOTOS = Photos()


@dataclass(frozen=True)
class View:
    """`color` is (H, W, 3) RGB and `depth` (H, W) Z in metres, 0 where nothing is hit.

    For each of the scene's solids, `pixels` (N, 7) counts what is seen of each face and `xyxy` (N, 4) bounds it.
    `index` (H, W) is the solid that each pixel shows, or -1, and `faces` (H, W) its face.
    """

    color: Array
    depth: Array
    pixels: Array
    xyxy: Array
    index: Array
    faces: Array


def _cast(scene: Scene, world_from_camera: Array, camera: Camera) -> tuple[Array, Array, Array, Array]:
    poses = invert(world_from_camera) @ np.array([solid.world_from_solid for solid in scene.solids])
    halves = np.array([solid.size / 2 for solid in scene.solids])
    back = poses[:, :3, :3].transpose(0, 2, 1)
    quadrics = np.array([_QUADRICS[solid.shape] for solid in scene.solids]) / halves**2
    bodies = np.hstack([np.dstack([back, -back @ poses[:, :3, 3:]]).reshape(-1, 12), halves, quadrics])
    corners = (CORNER_SIGNS * halves[:, None]) @ back + poses[:, None, :3, 3]
    nearest, size = corners[..., 2].min(axis=1), (camera.width, camera.height)
    corners[nearest <= 0.01] = 1
    pixels = camera.project(corners)
    windows = np.hstack([pixels.min(axis=1).clip(0, size), (pixels.max(axis=1) + 2).clip(0, size)]).astype(np.int64)
    windows[nearest <= 0.01] = (0, 0, *size)
    return bodies, *raycast.cast(bodies, windows, nearest, camera.intrinsics, camera.height, camera.width)


def _atlas(scene: Scene, camera: Camera, bodies: Array, pixels: Array, photos: Photos) -> tuple[Array, Array]:
    """Paint only the faces in view, at about the resolution that they are seen in."""
    pages, textures, offset = np.zeros((*pixels.shape, 3), np.int64), [np.zeros((1, 3), np.uint8)], 1
    painted: dict[tuple[str, int, int], tuple[int, int, int]] = {}
    for i, face in np.argwhere(pixels).tolist():
        solid = scene.solids[i]
        key = (solid.material, solid.look, face)
        if key not in painted:
            if solid.material == "ground":
                texture = backdrop(solid.look, photos, camera.height, camera.width)
            else:
                sides = solid.size[([2, 1], [2, 0], [1, 0], [1, 0])[face // 2]]
                sides = sides * min(camera.fx / np.linalg.norm(bodies[i, 3:12:4]), _MAX_TEXTURE_PX / sides.max())
                height, width = np.maximum(sides, 12).astype(int).tolist()
                texture = face_texture(solid.material, solid.look, face, photos, height, width)
            painted[key] = (offset, texture.shape[0], texture.shape[1])
            textures.append(texture.reshape(-1, 3))
            offset += len(textures[-1])
        pages[i, face] = painted[key]
    return np.concatenate(textures), pages


def render(scene: Scene, camera: Camera, photos: Photos = NO_PHOTOS) -> View:
    """Ray-cast the scene from its camera pose, with one lamp, soft shadows and ambient light."""
    rng = np.random.default_rng(scene.seed)
    bodies, depth, index, faces = _cast(scene, scene.world_from_camera, camera)
    pixels, xyxy = raycast.census(index, faces, len(bodies))

    world_from_lamp = look_at(np.array([0, 0, 0.3]), _LAMP_DISTANCE, rng.normal(0, 1.1), rng.uniform(0.6, 1.5))
    lamp_depth = _cast(scene, world_from_lamp, _LAMP)[1]
    lamp_from_camera = invert(world_from_lamp) @ scene.world_from_camera
    lit = raycast.lit_share(depth, camera.intrinsics, lamp_from_camera, _LAMP.intrinsics, lamp_depth)
    softness = int(rng.choice([2, 3, 5, 11]))
    lit = cv2.resize(cv2.blur(lit, (softness, softness)), (camera.width, camera.height))
    to_lamp = np.array([-world_from_lamp[:3, 2] @ solid.world_from_solid[:3, :3] for solid in scene.solids])

    finish = np.empty((len(bodies), 5))
    finish[:, :4] = rng.uniform([0.8, 0.15, 0.002, -0.1], [1.2, 0.85, 0.007, 0.55])
    # Drawn from where the solid stands, so that it keeps its shade when others are taken away.
    finish[:, 0] *= 1 + rng.uniform(0, 0.1) * np.sin(
        [997 * solid.world_from_solid[:3, 3].sum() for solid in scene.solids]
    )
    finish[:, 2] *= np.clip([np.median(solid.size) / 0.2 for solid in scene.solids], 0.3, 1)
    finish[:, 3] -= [0.2 * (solid.material == "retail") for solid in scene.solids]  # folds wear white
    finish[:, 4] = [solid.material == "ground" for solid in scene.solids]
    atlas, pages = _atlas(scene, camera, bodies, pixels, photos)
    color = raycast.shade(bodies, camera.intrinsics, depth, index, faces, atlas, pages, to_lamp, lit, finish)
    depth[index < 0] = 0
    return View(color, depth, pixels, xyxy, index, faces)
