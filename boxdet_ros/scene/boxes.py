"""All of a frame's RoIs to boxes: first fits, then second tries."""

import math

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.pixels import Roi, Turned, Vector
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.solids import as_solids, touching
from boxdet_ros.fit.cuboid import fit_cuboid
from boxdet_ros.fit.verdict import GOOD_MISFIT, MAX_MISFIT, ROUND_FAULTS, Attempt, judge
from boxdet_ros.scene.kept import PARALLEL, Kept, skin
from boxdet_ros.scene.neighbours import mark_conflicts, solid_ones

_MIN_ROI_PX = 8
_RETRIES = 3
_MAX_ASPECT = 2.2  # of a top that is joined from halves; a longer one may well be two cartons
_NO_SOLIDS = np.empty((0, 5, 3))


def _turned(roi: Roi, rotated: list[float] | None) -> Turned:
    if rotated is None or not min(rotated[2:4]) >= _MIN_ROI_PX:
        return 1.0, 0.0, roi
    x, y, width, height, angle = rotated
    cosine, sine = math.cos(angle), math.sin(angle)
    x, y = cosine * (x - 0.5) + sine * (y - 0.5), cosine * (y - 0.5) - sine * (x - 0.5)
    return cosine, sine, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _attempt(
    frame: Frame,
    roi: list[float],
    rotated: list[float] | None,
    label: str,
    score: float,
    claimed: Array,
    hint: Vector = (0.0, 0.0, 0.0),
) -> Attempt:
    centred = (roi[0] - 0.5, roi[1] - 0.5, roi[2] - 0.5, roi[3] - 0.5)
    return judge(
        fit_cuboid(
            frame.depth, frame.color, frame.camera.intrinsics, centred, _turned(centred, rotated), claimed, hint
        ),
        frame.camera,
        label,
        score,
        roi,
    )


def _retry(frame: Frame, first: Attempt, rotated: list[float] | None, kept: Kept) -> str:
    """Fit an RoI again without the surfaces already tried or taken: its middle may show an occluder, or one of two
    cartons.
    """
    attempts, box = [first], first.box
    if box is None:
        return first.fault
    claimed = kept.solids[touching(as_solids([box]), kept.solids, float(box.size.max()))]
    parallel = claimed[claimed[:, 2] @ box.normal(5) > PARALLEL]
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
            claimed = np.concatenate([claimed, skin(as_solids([last.box]), 0, 3.0, 0.0, 0.0)])
        attempts.append(_attempt(frame, box.roi, rotated, box.label, box.score, claimed, hint))
    if first.fault in ROUND_FAULTS:  # a doubtful fit of what is left of a can is still the can
        attempts = [attempt for attempt in attempts if attempt.sound]
    attempts.sort(key=lambda attempt: attempt.misfit + 2 * (not attempt.sound))
    if any(attempt.misfit <= MAX_MISFIT and kept.add(attempt) for attempt in attempts):
        return ""
    parts = [(each, each.box) for each in attempts if each.box and each.box.outlined and not each.fault]
    if (
        len(parts) >= 2
        and _fill(frame, [part for _, part in parts], box.roi)
        and sum(kept.add(attempt) for attempt, _ in parts)
    ):
        return ""
    if any(attempt.piece and not attempt.edge_missing and kept.add(attempt) for attempt in attempts):
        return ""
    return first.fault or (Reason.DUPLICATE if first.misfit <= MAX_MISFIT else Reason.DOES_NOT_FILL_ROI)


def _fill(frame: Frame, parts: list[Box], roi: list[float]) -> bool:
    """Whether several boxes together span the RoI."""
    pixels = frame.camera.project(np.concatenate([part.corners for part in parts]))
    miss = np.abs([pixels.min(axis=0) - roi[:2], pixels.max(axis=0) - roi[2:]])
    return bool((miss < 0.12 * np.subtract(roi[2:], roi[:2])).all())


def _whole(frame: Frame, half: Attempt) -> Attempt:
    """An RoI that ends at a taped seam holds half a carton: fit the whole or, failing that, bar the half."""
    box = half.box
    if box is None or half.fault or half.seam < 0 or half.misfit > GOOD_MISFIT:
        return half
    face = box.corners[1::2]
    mirrored = face + box.normal(half.seam) * box.size[half.seam // 2]
    pixels = np.concatenate([frame.camera.project(mirrored), np.reshape(box.roi, (2, 2))])
    roi = np.clip([pixels.min(axis=0), pixels.max(axis=0)], 0, (frame.camera.width, frame.camera.height))
    whole = _attempt(
        frame, roi.ravel().tolist(), None, box.label, box.score, _NO_SOLIDS, tuple(box.rotation[:, 0].tolist())
    )
    sides = np.sort(whole.box.size[:2]) if whole.box and whole.sound else np.zeros(2)
    if abs(sides.prod() / box.size[:2].prod() - 2) < 0.15 and sides[1] < _MAX_ASPECT * sides[0]:
        return whole
    box.reasons.append(Reason.AMBIGUOUS)
    return half


def fit_boxes(frame: Frame, detections: Detections) -> tuple[list[Box], list[Rejection]]:
    """Boxes in the camera frame, with the main face on +z; and the RoIs that gave none."""
    rejected, attempts = [], []
    inside = detections.xyxy.clip(0, (frame.camera.width, frame.camera.height) * 2).tolist()
    turns = [None] * len(inside) if detections.rotated is None else detections.rotated.tolist()
    for roi, rotated, label, score in zip(inside, turns, detections.labels, detections.scores.tolist(), strict=True):
        if roi[2] - roi[0] >= _MIN_ROI_PX and roi[3] - roi[1] >= _MIN_ROI_PX:
            attempts.append((_whole(frame, _attempt(frame, roi, rotated, label, score, _NO_SOLIDS)), roi, rotated))
        else:
            rejected.append(Rejection(roi, Reason.BAD_ROI))
    # Of two fits on one carton, the one from the better RoI stays.
    attempts.sort(key=lambda entry: entry[0].misfit - 6 * (entry[0].box.score if entry[0].box else 0))
    kept = Kept((1 + _RETRIES) * len(attempts))
    doubtful = [entry for entry in attempts if not (entry[0].sound and kept.add(entry[0]))]
    rejected += [
        Rejection(roi, fault) for first, roi, rotated in doubtful if (fault := _retry(frame, first, rotated, kept))
    ]
    mark_conflicts(
        kept,
        [attempt.box for attempt, _, _ in doubtful if attempt.box and attempt.sound and attempt.box not in kept.boxes],
    )
    solid = solid_ones(kept)
    rejected += [Rejection(box.roi, Reason.FLAT) for i, box in enumerate(kept.boxes) if i not in solid]
    return [box for i, box in enumerate(kept.boxes) if i in solid], rejected
