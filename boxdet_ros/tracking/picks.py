"""Watch cartons go. Each pick is an experiment: it tells what became of the box, and how large it was."""

import math
from dataclasses import dataclass, replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.result import LastPick, Outcome
from boxdet_ros.core.solids import as_solids, carried
from boxdet_ros.core.transform import invert
from boxdet_ros.scene.evidence import FaceStates, face_states
from boxdet_ros.scene.space import View
from boxdet_ros.tracking.products import Products
from boxdet_ros.tracking.vanished import Change, compare, fit_gone, height_of, level_of, pose_of

_SOME, _WHOLE = 0.12, 0.8  # shares of a face
_THINNEST = 0.012
_LIFT, _SLIDE = 0.01, 0.03  # a carton that has moved less, off its face's plane and along it, is where it was
_REST_NS = 300_000_000  # a carton that keeps its place for less may be in a hand
_UNSTAMPED_NS = 1_000_000  # frames that are closer together carry no real times
_PATIENCE_NS = 60_000_000_000  # for an arm to leave
_CYCLE_NS = 2_000_000_000  # between two captures on demand, for a pick to have been tried
_AGREE = 0.025  # between the tracked footprint and the depth that changed
_TWINS = 0.012  # between like cartons, whose edges refine those of the pick
_MORE = 1.3  # of an edge: what went was more than the box
_SLID = 0.3  # of what went, come back nearby
_MOST_AT_ONCE = 6
_FLAT = math.cos(math.radians(4))  # a carton that leans more does not lie on what is under it


@dataclass(frozen=True)
class _Resting:
    """A box, as the last `frame` that showed it whole had it. It has been at `origin` (3,), in the fixed frame, since
    `since_ns`; that is long enough if it has `rested`. It is `touched` once something has hidden it.
    """

    box: Box
    solid: Array
    frame: Frame
    origin: Array
    since_ns: int
    rested: bool
    touched: bool = False


def is_sparse(interval_ns: int) -> bool:
    """Whether frames this far apart are single looks, as opposed to a stream."""
    return not _UNSTAMPED_NS < abs(interval_ns) < _REST_NS


def face_margin(box: Box) -> float:
    """How far depth may lie from a box's main face while that is still there."""
    return max(_THINNEST, 1.5 * box.tolerance)


def _states(frame: Frame, boxes: list[Box], solids: Array) -> FaceStates:
    """Of the boxes' main faces, whose (N, 5, 3) `solids` are in the fixed frame."""
    faces = np.array([box.main_face for box in boxes], np.int64)
    margins = np.array([face_margin(box) for box in boxes])
    return face_states(View.of(frame), carried(solids.reshape(-1, 5, 3), invert(pose_of(frame))), faces, margins)


def _region_of(resting: _Resting, change: Change) -> int:
    """The region of what went that lies most on a box; 0 for none."""
    x1, y1, x2, y2 = change.regions.window(np.array(resting.box.roi))
    votes = np.bincount(change.regions.labels[y1:y2, x1:x2].ravel(), minlength=len(change.cells)) * (change.cells > 0)
    return int(votes.argmax())


def _has_moved(change: Change, resting: _Resting, count: int) -> bool:
    """Whether far more has gone than `count` such boxes, as when the camera or the whole load has moved."""
    x1, y1, x2, y2 = change.regions.window(np.array(resting.box.roi)).tolist()
    return bool(change.cells.sum() > (count + 2) * (x2 - x1) * (y2 - y1))


def _edges(box: Box) -> Array:
    """Length, width and height, with NaN for those that were not measured."""
    return np.where([source in ("measured", "learned", "catalogue") for source in box.size_source], box.size, np.nan)


class Picks:
    """Call `look` with each frame before its boxes are fitted, `welcome` once they are tracked, and `note`
    once they are planned.

    `last` is the latest pick that was seen, `products` what this load has taught, and `stuck` the ids of boxes that
    stayed, the latest last. No attribute is changed in place, so a shallow copy is a snapshot.
    """

    def __init__(self) -> None:
        self.last: LastPick | None = None
        self.products = Products()
        self.stuck: tuple[str, ...] = ()
        self._resting: dict[str, _Resting] = {}
        self._hidden: set[str] = set()
        self._first, self._stamp_ns, self._news = "", 0, False
        self._quiet: Frame | None = None
        self._came: list[Box] = []
        self._up: Array | None = None

    def look(self, frame: Frame, on_demand: bool) -> None:
        """See which cartons have left their places. One that an arm hides is judged once the arm has gone."""
        now = frame.header.stamp_ns
        tried = on_demand and now - self._stamp_ns > _CYCLE_NS
        known = [
            each
            for each in self._resting.values()
            if abs(now - each.frame.header.stamp_ns) < _PATIENCE_NS or not each.touched
        ]
        seen = _states(frame, [each.box for each in known], np.array([each.solid for each in known]))
        hidden = (seen.hidden > _SOME) | (seen.unknown > _WHOLE)
        left = ~hidden & (seen.free > _SOME)
        self._hidden, self._news = {known[i].box.id for i in np.flatnonzero(hidden)}, False
        self._resting = {
            each.box.id: replace(each, touched=True) if seen.hidden[i] > _SOME else each
            for i, each in enumerate(known)
            if not left[i]
        }
        gone = {
            known[i].box.id: (known[i], float(seen.free[i] / (1 - seen.unknown[i])))
            for i in np.flatnonzero(left)
            if known[i].rested
        }
        if len(gone) > _MOST_AT_ONCE:
            self.products, self._first = Products(), ""
        elif gone:
            self._judge(frame, gone)
        elif (first := self._resting.get(self._first)) and not self._hidden and (first.touched or tried):
            self._report(first.box.id, "stayed", frame)
            self.stuck = (*(name for name in self.stuck if name != first.box.id), first.box.id)

    def _report(
        self, name: str, outcome: Outcome, frame: Frame, size: Array | None = None, along: tuple[str, ...] = ()
    ) -> None:
        edges = (
            (None,) * 3
            if size is None
            else tuple(None if math.isnan(edge) else round(edge, 4) for edge in size.tolist())
        )
        self.last, self._first, self._news = LastPick(name, outcome, frame.header.stamp_ns, edges, along), "", True

    def _judge(self, frame: Frame, gone: dict[str, tuple[_Resting, float]]) -> None:
        """`gone` has each box that is no longer all there, with the share of its face that is seen through."""
        whole = [name for name, (_, share) in gone.items() if share > _WHOLE]
        name = self._first if self._first in (whole or gone) else (whole or list(gone))[0]
        (resting, share), along = gone[name], tuple(other for other in whole if other != name)
        box, change = resting.box, compare(resting.frame, frame)
        number, (x1, y1, x2, y2) = _region_of(resting, change), box.roi
        if not number:
            return
        x1, y1, x2, y2 = change.regions.window(np.array([2 * x1 - x2, 2 * y1 - y2, 2 * x2 - x1, 2 * y2 - y1]))
        if share <= _WHOLE and change.came[y1:y2, x1:x2].sum() > _SLID * change.cells[number]:
            self._report(name, "moved", frame)
        elif _has_moved(change, resting, len(gone)):
            self.products, self._first = Products(), ""
        elif along and {*along} == {name for grasp in box.grasps for name in grasp.along}:
            self._measure(frame, resting, box, True, along)
        elif along:
            self._report(name, "took_neighbour", frame, along=along)
        else:
            self._measure(frame, resting, fit_gone(resting.frame, change, number, box.normal(TOP)), share > _WHOLE)

    def _measure(
        self, frame: Frame, resting: _Resting, found: Box | None, whole: bool, along: tuple[str, ...] = ()
    ) -> None:
        """`found` is what the depth that changed says of a box, all of whose face has gone if it is `whole`."""
        box, tracked = resting.box, _edges(resting.box)
        face = [axis for axis in range(3) if axis != box.main_face // 2]
        sides = np.full(3, np.nan) if found is None else np.abs(box.rotation.T @ found.rotation) @ found.size
        if found and not found.reasons and (sides[face] > _MORE * tracked[face] + _AGREE).any():
            self._report(box.id, "took_neighbour", frame)
            return
        agree = whole and bool((np.abs(sides - tracked)[face] < _AGREE + 0.03 * box.size[face]).all())
        sound = found is not None and not found.reasons and not box.pickable
        if not (agree or whole or sound):
            self._report(box.id, "moved", frame)
            return
        # The network's outline is the sharper, where the depth that changed bears it out.
        carton = found if found is not None and sound and not agree else box
        size = _edges(carton)
        if np.isfinite(size[:2]).all() and self._up is not None and carton.normal(TOP) @ self._up > _FLAT:
            drop = height_of(carton, resting.frame, frame)
            sure = carton.size_source[2] == "measured" and carton.face_sigma[2].max() < _LIFT / 2
            size[2] = drop if math.isfinite(drop) else size[2] if sure else math.nan
            if sure and drop > 1.5 * carton.size[2] + _AGREE:
                self._report(box.id, "took_neighbour", frame)
                return
        size[:2] = -np.sort(-size[:2])
        tops = -np.sort(-np.reshape([_edges(each.box)[:2] for each in self._resting.values()], (-1, 2)), axis=1)
        twins = tops[(np.abs(tops - size[:2]) < _TWINS).all(axis=1)]
        size[:2] = np.median([size[:2], *twins], axis=0) if len(twins) > 1 else size[:2]
        if self.products.is_column(size):
            self._report(box.id, "took_neighbour", frame)
            return
        self._report(box.id, "went", frame, size, along)
        if (agree or sound) and np.isfinite(size).sum() > 1:
            self.products = self.products.taught(
                size, len(twins), float(level_of(resting.frame, self._up) @ (*carton.face_centre(TOP), 1))
            )

    def note(self, frame: Frame, boxes: list[Box], up: Array | None, empty: bool) -> None:
        """Take the frame's planned boxes, in its camera's frame. They must not be changed afterwards."""
        now, solids, self._up = frame.header.stamp_ns, carried(as_solids(boxes), pose_of(frame)), up
        sparse, self._stamp_ns = is_sparse(now - self._stamp_ns), now
        seen = _states(frame, boxes, solids)
        resting = {name: each for name, each in self._resting.items() if name in self._hidden or name == self._first}
        rows, faces = np.arange(len(boxes)), np.array([box.main_face for box in boxes], int)
        middles = (
            solids[:, 3] + solids[rows, faces // 2] * (solids[rows, 4, faces // 2] * (2 * (faces % 2) - 1))[:, None]
        )
        olds = [self._resting.get(box.id) for box in boxes]
        origins = np.reshape(
            [old.origin if old else middle for old, middle in zip(olds, middles, strict=True)], (-1, 3)
        )
        shifts = np.abs(solids[:, :3] @ (middles - origins)[..., None])[..., 0]
        stays = (shifts.max(axis=1, initial=0) < _SLIDE) & (shifts[rows, faces // 2] < _LIFT)
        for i in np.flatnonzero(seen.hidden + seen.free <= _SOME / 2).tolist():
            box, old = boxes[i], olds[i]
            if box.id in self._hidden or Reason.CUT_BY_BORDER in box.reasons:
                continue
            if old and stays[i]:
                rested, touched = old.rested or now - old.since_ns > _REST_NS, old.touched and box.id == self._first
                resting[box.id] = _Resting(box, solids[i], frame, old.origin, old.since_ns, rested, touched)
            else:
                resting[box.id] = _Resting(box, solids[i], frame, middles[i], now, sparse)
        if self._news and self.last and self.last.outcome == "went" and [box.pickable for box in self._came] == [True]:
            self.last = replace(self.last, outcome="moved")
        self._resting = resting
        self.stuck = tuple(name for name in self.stuck if name in resting)
        if empty:
            self.products = Products()
        if not self._hidden:
            self._quiet = frame
            self._first = boxes[0].id if boxes and boxes[0].pickable else ""

    def welcome(self, frame: Frame, boxes: list[Box]) -> None:
        """Of tracked boxes in space that was seen free, one may be the pick, set down again; more are a new load."""
        new, self._came = [box for box in boxes if box.id not in self._resting], []
        if self._quiet is not None and new:
            free = _states(self._quiet, new, carried(as_solids(new), pose_of(frame))).free
            self._came = [new[i] for i in np.flatnonzero(free > _WHOLE)]
        if len(self._came) > 1 or (self._came and not (self._resting or self._news)):
            self.products = Products()
