"""Ways to place solids and the camera, which the layouts share."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.sim import props
from boxdet_ros.sim.props import new_look
from boxdet_ros.sim.scene import Solid, look_at, overlap_from_above, standing

Rng = np.random.Generator
_TRIED_LEANS = 7


def distance_for(camera: Camera, span: float) -> float:
    """How far away `span` metres fill the image's shorter side."""
    return span * camera.fy / min(camera.width, camera.height)


def overhead(rng: Rng, camera: Camera, top: float, span: float, tilt: float = 0.2) -> Array:
    """A camera that looks down on the height `top`, and sees `span` metres there."""
    heading = rng.uniform(-np.pi, np.pi)
    roll = -heading + rng.normal(0, 0.05) if rng.random() < 0.35 else rng.uniform(-np.pi, np.pi)
    target = np.array([*rng.normal(0, 0.05 * span, 2), top])
    return look_at(target, distance_for(camera, span), heading, np.pi / 2 - rng.uniform(0, tilt), roll)


def packed_layer(rng: Rng, size: Array, deck: Array, gap: float, interlock: bool) -> list[tuple[float, float, float]]:
    """x, y and yaw of each carton in a layer. An interlocked layer turns some rows by a right angle."""
    places: list[tuple[float, float, float]] = []
    y = 0.0
    while True:
        turned = interlock and rng.random() < 0.5
        step = (size[1::-1] if turned else size[:2]) + gap
        if y + step[1] > deck[1] + 0.05 and places:
            return [(px, py - y / 2, yaw) for px, py, yaw in places]
        count = max(1, int((deck[0] + 0.05) / step[0]))
        places += [((i - (count - 1) / 2) * step[0], y + step[1] / 2, turned * np.pi / 2) for i in range(count)]
        y += step[1]


def scatter(rng: Rng, count: int, area: Array, base: float, sizes: tuple[float, float], other: float) -> list[Solid]:
    """Drop solids in a rectangle of half-sides `area`.

    Some are stacked or side by side; a share `other` are not cartons.
    """
    placed: list[Solid] = []
    solids: list[Solid] = []
    aligned, gap, huddle = rng.random() < 0.3, rng.uniform(0.001, 0.01), rng.choice([0, 0.4, 0.8])
    for _ in range(count * 6):
        size = rng.uniform(*sizes) * rng.uniform([0.9, 0.55, 0.3], 1.0)
        size = size[[2, 1, 0]] if rng.random() < 0.15 else size
        x, y = rng.uniform(-area, area)
        yaw = rng.integers(2) * np.pi / 2 + rng.normal(0, 0.05) if aligned else rng.uniform(-np.pi, np.pi)
        height = base
        if placed and rng.random() < 0.1:
            below = placed[rng.integers(len(placed))]
            if below not in solids:
                continue
            size[:2] = np.maximum(below.size[:2] * rng.uniform(0.6, 1.0, 2), 0.04)
            x, y = below.world_from_solid[:2, 3] + rng.uniform(-0.15, 0.15, 2) * below.size[:2].min()
            height = below.top
        elif placed and rng.random() < huddle:
            beside = placed[rng.integers(len(placed))]
            yaw, side = np.arctan2(*beside.world_from_solid[1::-1, 0]) + rng.normal(0, 0.02), int(rng.integers(2))
            size = beside.size if rng.random() < 0.3 else size
            shift = rng.choice([0, 1]) * rng.uniform(-0.4, 0.4, 2) * size[:2]
            shift[side] = rng.choice([-1, 1]) * ((beside.size[side] + size[side]) / 2 + gap + 0.003)
            x, y = beside.world_from_solid[:2, 3] + beside.world_from_solid[:2, :2] @ shift
            if (np.abs([x, y]) > area).any():
                continue
        new = Solid(standing(x, y, height, size, yaw), size, "carton", new_look(rng))
        if any(old.top > height + 1e-6 and overlap_from_above(old, new, gap) for old in placed):
            continue
        if placed and rng.random() < 0.3 + huddle / 3:
            new = replace(new, look=placed[-1].look)
        placed.append(new)
        solids += props.clutter(rng, new) if rng.random() < other else [new]
        if len(placed) == count:
            break
    return solids


def aslant(rng: Rng, camera: Camera, top: float, span: float, lowest: float) -> Array:
    """As `overhead`, from any side and from a pitch as low as `lowest`."""
    pitch = rng.uniform(lowest, np.pi / 2) if rng.random() < 0.8 else np.pi / 2 - rng.uniform(0, 0.15)
    heading = rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.12)
    target = np.array([*rng.normal(0, 0.08 * span, 2), top])
    return look_at(target, max(0.3, distance_for(camera, span)), heading, pitch, rng.normal(0, 0.08))


def _resting_heights(poses: Array, size: Array, below: list[Solid]) -> Array:
    """(K, N) how far each of K poses of a cuboid must rise to clear each solid; -inf where it passes beside it."""
    others, sizes = np.array([s.world_from_solid for s in below]), np.array([s.size for s in below])
    own, theirs = np.broadcast_arrays(poses[:, None, :3, :3].swapaxes(2, 3), others[:, :3, :3].swapaxes(1, 2))
    # Two cuboids meet only if their shadows do on all fifteen of these axes. Each gives a range of heights.
    crossed = np.cross(own[:, :, :, None], theirs[:, :, None]).reshape(*own.shape[:2], 9, 3)
    axes = np.concatenate([own, theirs, crossed], 2)
    reach = np.abs(axes @ own.swapaxes(2, 3)) @ size + (np.abs(axes @ theirs.swapaxes(2, 3)) * sizes[:, None]).sum(3)
    apart, rise = (axes * (others[:, :3, 3] - poses[:, None, :3, 3])[:, :, None]).sum(3), axes[..., 2] + 1e-12
    middle, half = apart / rise, (reach / 2 + 1e-9) / np.abs(rise)
    low, high = (middle - half).max(axis=2), (middle + half).min(axis=2)
    return np.where(low < high, high, -np.inf)


def dropped(rng: Rng, solid: Solid, below: list[Solid], xy: Array, lean: float) -> Solid:
    """`solid` let down at `xy` on the floor and `below`, at whichever of a few leans brings it lowest."""
    yaw, half = about_axis(2, rng.uniform(-np.pi, np.pi)), solid.size / 2
    leans = rng.normal(0, lean, (_TRIED_LEANS, 2)) * (0.6, 1) * (np.arange(_TRIED_LEANS) > 0)[:, None]
    poses = np.array([rigid(yaw @ about_axis(0, a) @ about_axis(1, b), (*xy, 0)) for a, b in leans])
    heights = np.abs(poses[:, 2, :3]) @ half
    if below:
        heights = np.maximum(heights, _resting_heights(poses, solid.size, below).max(axis=1))
    best = int(heights.argmin())
    poses[best, 2, 3] = heights[best]
    return replace(solid, world_from_solid=poses[best])
