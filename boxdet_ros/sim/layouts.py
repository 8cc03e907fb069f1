"""Seeded arrangements of cartons, each with a camera pose that suits it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import rigid
from boxdet_ros.sim import props, small_goods
from boxdet_ros.sim.arranging import distance_for, overhead, packed_layer, scatter
from boxdet_ros.sim.props import PALLET_HEIGHT, new_look
from boxdet_ros.sim.scene import Scene, Solid, look_at, overlap_from_above, standing

Rng = np.random.Generator


def pallet(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Packed layers of one product, seen from above; the top layer may be partly taken."""
    deck = np.array([1.2, rng.choice([0.8, 1.0])])
    size = rng.uniform([0.2, 0.15, 0.1], [0.5, 0.38, 0.3])
    size = size[[1, 0, 2]] if rng.random() < 0.3 else size
    gap, interlock, layers = rng.uniform(0.001, 0.012), rng.random() < 0.4, int(rng.integers(1, 4))
    looks = [new_look(rng) for _ in range(rng.choice([1, 1, 2, 4]))]
    solids, places = props.pallet(rng, *deck), packed_layer(rng, size, deck, gap, interlock)
    for layer in range(layers):
        keep = rng.choice([1.0, rng.uniform(0.3, 0.95)]) if layer == layers - 1 else 1.0
        mirror = -1 if interlock and layer % 2 else 1
        for index, (x, y, yaw) in enumerate(places):
            if index == 0 or rng.random() < keep:
                dx, dy, turn = rng.uniform(-gap, gap, 3) * (0.25, 0.25, 0.5 / size.max())
                yaw += turn + np.pi * rng.integers(2)
                pose = standing(x + dx, mirror * y + dy, PALLET_HEIGHT + layer * size[2], size, yaw)
                solids.append(Solid(pose, size, "carton", int(rng.choice(looks))))
    return solids, overhead(rng, camera, PALLET_HEIGHT + layers * size[2], rng.uniform(1.15, 2.0))


def mixed(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Cartons of many sizes at any angle on a pallet, seen from above."""
    solids = scatter(rng, int(rng.integers(5, 16)), np.array([0.48, 0.38]), PALLET_HEIGHT, (0.17, 0.42), 0.04)
    return props.pallet(rng, 1.2, 1.0) + solids, overhead(rng, camera, 0.45, rng.uniform(1.15, 2.1), 0.3)


def conveyor(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Small parcels among poly bags, seen from above."""
    area = rng.uniform(0.2, 0.55, 2)
    solids = scatter(rng, int(rng.integers(3, 16)), area, 0.0, (0.09, 0.32), float(rng.choice([0.05, 0.25, 0.6])))
    return solids, overhead(rng, camera, 0.1, rng.uniform(0.8, 2.0), 0.3)


def floor(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Single and stacked cartons on a floor, seen from a mobile base."""
    solids = scatter(rng, int(rng.integers(2, 10)), np.array([0.55, 0.8]), 0.0, (0.22, 0.55), 0.12)
    distance = max(1.4, distance_for(camera, rng.uniform(1.3, 2.1)))
    pose = look_at(np.array([0, 0, 0.15]), distance, rng.normal(0, 0.2), rng.uniform(0.25, 0.75), rng.normal(0, 0.02))
    return [*solids, props.back_wall(rng, rng.uniform(1.2, 4))], pose


def close(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """A few parcels and other objects from nearby, at any angle."""
    solids = scatter(rng, int(rng.integers(1, 6)), np.array([0.25, 0.25]), 0.0, (0.15, 0.45), 0.3)
    target = solids[0].world_from_solid[:3, 3] * 0.8 + rng.normal(0, 0.06, 3)
    distance = max(0.8, distance_for(camera, rng.uniform(0.55, 1.5)))
    pose = look_at(target, distance, rng.normal(0, 0.3), rng.uniform(0.3, 1.3), rng.normal(0, 0.08))
    return [*solids, props.back_wall(rng, rng.uniform(0.6, 3))], pose


def wall(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Rows of cartons, as in a truck or on shelves, seen from the front."""
    width, racked, uniform = rng.uniform(1.0, 2.2), rng.random() < 0.35, rng.random() < 0.35
    size, look = rng.uniform([0.25, 0.2, 0.15], [0.45, 0.5, 0.38]), new_look(rng)
    solids, base, left, right = [props.back_wall(rng, rng.uniform(0.6, 1.5))], 0.0, -width / 2, width / 2
    rows, gap, stagger = int(rng.integers(2, 6)), rng.uniform(0.004, 0.025), rng.uniform(0.003, 0.03)
    for row in range(rows):
        if racked and row % 2:
            base += rng.uniform(0.15, 0.35)
            solids += props.shelf(rng, base, width + 0.2, 0.55)
        y, height = left, size[2] if uniform else rng.uniform(0.16, 0.4)
        while y < right - 0.15:
            if not uniform:
                size, look = np.array([rng.uniform(0.25, 0.45), rng.uniform(0.2, 0.5), height]), new_look(rng)
            if row < rows - 1 or rng.random() < 0.8:
                x, yaw = size[0] / 2 + rng.uniform(0, stagger), rng.uniform(-gap, gap) * 0.7
                solids.append(Solid(standing(x, y + size[1] / 2, base, size, yaw), size, "carton", look))
            y += size[1] + gap * rng.uniform(0.5, 1)
        base, right = base + height, min(right, y)
    distance = max(1.0, distance_for(camera, max(base, width * 0.7) * rng.uniform(0.9, 1.7)))
    heading, pitch = rng.normal(0, 0.25), rng.uniform(0, 0.35)
    return solids, look_at(np.array([0, 0, base * 0.55]), distance, heading, pitch, rng.normal(0, 0.02))


def _pile(rng: Rng, spot: Solid) -> list[Solid]:
    """Columns of cartons on the footprint of `spot`: one product in a block, or odd ones stacked askew."""
    solids, pose = [], spot.world_from_solid
    if rng.random() < 0.4:
        counts = rng.integers(1, 4, 2)
        size = np.array([*(spot.size[:2] / counts), rng.uniform(0.14, 0.4)])
        for cell in np.ndindex(*counts):
            for level in range(rng.integers(2, 5)):
                centre = (np.array([*cell, level]) + 0.5) * size - spot.size / 2 + (*rng.normal(0, 0.001, 2), 0)
                solids.append(Solid(pose @ rigid(np.eye(3), centre), size - (0.008, 0.008, 0), "carton", spot.look))
        return solids
    base, sides, yaw = 0.0, spot.size[:2] * rng.uniform(0.6, 0.9), np.arctan2(pose[1, 0], pose[0, 0])
    for _ in range(rng.integers(1, 6)):
        size = np.array([*sides, sides.min() * rng.uniform(0.3, 1.1)])
        x, y = pose[:2, 3] + rng.uniform(-0.03, 0.03, 2) * sides.min()
        look = new_look(rng) if rng.random() < 0.7 else spot.look
        solids.append(Solid(standing(x, y, base, size, yaw + rng.normal(0, 0.07)), size, "carton", look))
        base, sides = base + size[2], sides * np.minimum(rng.uniform(0.7, 1.1, 2), 1)
    return solids + (props.flaps(rng, solids[-1]) if rng.random() < 0.15 else [])


def store(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Piles of cartons among furniture and totes, seen aslant from standing height."""
    spots: list[Solid] = []
    solids, yaw, count = [props.back_wall(rng, rng.uniform(1.6, 3))], rng.uniform(-0.8, 0.8), rng.integers(2, 8)
    for _ in range(30):
        size, (x, y) = rng.uniform(0.35, 0.85, 3), rng.uniform((-0.5, -1), (0.7, 1))
        spot = Solid(standing(x, y, 0, size, yaw + rng.normal(0, 0.15)), size, "carton", new_look(rng))
        if len(spots) < count and not any(overlap_from_above(spot, old, 0.02) for old in spots):
            spots.append(spot)
            kind = rng.random() if len(spots) > 1 else 1
            solids += (
                props.furniture(rng, spot) if kind < 0.15 else props.tote(spot) if kind < 0.22 else _pile(rng, spot)
            )
    distance = max(1.9, distance_for(camera, rng.uniform(1.4, 2.8)))
    return solids, look_at(
        np.array([0, 0, 0.45]), distance, rng.normal(0, 0.2), rng.uniform(0.05, 0.6), rng.normal(0, 0.04)
    )


def doorstep(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """A few delivered parcels, some flat, long or open, from a hand-held camera."""
    solids = scatter(rng, int(rng.integers(1, 4)), np.array([0.3, 0.4]), 0.0, (0.2, 0.6), 0.0)
    for i, solid in enumerate(solids[:]):
        alone = not any(other is not solid and overlap_from_above(solid, other) for other in solids)
        if alone and rng.random() < 0.4:
            size = solid.size * (1, rng.uniform(0.5, 1), rng.choice([0.25, 0.4, 1.6]))
            solids[i] = replace(solid, world_from_solid=solid.world_from_solid.copy(), size=size)
            solids[i].world_from_solid[2, 3] = size[2] / 2
        elif alone and rng.random() < 0.25:
            solids += props.flaps(rng, solid)
    size = rng.uniform(0.3, 0.7, 3)
    beside = Solid(standing(0.5, float(rng.choice([-1, 1])), 0, size, rng.normal(0, 0.3)), size, "wood", new_look(rng))
    solids += props.furniture(rng, beside) if rng.random() < 0.3 else []
    distance = max(1.0, distance_for(camera, rng.uniform(0.7, 2.4)))
    target = np.array([*rng.normal(0, 0.12, 2), 0.1])
    pose = look_at(target, distance, rng.normal(0, 0.3), rng.uniform(0.25, 1.1), rng.normal(0, 0.06))
    return [*solids, props.back_wall(rng, rng.uniform(0.8, 2))], pose


def room(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Furniture, machines and fittings, and no carton."""
    largest = rng.uniform(0.25, 1.1)
    solids = props.oddments(rng, int(rng.integers(3, 16)), 0.5 * largest, 2.2 * largest, largest)
    size = rng.uniform(0.4, 1, 3) * largest
    middle = Solid(standing(0, 0, 0, size, rng.uniform(-3, 3)), size, "plastic", new_look(rng))
    solids += (props.appliance, props.appliance, props.furniture, props.tapered_tote)[rng.integers(4)](rng, middle)
    distance, target = distance_for(camera, largest * rng.uniform(1.2, 3.5)), np.array([0, 0, 0.3 * largest])
    pose = look_at(target, distance, rng.normal(0, 0.4), rng.uniform(0.1, 1.3), rng.normal(0, 0.05))
    return [*solids, props.back_wall(rng, largest * rng.uniform(0.8, 3))], pose


LAYOUTS: dict[str, Callable[[Rng, Camera], tuple[list[Solid], Array]]] = {
    layout.__name__: layout
    for layout in (pallet, mixed, conveyor, floor, close, wall, store, doorstep, room, *small_goods.LAYOUTS)
}


def make_scene(layout: str, rng: Rng, camera: Camera) -> Scene:
    """Arrange one scene of the named layout."""
    solids, world_from_camera = LAYOUTS[layout](rng, camera)
    return Scene([*solids, props.floor(rng)], world_from_camera, new_look(rng))
