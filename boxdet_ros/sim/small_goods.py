"""Layouts of small boxes: on a table, packed or heaped in a tote, and on a belt."""

from dataclasses import replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.transform import about_axis, rigid
from boxdet_ros.sim import props
from boxdet_ros.sim.arranging import Rng, aslant, dropped, overhead, scatter
from boxdet_ros.sim.props import new_look
from boxdet_ros.sim.scene import Solid, standing


def _product(rng: Rng, retail_share: float = 0.75) -> Solid:
    """A small box at the origin, lying on its largest face."""
    width = 0.035 + 0.17 * rng.random() ** 2
    size = np.array([min(width * 6 ** rng.random(), 0.3), width, max(width * rng.uniform(0.2, 1), 0.022)])
    return Solid(np.eye(4), size, "retail" if rng.random() < retail_share else "carton", new_look(rng))


def _block(rng: Rng, product: Solid, corner: Array, room: Array, level: float) -> tuple[list[Solid], Array]:
    """Rows of one product, packed flush from `corner` within `room`, up to about `level`; and the room they take."""
    lie = (np.eye(3), about_axis(0, np.pi / 2), about_axis(1, np.pi / 2))[rng.choice(3, p=[0.62, 0.3, 0.08])]
    lie = about_axis(2, rng.integers(2) * np.pi / 2) @ lie
    extent, loose, mixed = np.abs(lie) @ product.size, rng.uniform(0.015, 0.07) ** 2, rng.choice([0, 0.5])
    pitch, keep = extent[:2] + loose + 0.0002, rng.choice([1, 1, 0.9, 0.6])
    counts, layers, solids = (room.clip(0) // pitch).astype(int), max(1, round(level / extent[2])), []
    slips = rng.uniform(0, 1, counts[1]) * min(room[0] % pitch[0], rng.choice([0.002, 0.012]))
    for column, row in np.ndindex(*counts):
        stack = layers - (rng.random() > keep)
        for layer in range(stack):
            flips = (rng.random(2) < mixed) * np.pi
            turn = about_axis(2, flips[0] + rng.uniform(-0.3, 0.3) * loose / extent[:2].max()) @ lie
            turn = about_axis(0, rng.normal(0, 1.5 * loose)) @ turn @ about_axis(0, flips[1])
            x, y = corner + pitch * (column + 0.5, row + 0.5) + rng.uniform(-0.2, 0.2, 2) * loose + (slips[row], 0)
            z = (layer + 0.5) * extent[2] + layer * 0.001 + rng.uniform(0, 0.001)
            solids.append(replace(product, world_from_solid=rigid(turn, (x, y, z))))
    return solids, counts * pitch + (slips.max(initial=0), 0)


def _contained(rng: Rng, inside: Array, height: float) -> list[Solid]:
    """Mostly a tote around the load, and things around that."""
    size = np.array([*(inside + rng.uniform(0.005, 0.12, 2)), height * rng.uniform(0.7, 1.6) + 0.03])
    tote = props.tapered_tote(rng, Solid(standing(0, 0, 0.001, size), size, "plastic", new_look(rng)))
    return (tote if rng.random() < 0.75 else []) + props.oddments(rng, int(rng.integers(5)), 0.45, 0.8, 0.3)


def _tip_in(rng: Rng, solids: list[Solid], products: list[Solid], count: int, reach: Array) -> None:
    """Drop `count` of the products on `solids`."""
    for _ in range(count):
        product = products[rng.integers(len(products))]
        product = replace(product, size=product.size[[0, 2, 1]]) if rng.random() < 0.25 else product
        # Each face of a product has its own print, so one that lies differently is another look.
        product = product if product in products else replace(product, look=product.look + 2)
        solids.append(dropped(rng, product, solids, rng.uniform(-reach, reach), 0.3))


def tote(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Blocks of one to three products, packed flush; they may fill the view."""
    products, inside = [_product(rng) for _ in range(rng.integers(1, 4))], rng.uniform([0.3, 0.22], [0.55, 0.42])
    solids: list[Solid] = []
    corner, level = -inside / 2, rng.uniform(0.03, 0.11)
    for step in range(6):
        axis, room = int(rng.integers(2)), inside / 2 - corner
        room[axis] *= rng.uniform(0.4, 0.8) if step < len(products) - 1 else 1
        block, taken = _block(rng, products[step % len(products)], corner, room, level)
        solids += block
        corner[axis] += (taken[axis] + rng.uniform(0.03, 0.12) ** 2) * bool(block)
    _tip_in(rng, solids, products, int(rng.choice([0, 0, 0, 1, 2])) + (not solids), 0.3 * inside)
    span = inside[1] * rng.uniform(0.65, 1.6)
    return solids + _contained(rng, inside, level + 0.03), aslant(rng, camera, level, span, 0.8)


def heap(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Boxes tipped into a tote."""
    solids: list[Solid] = []
    reach = rng.uniform(0.09, 0.2, 2)
    _tip_in(rng, solids, [_product(rng) for _ in range(rng.choice([1, 2, 2, 6]))], int(rng.integers(5, 20)), reach)
    top = float(np.median([solid.top for solid in solids]))
    return solids + _contained(rng, 2 * reach + 0.16, top), aslant(rng, camera, top, rng.uniform(0.25, 0.7), 0.8)


def _queue(rng: Rng) -> list[Solid]:
    """Unlike boxes that stand close behind each other, on their narrow sides."""
    solids, x, scale = [], -0.1, rng.uniform(0.6, 1.5)
    for _ in range(rng.integers(2, 5)):
        size = scale * rng.uniform([0.025, 0.06, 0.06], [0.08, 0.22, 0.25])
        yaw = rng.normal(0, 0.08)
        room = size[0] + size[1] * abs(yaw) + rng.uniform(0, 0.25) ** 2
        pose = standing(x + room / 2, rng.normal(0, 0.03 * scale), 0, size, yaw)
        solids.append(replace(_product(rng), world_from_solid=pose, size=size))
        x += room
    return solids


def table(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Boxes that stand, lie and lean on each other, among tins and bottles."""
    solids = _queue(rng) if rng.random() < 0.25 else []
    others: list[Solid] = []
    reach, round_share, tidy = rng.uniform(0.03, 0.22, 2), rng.choice([0, 0.25, 0.6]), rng.random() < 0.5
    ways = [0.25, 0.35, 0.4] if tidy else [0.5, 0.25, 0.25]
    for _ in range(rng.integers(2) if solids else rng.choice([1, 2, 3, 3, 4, 6, 10])):
        box, is_round = _product(rng), rng.random() < round_share
        box = replace(box, size=box.size[([0, 1, 2], [0, 2, 1], [1, 2, 0])[rng.choice(3, p=ways)]])
        if is_round:
            lies = box.size[0] > 1.3 * box.size[1] and rng.random() < 0.6
            box = replace(box, size=box.size[[0, 1, 1]] if lies else box.size[[0, 0, 2]] * (0.7, 0.7, 1))
        # Of a few places the lowest is taken, so that most things stand on the table.
        places = rng.uniform(-reach, reach, (rng.integers(1, 4) + 4 * tidy, 2))
        tries = [dropped(rng, box, solids + others, place, 0.25 * (not tidy)) for place in places]
        (others if is_round else solids).append(min(tries, key=lambda solid: solid.top))
    span, target = rng.uniform(0.3, 0.9), np.zeros(3)
    if solids and rng.random() < 0.4:  # one box fills much of the view
        span, target = solids[0].size.max() * rng.uniform(1.1, 2.4), solids[0].world_from_solid[:3, 3]
    pose = rigid(np.eye(3), target * (0.9, 0.9, 0)) @ aslant(rng, camera, max(0.07, target[2]), span, 0.4)
    solids += [part for envelope in others for part in props.vessel(rng, envelope)]
    solids += props.oddments(rng, int(rng.integers(7)), 0.4, 0.9, 0.35)
    return solids, pose


def belt(rng: Rng, camera: Camera) -> tuple[list[Solid], Array]:
    """Small parcels, some pushed together, between rails and machinery."""
    area = rng.uniform(0.14, 0.35, 2)
    solids = scatter(rng, int(rng.integers(2, 12)), area, 0.0, (0.07, 0.27), float(rng.choice([0.05, 0.3, 0.6])))
    if rng.random() < 0.4:
        block = _block(rng, _product(rng, 0.15), np.array([area[0] + 0.2, -0.15]), rng.uniform(0.2, 0.35, 2), 0.05)[0]
        shift = rigid(about_axis(2, rng.normal(0, 0.05)), (-0.2, 0, 0))
        solids = [replace(solid, world_from_solid=shift @ solid.world_from_solid) for solid in solids + block]
    for x, y in rng.uniform(-1, 1, (rng.integers(4), 2)) * (area + 0.15):
        thing = dropped(
            rng, Solid(np.eye(4), rng.uniform(0.05, 0.2, 3), "plastic", new_look(rng)), solids, np.array([x, y]), 0.1
        )
        solids += (props.appliance, props.clutter)[rng.integers(2)](rng, thing)
    size, look = np.array([3, *rng.uniform(0.02, 0.1, 2)]), new_look(rng)
    solids += [Solid(standing(0, side * (area[1] + 0.2), 0, size), size, "appliance", look) for side in (-1, 1)]
    solids += props.oddments(rng, int(rng.integers(4, 14)), 0.5, 0.9, 0.3)
    return solids, overhead(rng, camera, 0.1, rng.uniform(0.6, 1.6), 0.3)


LAYOUTS = (tote, heap, table, belt)
