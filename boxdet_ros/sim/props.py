"""Things in a warehouse that are not cartons."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.sim.scene import Material, Shape, Solid, standing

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


def closed_deck(rng: np.random.Generator, length: float, width: float) -> Solid:
    """A wooden pallet with no slits."""
    size = np.array([length, width, PALLET_HEIGHT])
    return Solid(standing(0, 0, 0.0002, size), size, "wood", new_look(rng))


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


def flaps(rng: np.random.Generator, carton: Solid) -> list[Solid]:
    """Two or four flaps that stand open on top of a carton."""
    solids = []
    for side in range(rng.choice([2, 4])):
        axis, sign = 1 - side // 2, 1 - 2 * (side % 2)
        size = np.array([carton.size[1 - axis], carton.size[:2].min() / 2, 0.004])
        hinge = rigid(about_axis(2, np.pi / 2 * (axis + sign)), (0, 0, 0))
        hinge = hinge @ rigid(about_axis(0, rng.uniform(0.15, 2.4)), (0, -carton.size[axis] / 2, carton.size[2] / 2))
        pose = carton.world_from_solid @ hinge @ rigid(np.eye(3), (0, size[1] / 2, 0))
        solids.append(Solid(pose, size, "card", carton.look))
    return solids


def furniture(rng: np.random.Generator, envelope: Solid) -> list[Solid]:
    """A stool, a slatted crate or a chest of drawers that fills `envelope`."""
    (length, width, height), kind = envelope.size, rng.random()
    legs = [(x * (length - 0.03) / 2, y * (width - 0.03) / 2, 0) for x in (-1, 1) for y in (-1, 1)]
    parts: list[tuple[tuple[float, ...], ...]] = [(leg, (0.035, 0.035, height)) for leg in legs]
    parts.append(((0, 0, height / 2 - 0.008), (length + 0.01, width + 0.01, 0.02)))
    if kind > 0.3:
        count = int(rng.integers(2, 5))
        rows = (np.arange(count) + 0.5) * height / count - height / 2
        parts += [((0, 0, z), (length - 0.01, width - 0.01, height / count * (0.4 + 0.55 * kind))) for z in rows]
        parts += [((-length / 2, 0, z), (0.03, width / 4, 0.012)) for z in rows if kind > 0.7]
    return _parts(envelope.world_from_solid, parts, "wood" if rng.random() < 0.6 else "plastic", envelope.look)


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
        if rng.random() < 0.4:  # something flat and square inside, and the sealed ends sticking out
            inner = envelope.size * (0.9, 0.9, size[2] / height)
            ends = replace(bag, size=np.array([1.15 * length, width, 0.002]), shape="cuboid")
            ends = replace(ends, world_from_solid=standing(x, y, base + 0.4 * inner[2], ends.size, yaw + 0.06))
            return [
                bag,
                ends,
                Solid(standing(x, y, base, inner * (1, 1, 0.8), yaw), inner * (1, 1, 0.8), "film", bag.look),
            ]
        folds = [rigid(about_axis(2, rng.normal(0, 0.14)), rng.normal(0, 0.05, 3) * size) for _ in range(2)]
        return [bag, *(replace(bag, world_from_solid=bag.world_from_solid @ f, size=size * 0.88) for f in folds)]
    if kind == "block":
        size = envelope.size * rng.uniform(0.35, 0.8)
        return [Solid(standing(x, y, base, size, yaw), size, "appliance", envelope.look)]
    if kind == "sheet":
        size = np.array([length, width, 0.001])
        return [Solid(standing(x, y, base, size, yaw), size, material, envelope.look)]
    if kind == "roll":
        across = min(width, height)
        lying = rigid(about_axis(2, yaw) @ about_axis(1, np.pi / 2), (x, y, base + across / 2))
        return [Solid(lying, np.array([across, across, length]), material, envelope.look, "cylinder")]
    size = np.array([across, across, height])
    shape: Shape = "cylinder" if kind == "can" else "ellipsoid"
    return [Solid(standing(x, y, base, size), size, material, envelope.look, shape)]


def tapered_tote(rng: np.random.Generator, envelope: Solid) -> list[Solid]:
    """A bin whose floor is that of `envelope`, with walls that lean out, a rim and ribs."""
    (length, width, height), lean, rim = envelope.size, rng.uniform(0, 0.3), rng.uniform(0.008, 0.035)
    floor_pose, spread = envelope.world_from_solid @ rigid(np.eye(3), (0, 0, -height / 2)), height * np.sin(lean)
    material: Material = "plastic" if rng.random() < 0.9 else "wood"
    liner = envelope.look if rng.random() < 0.6 else new_look(rng)
    solids = _parts(floor_pose, [((0, 0, -0.002), (length, width, 0.005))], material, liner)
    for turn, (out, along) in enumerate(((length, width), (width, length)) * 2):
        foot = (
            floor_pose @ rigid(about_axis(2, turn * np.pi / 2), (0, 0, 0)) @ rigid(about_axis(1, lean), (out / 2, 0, 0))
        )
        parts: list[tuple[tuple[float, ...], ...]] = [
            ((0.002, 0, height / 2), (0.004, along + 2 * spread, height)),
            ((rim / 2, 0, height), (rim, along + 2 * (spread + rim), 0.012)),
        ]
        ribs = np.linspace(-along, along, rng.choice([0, 0, 4, 7]))[1:-1] / 2
        parts += [((0, y, height / 2), (0.012, rim * 1.5, height)) for y in ribs]
        solids += _parts(foot, parts, material, envelope.look)
    return solids


def appliance(rng: np.random.Generator, envelope: Solid) -> list[Solid]:
    """A cabinet, control box or machine that fills `envelope`, at times with handles, knobs or a top plate."""
    (length, width, height), kind = envelope.size, rng.random()
    parts: list[tuple[tuple[float, ...], ...]] = [((0, 0, 0), (length, width, height))]
    if kind < 0.25:
        rows = np.linspace(-height, height, rng.integers(4, 8))[1:-1] / 2
        parts += [((-length / 2, 0, z), (0.08 * length, 0.35 * width, 0.03 * height)) for z in rows]
    elif kind < 0.4:
        parts.append(((0, 0, height / 2), (1.06 * length, 1.06 * width, 0.05 * height)))
    solids = _parts(envelope.world_from_solid, parts, "appliance" if rng.random() < 0.95 else "wood", envelope.look)
    for _ in range(rng.integers(1, 4) * (kind > 0.75)):
        pose = envelope.world_from_solid @ rigid(
            np.eye(3), (*rng.uniform(-0.25, 0.25, 2) * (length, width), height / 2)
        )
        solids.append(
            Solid(pose, np.full(3, rng.uniform(0.15, 0.4) * min(length, width)), "plastic", new_look(rng), "cylinder")
        )
    return solids


def limb(rng: np.random.Generator, start: Array, thickness: float, reach: float, joints: int) -> list[Solid]:
    """Cylinders joined by balls, from `start` outwards and up: an arm, a robot, a pipe or a cable."""
    solids, look, heading = [], new_look(rng), rng.uniform(-np.pi, np.pi)
    for _ in range(joints):
        heading, length = heading + rng.normal(0, 0.6), reach * rng.uniform(0.5, 1)
        turn = about_axis(2, heading) @ about_axis(1, np.pi / 2 - abs(rng.normal(0, 0.35)))
        solids.append(Solid(rigid(turn, start), np.full(3, thickness * 1.25), "plastic", look, "ellipsoid"))
        size = np.array([thickness, thickness, length])
        solids.append(Solid(rigid(turn, start + turn[:, 2] * length / 2), size, "plastic", look, "cylinder"))
        start = start + turn[:, 2] * length
    return solids


def vessel(rng: np.random.Generator, envelope: Solid) -> list[Solid]:
    """A tin, jar or bottle in `envelope`. It lies if that is long and round."""
    if envelope.size[1] == envelope.size[2]:
        lying = envelope.world_from_solid @ rigid(about_axis(1, np.pi / 2), (0, 0, 0))
        envelope = replace(envelope, world_from_solid=lying, size=envelope.size[::-1])
    across, height, pose = envelope.size[:2].mean(), envelope.size[2], envelope.world_from_solid
    size = np.array([across, across * rng.choice([1, 1, 0.7]), height])
    solids = [Solid(pose, size, "printed" if rng.random() < 0.7 else "appliance", envelope.look, "cylinder")]
    if rng.random() < 0.4:
        cap = size * ([0.4, 0.4, 0.5] if height > across else [1.05, 1.05, 0.15])
        solids.append(Solid(pose @ rigid(np.eye(3), (0, 0, height / 2)), cap, "plastic", new_look(rng), "cylinder"))
    return solids


def oddments(rng: np.random.Generator, count: int, near: float, far: float, largest: float) -> list[Solid]:
    """Rails, panels, machines, cables and clutter, from `near` to `far` around the origin."""
    solids = []
    for angle, reach, kind in rng.uniform([-np.pi, near, 0], [np.pi, far, 1], (count, 3)):
        size, yaw = rng.uniform(0.2, 1, 3) * largest, angle + np.pi / 2
        x, y = (reach + size[:2].max() / 2) * np.array([np.cos(angle), np.sin(angle)])
        spot = Solid(standing(x, y, 0, size, rng.uniform(-3, 3)), size, "plastic", new_look(rng))
        if kind < 0.2:
            size = np.array([rng.uniform(2, 8), *rng.uniform(0.05, 0.3, 2)]) * largest
            solids.append(Solid(standing(x, y, rng.uniform(0, 0.3) * largest, size, yaw), size, "appliance", spot.look))
        elif kind < 0.3:
            size = size * (2, 0.08, 1.2)
            solids.append(Solid(standing(x, y, 0, size, yaw), size, "wood" if kind < 0.24 else "appliance", spot.look))
        elif kind < 0.42:
            solids += limb(rng, np.array([x, y, 0.02]), largest * rng.uniform(0.15, 0.6) ** 2, 0.7 * largest, 4)
        else:
            solids += (appliance, appliance, furniture, clutter, vessel)[rng.integers(5)](rng, spot)
    return solids
