"""Known sizes redraw a flush surface: where its regions have no known face, it is tiled along the outline map."""

import itertools
import math
from collections.abc import Container
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.jit import compiled, compiled_part
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.scene.draft import DOUBTFUL, Draft, Part
from boxdet_ros.scene.twins import are_among

_PARALLEL = math.cos(math.radians(10))
_MOST_STEPS = 160  # of the grid on a surface, each way
_FILLED, _ODD = 0.88, 0.5  # of a tile: on the surface; and in regions of no known size
_FAINT, _EVEN = 0.18, 0.35  # outline along a side: the least that a tile needs, and as likely a side as not
_CRUMB = 0.25  # of a region: tiles must take all but this much of it, or no more than this
_USUAL = 0.6  # of the boxes
_REACH = 3  # steps

Cells = tuple[Array, ...]  # rows and columns


class Tile(NamedTuple):
    """On a surface's grid. `weakest` is the mean outline along its faintest side."""

    x: int
    y: int
    width: int
    height: int
    weakest: float


@compiled_part
def _mean(sums: Array, x: int, y: int, width: int, height: int) -> float:
    return (sums[y + height, x + width] - sums[y, x + width] - sums[y + height, x] + sums[y, x]) / (width * height)


@compiled
def _best_tile(free: Array, odd: Array, edges: Array, lines: Array, sizes: Array, faint: float) -> Tile:
    """Of (N, 2) `sizes`, the one whose sides gain most outline and whose inside crosses least. Maps are integrals."""
    best, tile = 0.0, Tile(0, 0, 0, 0, 0.0)
    for n in range(len(sizes)):
        w, h = sizes[n, 0], sizes[n, 1]
        for y in range(len(free) - h - 1):
            for x in range(free.shape[1] - w - 1):
                if _mean(free, x, y, w, h) > _FILLED and _mean(odd, x, y, w, h) > _ODD:
                    left, right = _mean(edges, x, y, 1, h), _mean(edges, x + w, y, 1, h)
                    top, bottom = _mean(edges, x, y, w, 1), _mean(edges, x, y + h, w, 1)
                    crossed = _mean(lines, x + 3, y + 3, w - 5, h - 5) * (w - 5) * (h - 5)
                    gain = h * (left + right - 2 * _EVEN) + w * (top + bottom - 2 * _EVEN) - crossed
                    if gain > best and min(left, right, top, bottom) > faint:
                        best, tile = gain, Tile(x, y, w, h, min(left, right, top, bottom))
    return tile


def _surface(seed: Part, fit: Fit, parts: list[Part], odd: Container[Part]) -> list[Part]:
    """The parts that lie in the plane of one, and touch it or another that is `odd`."""
    normal, found = fit.cuboid.axes[2], [seed]
    level = [
        part
        for part in parts
        if part is not seed
        and part.fit
        and part.fit.cuboid.axes[2] @ normal > _PARALLEL
        and abs(normal @ part.fit.middle - fit.cuboid.faces[5]) < 2 * fit.plane.tolerance
    ]
    for reached in filter(odd.__contains__, found):
        near = list(filter(reached.touches, level))
        found += near
        level = [part for part in level if part not in near]
    return found


def _lay(
    draft: Draft, fit: Fit, parts: list[Part], odd: list[Part], faces: Array, faint: float
) -> tuple[list[Tile], Cells, Array]:
    """Tiles on the plane of `fit`, the parts' cells, and the (2, N) places of those on the tiles' grid."""
    (axes, offsets), regions, camera = fit.cuboid, draft.regions, draft.frame.camera
    labels, start = draft.cells(parts)
    kinds = np.zeros(max(part.number for part in parts) + 2, np.uint8)
    kinds[[part.number for part in parts]] = [1 + (part in odd) for part in parts]
    rows, columns = cells = np.nonzero(kinds.take(labels, mode="clip"))
    x, y = ((cells[1 - i] + start[i] + 0.5) * regions.cell_px[i] + regions.origin_px[i] - 0.5 for i in (0, 1))
    z = draft.frame.depth[
        y.round().astype(int).clip(0, camera.height - 1), x.round().astype(int).clip(0, camera.width - 1)
    ]
    rays = axes @ np.linalg.inv(camera.matrix) @ np.array([x, y, np.ones(len(x))])
    on = (z == 0) | (np.abs(z * rays[2] - offsets[5]) < 2.5 * fit.plane.tolerance)
    places = rays[:2] * np.where(on, offsets[5] / np.minimum(rays[2], -0.05), z)
    low, high = places.min(axis=1, initial=1e3, where=on), places.max(axis=1, initial=-1e3, where=on)
    step = max(regions.cell_px[0] * fit.middle[2] / camera.fx, (high - low).max() / _MOST_STEPS)
    sizes = np.round(np.vstack([faces, faces[:, ::-1]]) / step).astype(np.int64)
    low, shape = low - 3 * step, ((high - low) / step).clip(0).astype(int) + 7
    sizes = sizes[(sizes < shape).all(axis=1) & (sizes.min(axis=1) > 6)]
    sizes = np.array(sorted({*map(tuple, sizes.tolist())}), np.int64).reshape(-1, 2)
    cells_from_grid = (
        np.array([[camera.fx, 0, camera.cx + 0.5], [0, camera.fy, camera.cy + 0.5], [0, 0, 1]])
        @ axes.T
        @ np.array([[step, 0, low[0]], [0, step, low[1]], [0, 0, offsets[5]]])
    )
    cells_from_grid[:2] -= np.outer(regions.origin_px, cells_from_grid[2])
    cells_from_grid[:2] = cells_from_grid[:2] / np.array(regions.cell_px)[:, None] - cells_from_grid[2] / 2

    def flat(values: Array) -> Array:
        return cv2.warpPerspective(
            values, cells_from_grid, shape.tolist(), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        )

    masks, at = np.zeros((2, *regions.labels.shape), np.float32), (rows + start[1], columns + start[0])
    masks[0][at], masks[1][at] = on, on & (kinds[labels[cells]] == 2)
    free, strange, outline, tiles = flat(masks[0]), flat(masks[1]), flat(regions.outline), []
    edges = cv2.dilate(np.maximum(outline, flat(regions.crease)), np.ones((3, 3), np.uint8))
    fixed = cv2.integral((edges + outline) / 2), cv2.integral(0.5 * (outline - _EVEN).clip(0))
    while (tile := _best_tile(cv2.integral(free), cv2.integral(strange), *fixed, sizes, faint)).width:
        tiles.append(tile)
        free[tile.y + 1 : tile.y + tile.height - 1, tile.x + 1 : tile.x + tile.width - 1] = 0
    return tiles, cells, (places - low[:, None]) / step


def _redraw(draft: Draft, parts: list[Part], tiles: list[Tile], cells: Cells, places: Array) -> None:
    """Give each cell to the tile that it is on or beside, unless that would leave a region half explained."""
    labels, (x, y) = draft.cells(parts)[0], places
    nearest, least = np.full(len(x), len(tiles)), np.full(len(x), float(_REACH))
    for i, (left, top, width, height, _) in enumerate(tiles):
        outside = np.maximum(np.abs(x - left - width / 2) - width / 2, np.abs(y - top - height / 2) - height / 2)
        nearest[outside < least], least = i, np.minimum(least, outside)
    numbers = np.flatnonzero(np.bincount(labels[cells]))
    owners = numbers.searchsorted(labels[cells])
    counts = np.bincount(nearest * len(numbers) + owners, minlength=(len(tiles) + 1) * len(numbers))
    shared, kept = counts.reshape(-1, len(numbers)), np.arange(len(tiles) + 1) < len(tiles)
    drawn = np.array([tile.weakest > _FAINT for tile in tiles] + [False])
    while True:
        taken = shared[kept].sum(axis=0) / shared.sum(axis=0)
        gone = taken > 1 - _CRUMB
        sound = kept & (shared[:, gone].sum(axis=1) > (1 - _CRUMB) * shared.sum(axis=1))
        # With no outline to go by, a region may be split, but not trimmed.
        regions = shared.argmax(axis=1)
        sound &= drawn | (np.bincount(regions, kept)[regions] > 1)
        if (sound == kept).all():
            break
        kept = sound
    by_number, new = {part.number: part for part in parts}, []
    numbering = np.zeros(len(tiles) + 1, labels.dtype)
    numbering[kept] = [draft.new_number() for _ in range(kept.sum())]
    labels[cells] = np.where(gone[owners], numbering[nearest], labels[cells])
    for i in np.flatnonzero(kept).tolist():
        like = by_number[int(numbers[shared[i].argmax()])]
        new.append(draft.fit(int(numbering[i]), like, 1 - tiles[i].weakest / _EVEN * (1 - DOUBTFUL)))
    draft.exchange([by_number[number] for number in numbers[gone].tolist()], new)


def _odd_parts(draft: Draft, faces: Array, firm: bool) -> dict[Part, Fit]:
    sound = {part: part.verdict for part in draft.parts if isinstance(part.verdict, Box) and part.is_sound}
    known = are_among(list(sound.values()), faces)
    if not firm and known.sum() < _USUAL * len(known):
        known |= [not box.reasons for box in sound.values()]
    settled = set(itertools.compress(sound, known))
    return {part: part.fit for part in draft.parts if part.fit and part not in settled}


def tile_surfaces(draft: Draft, faces: Array, firm: bool, only: bool = False) -> None:
    """`faces` (N, 2) are those that cartons here are known to have.

    Unless they are `firm`, or most boxes have them, they do not overrule a box that is beyond doubt: among many sizes,
    two cartons often add up to a third. If they are the `only` ones, a tile needs no outline. It then stays in doubt
    unless the fit finds its edges in colour.
    """
    odd = _odd_parts(draft, faces, firm) if len(faces) else {}
    while odd:
        seed = max(odd, key=lambda part: odd[part].area)
        fit, parts = odd[seed], _surface(seed, odd[seed], draft.parts, odd)
        strange = {part: odd.pop(part).area for part in parts if part in odd}
        if sum(strange.values()) > _ODD * faces.prod(axis=1).min():
            tiles, cells, places = _lay(draft, fit, parts, list(strange), faces, -1.0 if only else _FAINT)
            if tiles:
                _redraw(draft, parts, tiles, cells, places)
