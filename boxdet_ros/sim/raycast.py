"""Compiled ray casting against convex solids, and shading.

A solid is one row of `bodies`: `solid_from_camera` (12 numbers, 3x4), half sizes (3), and the diagonal of a quadric
(3) that is intersected with the cuboid to round it. The quadric is zero for a plain cuboid.
"""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Pinhole
from boxdet_ros.core.jit import compiled, compiled_inline

CURVED = 6  # in place of a face number, where the ray meets the quadric


@compiled_inline
def _direction(bodies: Array, i: int, axis: int, x: float, y: float) -> float:
    return float(bodies[i, 4 * axis] * x + bodies[i, 4 * axis + 1] * y + bodies[i, 4 * axis + 2])


@compiled_inline
def _hit(bodies: Array, i: int, x: float, y: float) -> tuple[float, int]:
    """Z and face where the ray through (x, y, 1) enters solid `i`; Z is infinite for a miss."""
    near, far, face = 1e-3, math.inf, -1
    a, b, c = 0.0, 0.0, -1.0
    for axis in range(3):
        d, origin, half = _direction(bodies, i, axis, x, y), bodies[i, 4 * axis + 3], bodies[i, 12 + axis]
        step = 1.0 / (d + 1e-12)
        middle, reach = -origin * step, half * abs(step)
        if middle - reach > near:
            near, face = middle - reach, 2 * axis + (d < 0)
        far = min(far, middle + reach)
        q = bodies[i, 15 + axis]
        a, b, c = a + q * d * d, b + q * d * origin, c + q * origin * origin
    if a > 0:
        if b * b < a * c:
            return math.inf, -1
        root = math.sqrt(b * b - a * c)
        if (-b - root) / a > near:
            near, face = (-b - root) / a, CURVED
        far = min(far, (root - b) / a)
    return (near, face) if near < far and face >= 0 else (math.inf, -1)


@compiled
def cast(
    bodies: Array, windows: Array, nearest: Array, k: Pinhole, height: int, width: int
) -> tuple[Array, Array, Array]:
    """Depth, solid index (-1 for none) and face of each pixel. `windows` (N, 4) and `nearest` (N,) bound each solid."""
    depth = np.full((height, width), np.inf, np.float32)
    index, faces = np.full((height, width), -1, np.int16), np.zeros((height, width), np.int8)
    for i in np.argsort(nearest):
        for v in range(windows[i, 1], windows[i, 3]):
            y = (v - k[3]) / k[1]
            for u in range(windows[i, 0], windows[i, 2]):
                if depth[v, u] > nearest[i]:
                    z, face = _hit(bodies, i, (u - k[2]) / k[0], y)
                    if z < depth[v, u]:
                        depth[v, u], index[v, u], faces[v, u] = z, i, face
    return depth, index, faces


@compiled
def census(index: Array, faces: Array, count: int) -> tuple[Array, Array]:
    """Visible pixels (N, 7) of each solid's faces, and each solid's visible bounds (N, 4) as x1, y1, x2, y2."""
    pixels, bounds = np.zeros((count, 7), np.int64), np.zeros((count, 4), np.int64)
    bounds[:, :2] = 1 << 20
    for v in range(index.shape[0]):
        for u in range(index.shape[1]):
            i = index[v, u]
            if i >= 0:
                pixels[i, faces[v, u]] += 1
                bounds[i, 0], bounds[i, 1] = min(bounds[i, 0], u), min(bounds[i, 1], v)
                bounds[i, 2], bounds[i, 3] = max(bounds[i, 2], u + 1), v + 1
    return pixels, bounds


@compiled
def lit_share(depth: Array, k: Pinhole, lamp_from_camera: Array, lamp_k: Pinhole, lamp_depth: Array) -> Array:
    """(H / 2, W / 2): 1 where the lamp reaches the surface, 0 in shadow."""
    lit, m = np.ones((depth.shape[0] // 2, depth.shape[1] // 2), np.float32), lamp_from_camera
    for v in range(lit.shape[0]):
        for u in range(lit.shape[1]):
            z = depth[2 * v, 2 * u]
            x, y = (2 * u - k[2]) / k[0] * z, (2 * v - k[3]) / k[1] * z
            away = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
            column = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / away * lamp_k[0] + lamp_k[2] + 0.5
            row = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / away * lamp_k[1] + lamp_k[3] + 0.5
            inside = 0 <= row < lamp_depth.shape[0] and 0 <= column < lamp_depth.shape[1]
            if inside and away > lamp_depth[int(row), int(column)] + 4 * away / lamp_k[0]:
                lit[v, u] = 0
    return lit


@compiled_inline
def _surface(
    bodies: Array, i: int, face: int, x: float, y: float, z: float, lamp: Array
) -> tuple[float, float, float, float]:
    """Texture coordinates (0 to 1), distance to the nearest edge, and cosine to the lamp, at a point of solid `i`."""
    px = bodies[i, 3] + z * _direction(bodies, i, 0, x, y)
    py = bodies[i, 7] + z * _direction(bodies, i, 1, x, y)
    pz = bodies[i, 11] + z * _direction(bodies, i, 2, x, y)
    if face == CURVED:
        nx, ny, nz = px * bodies[i, 15], py * bodies[i, 16], pz * bodies[i, 17]
        cosine = (nx * lamp[i, 0] + ny * lamp[i, 1] + nz * lamp[i, 2]) / math.sqrt(nx * nx + ny * ny + nz * nz)
        if bodies[i, 17] == 0:
            return math.atan2(py, px) / (2 * math.pi) + 0.5, 0.5 - pz / (2 * bodies[i, 14]), 1.0, cosine
        return 0.5 + px / (2 * bodies[i, 12]), 0.5 - py / (2 * bodies[i, 13]), 1.0, cosine
    axis = face // 2
    across, half_across = (py, bodies[i, 13]) if axis == 0 else (px, bodies[i, 12])
    up, half_up = (py, bodies[i, 13]) if axis == 2 else (pz, bodies[i, 14])
    sign = 2 * (face % 2) - 1
    s = 0.5 + (-sign if axis == 1 else sign) * across / (2 * half_across)
    return s, 0.5 - up / (2 * half_up), min(half_across - abs(across), half_up - abs(up)), sign * lamp[i, axis]


@compiled
def shade(
    bodies: Array,
    k: Pinhole,
    depth: Array,
    index: Array,
    faces: Array,
    atlas: Array,
    pages: Array,
    lamp: Array,
    lit: Array,
    finish: Array,
) -> Array:
    """(H, W, 3) RGB. Pixels on an outline are sampled four times.

    `atlas` (T, 3) holds all textures; `pages` (N, 7, 3) gives each face's offset, height and width in it. `lamp` (N, 3)
    is the direction to the lamp in each solid's frame. `finish` (N, 5) is gain, ambient share, width and strength of
    the shading along edges, and whether the texture is fixed to the image in place of the solid.
    """
    height, width = depth.shape
    image = np.zeros((height, width, 3), np.uint8)
    for v in range(height):
        above, below = max(v - 1, 0), min(v + 1, height - 1)
        for u in range(width):
            own = index[v, u]
            around = (own, index[v, max(u - 1, 0)], index[v, min(u + 1, width - 1)], index[above, u], index[below, u])
            samples = 1 if around[1] == own and around[2] == own and around[3] == own and around[4] == own else 4
            red, green, blue = 0.0, 0.0, 0.0
            for sample in range(samples):
                i, face, z = int(own), int(faces[v, u]), float(depth[v, u])
                x, y = (u - k[2]) / k[0], (v - k[3]) / k[1]
                if samples > 1:
                    x += (sample - 1.5) / 4 / k[0]
                    y += ((1, 3, 0, 2)[sample] - 1.5) / 4 / k[1]
                    nearest = math.inf
                    for other in around:
                        if other >= 0:
                            other_z, other_face = _hit(bodies, other, x, y)
                            if other_z < nearest and pages[other, other_face, 1] > 0:
                                nearest, i, face, z = other_z, int(other), other_face, other_z
                if i < 0:
                    continue
                rows, columns = pages[i, face, 1], pages[i, face, 2]
                if finish[i, 4]:
                    s, t, edge, cosine = (u + 0.5) / width, (v + 0.5) / height, 1.0, 0.9
                else:
                    s, t, edge, cosine = _surface(bodies, i, face, x, y, z, lamp)
                light = finish[i, 1] * (0.8 + 0.2 * cosine) + (1 - finish[i, 1]) * max(cosine, 0.0) * lit[v, u]
                light *= finish[i, 0] * (1 - finish[i, 3] * max(0.0, 1 - edge / finish[i, 2]))
                texel = pages[i, face, 0] + min(max(int(t * rows), 0), rows - 1) * columns
                texel += min(max(int(s * columns), 0), columns - 1)
                red, green, blue = (
                    red + light * atlas[texel, 0],
                    green + light * atlas[texel, 1],
                    blue + light * atlas[texel, 2],
                )
            image[v, u, 0], image[v, u, 1] = min(red / samples, 255.0), min(green / samples, 255.0)
            image[v, u, 2] = min(blue / samples, 255.0)
    return image
