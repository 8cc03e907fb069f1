"""All of a frame's RoIs to boxes: first fits, second tries, and the checks that need the neighbours."""

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.geometry.cuboid import fit_cuboid
from boxdet_ros.geometry.pixels import Vector
from boxdet_ros.geometry.solids import as_solids, part_of, touching
from boxdet_ros.geometry.verdict import MAX_MISFIT, Attempt, judge

_MIN_ROI_PX = 8
_RETRIES = 3
_PARALLEL = 0.98
_MAX_OVERLAP = 0.035  # an edge that is out by less leaves the centre safe to pick
_PART = 1.5  # a face this many times larger than another is not a second fit of the same face
_NO_SOLIDS = np.empty((0, 5, 3))
_SKIN = 0.012  # half the thickness given to a face when it is compared with other boxes
_MAX_GAP = 0.04  # between neighbours in one layer
_MIN_WALL = 4  # flush boxes that run off the image are a wall of cartons, not a picture, from this many


def _attempt(
    frame: Frame, roi: list[float], label: str, score: float, claimed: Array, hint: Vector = (0.0, 0.0, 0.0)
) -> Attempt:
    centred = (roi[0] - 0.5, roi[1] - 0.5, roi[2] - 0.5, roi[3] - 0.5)
    return judge(
        fit_cuboid(frame.depth, frame.color, frame.camera.intrinsics, centred, claimed, hint),
        frame.camera,
        label,
        score,
        roi,
    )


def _skin(box: Box, share: float, thickness: float) -> Array:
    """(1, 5, 3) a slab on the main face, `share` as long and as wide."""
    x, y, z = (box.size / 2).tolist()
    return part_of(as_solids([box]), 0, (-x * share, -y * share, z - thickness), (x * share, y * share, z + thickness))


class _Accepted:
    """The boxes kept so far."""

    def __init__(self, capacity: int) -> None:
        self.attempts: list[Attempt] = []
        self.boxes: list[Box] = []
        self._solids, self._skins = np.empty((2, capacity, 5, 3))

    @property
    def skins(self) -> Array:
        return self._skins[: len(self.boxes)]

    @property
    def solids(self) -> Array:
        return self._solids[: len(self.boxes)]

    def repeats(self, box: Box) -> bool:
        """Whether the middle of the box's main face lies on a kept box."""
        near = touching(_skin(box, 0.4, _SKIN), self.solids, 0.0)
        # A box that merely stands on this face lies in front of it.
        return any(((self.boxes[i].corners - box.face_centre(5)) @ box.normal(5)).max() < 2 * _SKIN for i in near)

    def add(self, attempt: Attempt) -> bool:
        """Keep a sound attempt, unless it repeats a kept one."""
        if attempt.box is None or attempt.fault or self.repeats(attempt.box):
            return False
        self._solids[len(self.boxes)] = as_solids([attempt.box])[0]
        self._skins[len(self.boxes)] = _skin(attempt.box, 1.0, _SKIN + _MAX_OVERLAP / 2)[0]
        self.attempts.append(attempt)
        self.boxes.append(attempt.box)
        return True


def _retry(frame: Frame, first: Attempt, kept: _Accepted) -> str:
    """Fit an RoI again without the surfaces already tried or taken: its middle may show an occluder, or one of two
    cartons.
    """
    attempts, box = [first], first.box
    if box is None:
        return first.fault
    claimed = kept.solids[touching(as_solids([box]), kept.solids, float(box.size.max()))]
    parallel = claimed[claimed[:, 2] @ box.normal(5) > _PARALLEL]
    hint = (
        tuple(parallel[np.abs(parallel[:, 3] - box.position).sum(axis=1).argmin(), 0].tolist())
        if len(parallel)
        else (0.0, 0.0, 0.0)
    )
    for _ in range(_RETRIES - (not len(claimed))):
        last = attempts[-1]
        if last.box is None or (last.sound and not kept.repeats(last.box)):
            break
        # The first retry may keep its plane, if there are neighbours to rule out and to take the direction from.
        if (last is not first or not len(claimed)) and not kept.repeats(last.box):
            claimed = np.concatenate([claimed, _skin(last.box, 3.0, 0.0)])
        attempts.append(_attempt(frame, box.roi, box.label, box.score, claimed, hint))
    attempts.sort(key=lambda attempt: attempt.misfit + 2 * (not attempt.sound))
    if any(attempt.misfit <= MAX_MISFIT and kept.add(attempt) for attempt in attempts):
        return ""
    parts = [(attempt, attempt.box) for attempt in attempts if attempt.box and attempt.outlined and not attempt.fault]
    if (
        len(parts) >= 2
        and _fill(frame, [part for _, part in parts], box.roi)
        and sum(kept.add(attempt) for attempt, _ in parts)
    ):
        return ""
    if any(attempt.piece and not attempt.edge_missing and kept.add(attempt) for attempt in attempts):
        return ""
    return first.fault or ("duplicate" if first.misfit <= MAX_MISFIT else "does_not_fill_roi")


def _fill(frame: Frame, parts: list[Box], roi: list[float]) -> bool:
    """Whether several boxes together span the RoI."""
    pixels = frame.camera.project(np.concatenate([part.corners for part in parts]))
    miss = np.abs([pixels.min(axis=0) - roi[:2], pixels.max(axis=0) - roi[2:]])
    return bool((miss < 0.12 * np.subtract(roi[2:], roi[:2])).all())


def _solid_ones(kept: _Accepted) -> set[int]:
    """A box with no relief is real only as part of a flush layer that has some; otherwise it is a picture."""
    solid, waiting = set(), set(range(len(kept.boxes)))
    skins = kept.skins
    while waiting:
        layer = [waiting.pop()]
        for i in layer:
            joined = waiting.intersection(touching(skins[i : i + 1], skins, _MAX_GAP))
            waiting -= joined
            layer.extend(joined)
        runs_off = len(layer) >= _MIN_WALL and any("cut_by_border" in kept.boxes[i].reasons for i in layer)
        if runs_off or any(kept.attempts[i].relief for i in layer):
            solid.update(layer)
    return solid


def fit_boxes(frame: Frame, detections: Detections) -> tuple[list[Box], list[Rejection]]:
    """Boxes in the camera frame, with the main face on +z; and the RoIs that gave none."""
    rejected, attempts = [], []
    inside = detections.xyxy.clip(0, (frame.camera.width, frame.camera.height) * 2).tolist()
    for roi, label, score in zip(inside, detections.labels, detections.scores.tolist(), strict=True):
        if roi[2] - roi[0] >= _MIN_ROI_PX and roi[3] - roi[1] >= _MIN_ROI_PX:
            attempts.append((_attempt(frame, roi, label, score, _NO_SOLIDS), roi))
        else:
            rejected.append(Rejection(roi, "bad_roi"))
    # Of two fits on one carton, the one from the better RoI stays.
    attempts.sort(key=lambda pair: pair[0].misfit - 6 * (pair[0].box.score if pair[0].box else 0))
    kept = _Accepted((1 + _RETRIES) * len(attempts))
    doubtful = [(attempt, roi) for attempt, roi in attempts if not (attempt.sound and kept.add(attempt))]
    rejected += [Rejection(roi, fault) for attempt, roi in doubtful if (fault := _retry(frame, attempt, kept))]
    # Where one RoI shows a whole carton and others show its halves, the line between may be a flap seam or a gap.
    for whole in (
        attempt.box for attempt, _ in doubtful if attempt.sound and attempt.box and attempt.box not in kept.boxes
    ):
        for i in touching(_skin(whole, 1.0, _SKIN + _MAX_OVERLAP / 2), kept.skins, -_MAX_OVERLAP):
            ratio = whole.size[:2].prod() / kept.boxes[i].size[:2].prod()
            if (
                ratio > _PART
                and kept.boxes[i].normal(5) @ whole.normal(5) > _PARALLEL
                and "ambiguous" not in kept.boxes[i].reasons
            ):
                kept.boxes[i].reasons.append("ambiguous")
    for i, box in enumerate(kept.boxes):
        # Two cartons cannot share space, so one of the fits is wrong.
        if "poor_fit" not in box.reasons and any(
            j != i for j in touching(kept.skins[i : i + 1], kept.skins, -_MAX_OVERLAP)
        ):
            box.reasons.append("poor_fit")
    solid = range(len(kept.boxes)) if all(attempt.relief for attempt in kept.attempts) else _solid_ones(kept)
    rejected += [Rejection(box.roi, "flat") for i, box in enumerate(kept.boxes) if i not in solid]
    return [box for i, box in enumerate(kept.boxes) if i in solid], rejected
