"""Things in a warehouse that are not cartons."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.sim.scene import Material, Solid, standing

PALLET_HEIGHT = 0.144


def new_look(rng: np.random.Generator) -> int:
    """A seed for a solid's print."""
    return int(rng.integers(1 << 31))


def _parts(pose: Array, parts: list[tuple[tuple[float, ...], ...]], material: Material, look: int) -> list[Solid]:
    return [Solid(pose @ rigid(np.eye(3), centre), np.array(size), material, look) for centre, size in parts]


def floor(rng: np.random.Generator) -> Solid:
    """The ground."""
    return Solid(rigid(np.eye(3), (0, 0, -0.05)), np.array([40, 40, 0.1]), "ground", new_look(rng))


def back_wall(rng: np.random.Generator, x: float) -> Solid:
    """A wall across the x axis, facing the origin."""
    return Solid(rigid(np.eye(3), (x + 0.05, 0, 5)), np.array([0.1, 40, 10]), "ground", new_look(rng))


def pallet(rng: np.random.Generator, length: float, width: float, x: float = 0.0, y: float = 0.0) -> list[Solid]:
    """Deck boards on three runners."""
    count = int(rng.integers(5, 8))
    board = width / count * rng.uniform(0.65, 0.92)
    parts: list[tuple[tuple[float, ...], ...]] = [
        ((0, offset, PALLET_HEIGHT - 0.011), (length, board, 0.022))
        for offset in np.linspace(board - width, width - board, count) / 2
    ]
    parts += [((side * (length - 0.1) / 2, 0, 0.061), (0.1, width, 0.122)) for side in (-1, 0, 1)]
    return _parts(rigid(np.eye(3), (x, y, 0)), parts, "wood" if rng.random() < 0.85 else "plastic", new_look(rng))


def shelf(rng: np.random.Generator, height: float, width: float, depth: float) -> list[Solid]:
    """One level of racking, with its uprights; the front is at x = 0."""
    beam = rng.uniform(0.03, 0.1)
    parts: list[tuple[tuple[float, ...], ...]] = [((depth / 2, 0, height - beam / 2), (depth + 0.04, width, beam))]
    parts += [((-0.04, side * width / 2, 1.5), (0.05, 0.07, 3.0)) for side in (-1, 1)]
    return _parts(np.eye(4), parts, "plastic", new_look(rng))


def tote(envelope: Solid) -> list[Solid]:
    """An open plastic bin that fills `envelope`."""
    (length, width, height), wall = envelope.size, 0.012
    parts: list[tuple[tuple[float, ...], ...]] = [((0, 0, (wall - height) / 2), (length, width, wall))]
    parts += [((side * (length - wall) / 2, 0, 0), (wall, width, height)) for side in (-1, 1)]
    parts += [((0, side * (width - wall) / 2, 0), (length, wall, height)) for side in (-1, 1)]
    return _parts(envelope.world_from_solid, parts, "plastic", envelope.look)


def clutter(rng: np.random.Generator, envelope: Solid) -> list[Solid]:
    """A poly bag, tote, can, roll, ball, sheet of paper or plastic block in the place of the carton `envelope`."""
    kind = rng.choice(
        ["bag", "tote", "can", "roll", "ball", "sheet", "block"], p=[0.45, 0.14, 0.12, 0.07, 0.06, 0.06, 0.1]
    )
    if kind == "tote":
        return tote(envelope)
    pose, (length, width, height) = envelope.world_from_solid, envelope.size
    x, y, base, yaw = pose[0, 3], pose[1, 3], envelope.top - height, np.arctan2(pose[1, 0], pose[0, 0])
    across = min(length, width)
    material: Material = "printed" if rng.random() < 0.6 else "plastic"
    if kind == "bag":
        size = np.array([length * 1.3, width * 1.3, min(height, across * rng.uniform(0.25, 0.6))])
        bag = Solid(standing(x, y, base - size[2] * 0.15, size, yaw), size, "film", envelope.look, "pillow")
        folds = [rigid(about_axis(2, rng.normal(0, 0.14)), rng.normal(0, 0.05, 3) * size) for _ in range(2)]
        return [bag, *(replace(bag, world_from_solid=bag.world_from_solid @ f, size=size * 0.88) for f in folds)]
    if kind == "block":
        size = envelope.size * rng.uniform(0.35, 0.8)
        return [Solid(standing(x, y, base, size, yaw), size, "plastic", envelope.look)]
    if kind == "sheet":
        size = np.array([length, width, 0.001])
        return [Solid(standing(x, y, base, size, yaw), size, material, envelope.look)]
    if kind == "roll":
        across = min(width, height)
        lying = rigid(about_axis(2, yaw) @ about_axis(1, np.pi / 2), (x, y, base + across / 2))
        return [Solid(lying, np.array([across, across, length]), material, envelope.look, "cylinder")]
    size = np.array([across, across, height])
    return [
        Solid(standing(x, y, base, size), size, material, envelope.look, "cylinder" if kind == "can" else "ellipsoid")
    ]
