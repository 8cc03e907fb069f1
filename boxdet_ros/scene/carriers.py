"""Pallets and totes: what a load stands on, or in."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array, median
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.surface import Surface
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import DECK_HEIGHTS, Ground
from boxdet_ros.scene.overhead import Overhead, finish
from boxdet_ros.scene.sheets import HALF_PALLET, WIDEST_LOAD

_MAX_BOARD, _SLIT = 0.2, 0.1
_MIN_DECK_M2, _MOST_WIDE, _DARK = 0.3, 0.7, 0.7
_SECTORS, _RING, _RINGS = 32, 0.02, 45  # around a tote's middle
_LOWEST_RIM, _EVEN_RIM = 0.05, 0.025
_WALL_RINGS, _RIM_RINGS = 8, 4  # how far a wall may lean out; and the widest rim, which a carton's top exceeds
_WALLED, _RIMMED, _THIN = 0.7, 0.4, 0.7  # shares: of the sectors, twice; and of those with a rim
_TOTE_SIDES = (0.2, 1.3)


class Carrier(NamedTuple):
    """Of the cloud's cells, those that are its `own`; whether that shows it to be `bare` if nothing else is left; and
    the height of its deck or floor, if that was seen.
    """

    surface: Surface
    own: Array
    bare: bool
    support: float | None


def find_pallet(frame: Frame, cloud: Cloud, over: Overhead, ground: Ground, boxes: list[Box]) -> Carrier | None:
    """A large area at deck height: in strips no wider than a board, with the grain of wood, or around a load."""
    heights = over.heights
    deck = over.level & (heights > DECK_HEIGHTS[0]) & (heights < DECK_HEIGHTS[1])
    if ground.floor is None or np.count_nonzero(deck) * over.cell**2 < _MIN_DECK_M2 / 3:  # boards' edges have no normal
        return None
    top = float(median(heights[deck]))
    boards = (over.free & (np.abs(heights - top) < over.margin)).view(np.uint8)
    _, labels, pieces, _ = cv2.connectedComponentsWithStats(boards)
    long = np.flatnonzero(pieces[1:, 2:4].max(axis=1, initial=0) * over.cell > (1 if boxes else 3) * _MAX_BOARD) + 1
    if pieces[long, 4].sum() * over.cell**2 < _MIN_DECK_M2 / (2 if boxes else 1):
        return None
    # Boards with only slits or cartons between them are one pallet, and the largest is taken.
    own, reach = np.isin(labels, long), np.ones((int(_SLIT / over.cell) + 2,) * 2, np.uint8)
    groups = cv2.connectedComponents(cv2.dilate((own | (cloud.owners >= 0)).view(np.uint8), reach))[1].astype(int)
    own &= groups == np.bincount(groups[own]).argmax()
    pallet = over.enclose("pallet", over.places[own], top, top)
    if not (HALF_PALLET[1] < pallet.size[0] < WIDEST_LOAD and pallet.size[1] > HALF_PALLET[0]):
        return None
    outline = cv2.convexHull(np.argwhere(own)[:, ::-1].astype(np.int32))
    under = cv2.dilate(cv2.fillConvexPoly(np.zeros_like(boards), outline, (1,)), np.ones((3, 3), np.uint8)) > 0
    under &= heights < top + over.margin
    if boxes:
        tops = np.array([box.face_centre(box.main_face) for box in boxes])
        carries = pallet.covers(tops) & (pallet.local(tops)[:, 2] > top / 2 + over.margin)
        return Carrier(pallet, under, False, top) if carries.any() else None
    side = min(int(_MAX_BOARD / over.cell) + 2, len(boards) // 2 + 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    if finish(frame, pallet.position + pallet.rotation[:, 2] * top / 2, pallet.rotation, pallet.size).boards:
        return Carrier(pallet, under, True, top)
    if cv2.morphologyEx(boards, cv2.MORPH_OPEN, disc).sum() > _MOST_WIDE * boards.sum():
        return None
    # Stereo closes some of the slits, which still show as dark.
    light = frame.color[:: cloud.stride, :: cloud.stride].sum(axis=2)
    wide = cv2.morphologyEx(boards * (light > _DARK * np.median(light[deck])), cv2.MORPH_OPEN, disc)
    return Carrier(pallet, under & (wide == 0), True, top)


def _rim(over: Overhead, middle: Array, floor: float) -> tuple[Array, float] | None:
    """(N, 3) places on a thin, level rim around `middle`, and its height."""
    places = over.places[over.free & (over.heights > floor + _LOWEST_RIM)]
    away = places[:, :2] - middle
    rings = (np.hypot(*away.T) / _RING).astype(int).clip(max=_RINGS)
    sectors = (np.arctan2(*away.T) * (_SECTORS / 2 / math.pi) + _SECTORS).astype(int) % _SECTORS
    profile = np.full((_SECTORS, _RINGS + 3 * _WALL_RINGS), -np.inf)
    np.maximum.at(profile, (sectors, rings), places[:, 2])
    profile[:, _RINGS] = -np.inf
    walled = np.flatnonzero(np.isfinite(profile).any(axis=1))
    if len(walled) < _WALLED * _SECTORS:
        return None
    first = np.isfinite(profile).argmax(axis=1)
    runs = profile[walled[:, None], first[walled, None] + np.arange(2 * _WALL_RINGS)]
    crests = runs[:, :_WALL_RINGS].max(axis=1)
    top = float(crests[(np.abs(crests - crests[:, None]) < _EVEN_RIM / 2).sum(axis=1).argmax()])
    even = np.abs(crests - top) < _EVEN_RIM
    thin = (np.abs(runs[even] - top) < _EVEN_RIM / 2).sum(axis=1) <= _RIM_RINGS
    if even.sum() < _RIMMED * _SECTORS or thin.mean() < _THIN:
        return None
    return places[(np.abs(places[:, 2] - top) < _EVEN_RIM) & (rings < first[sectors] + _WALL_RINGS)], top


def find_tote(frame: Frame, cloud: Cloud, over: Overhead, ground: Ground, boxes: list[Box]) -> Carrier | None:
    """Thin walls that rise to one rectangular rim, around the boxes or around the level surface in the middle."""
    rows, columns = (slice(side // 3, 2 * side // 3) for side in over.free.shape)
    if boxes:
        feet = np.array([box.face_centre(box.main_face) for box in boxes]) @ over.axes
        feet[:, 2] -= over.base + _LOWEST_RIM / 2
    else:
        feet = over.places[rows, columns][over.level[rows, columns]]
    if ground.up is None or not len(feet):
        return None
    middle, floor = feet[:, :2].mean(axis=0), float(np.sort(feet[:, 2])[len(feet) // 5])
    if np.count_nonzero(over.free & (over.heights > floor + _LOWEST_RIM)) < 4 * _SECTORS:
        return None
    if (rim := _rim(over, middle, floor)) is None:
        return None
    tote = over.enclose("tote", rim[0], rim[1], rim[1] - floor)
    shown = np.sort(
        over.heights[over.level & tote.covers(cloud.points, -2 * _RING) & (over.heights < floor + over.margin)]
    )
    support = float(np.median(shown[shown < shown[len(shown) // 10] + over.margin])) if len(shown) > _SECTORS else None
    floor = floor if support is None else support
    tote = over.enclose("tote", rim[0], rim[1], rim[1] - floor)
    inward = (tote.size[:2] / 2 - np.abs(tote.local((rim[0] + (0, 0, over.base)) @ over.axes.T)[:, :2])).min(axis=1)
    if not _TOTE_SIDES[0] < tote.size[1] <= tote.size[0] < _TOTE_SIDES[1] or np.median(inward) > 2 * _RING:
        return None
    lean = min(0.35 * tote.size[2], 0.2 * tote.size[1]) + 2 * _RING
    # Things on its floor are left; so are level things by its walls, under the rim.
    low = over.heights < floor + over.margin
    things = tote.covers(cloud.points, -lean) | (tote.covers(cloud.points, -2 * _RING) & over.level)
    inside = tote.position - tote.rotation[:, 2] * tote.size[2] / 2
    on_ground = ground.floor is not None and abs(floor) < over.margin and not tote.covers(ground.floor.points).all()
    bare = not boxes and (on_ground or finish(frame, inside, tote.rotation, tote.size - 2 * lean).blank)
    return Carrier(tote, tote.covers(cloud.points, 2 * _RING) & (low | ~things), bare, support)
