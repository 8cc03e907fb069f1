"""Look closely at the next picks for damage and foreign objects, and bar those that are not known to be sound."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Finding
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.letterbox import STRIDE
from boxdet_ros.picking.relief import HOLLOW, RAISED, Relief, reliefs

_MARGIN = 0.1  # of the RoI, on each side
_MAX_SIDE_PX = 1024
# Depth shifts a finding's log odds: down where it shows under this share of the least flaw, up from there.
_FLAT, _DEPTH_SAY, _HINT = 0.35, 4.0, 0.25  # a finding under the last share of the score is not weighed
_BLEMISHES, _SPECK = ("tear", "scratch"), 0.018  # a shorter one does no harm, and looks like any small logo
_LOOK_AGAIN_NS, _STALE_NS = 1_000_000_000, 5_000_000_000  # something may be dropped on a carton at any time
_FORGET_NS = 60_000_000_000
_LOOKS_TO_CLEAR = 3  # clean ones in a row, so that a faint flaw does not come and go


@dataclass(frozen=True)
class _Verdict:
    """The findings' RoIs are shares of the box's RoI, so that they follow it."""

    stamp_ns: int
    findings: list[Finding]
    clean_looks: int = 0


def _middle(finding: Finding) -> Array:
    return np.asarray(np.reshape(finding.roi, (2, 2)).mean(axis=0))


def _repeats(new: Finding, old: Finding) -> bool:
    return new.label == old.label and bool(((old.roi[:2] <= _middle(new)) & (_middle(new) <= old.roi[2:])).all())


def look_closely(
    inspectors: Sequence[Detector], color: Array, roi: list[float], min_score: float, faces: Sequence[Relief] = ()
) -> list[Finding]:
    """Findings in and around an RoI, in the image's pixels, weighed by the relief of any `faces`.

    The cut-out is seen at the size that a model was trained on, for large flaws; and if that would lose detail, also
    at full resolution, up to 1024 px.
    """
    margin = _MARGIN * np.tile(np.subtract(roi[2:], roi[:2]), 2) * (-1, -1, 1, 1)
    x1, y1, x2, y2 = (roi + margin).clip(0).round().astype(int).tolist()
    cut = color[y1:y2, x1:x2]
    side = min(-(-max(cut.shape[:2]) // STRIDE) * STRIDE, _MAX_SIDE_PX)
    sharper = [
        replace(each, limit_hw=(side, side)) for each in inspectors if not each.fixed and side > max(each.limit_hw)
    ]
    findings: list[Finding] = []
    for inspector in (*inspectors, *sharper):
        found = inspector(cut, _HINT * min_score, exceed=False)
        for new in map(Finding, found.labels, found.scores.tolist(), (found.xyxy + np.tile((x1, y1), 2)).tolist()):
            if (new := _weighed(new, faces)).score >= min_score and not any(_repeats(new, old) for old in findings):
                findings.append(new)
    return findings


def _weighed(found: Finding, faces: Sequence[Relief]) -> Finding:
    """What should have relief and has none is print, unless it is so clear that it may be too thin to show."""
    shown = max((height for face in faces if (height := face.standing_out(found)) is not None), default=_FLAT)
    odds = found.score * math.exp(_DEPTH_SAY * (min(max(shown, 0.0), 1.0) - _FLAT))
    return replace(found, score=odds / (odds + 1 - found.score))


def inspect(inspectors: Sequence[Detector], frame: Frame, box: Box, min_score: float) -> list[Finding]:
    """What colour and depth show on a box in the camera frame. Depth speaks for the labels that it knows."""
    labels, outline = {name for each in inspectors for name in each.head.names}, frame.camera.project(box.corners)
    faces, outline = (
        reliefs(frame, box) if labels & {HOLLOW, RAISED} else [],
        cv2.convexHull(outline.astype(np.float32)),
    )
    seen = look_closely(inspectors, frame.color, box.roi, min_score, faces)
    speck_px = _SPECK * frame.camera.fx / float(box.face_centre(box.main_face)[2])
    findings = [
        found
        for found in seen
        if cv2.pointPolygonTest(outline, _middle(found).tolist(), False) >= 0
        and (found.label not in _BLEMISHES or math.dist(found.roi[:2], found.roi[2:]) > speck_px)
    ]
    felt = (found for face in faces for found in face.flaws() if found.label in labels and found.score >= min_score)
    return findings + [new for new in felt if not any(_repeats(new, old) for old in findings)]


class Inspection:
    """Keeps a verdict for each track."""

    def __init__(self, inspectors: Sequence[Detector]) -> None:
        self.inspectors, self._thread = inspectors, ThreadPoolExecutor(1, "inspection")
        self._running: Future[tuple[str, _Verdict]] | None = None
        self._verdicts: dict[str, _Verdict] = {}

    def _look(self, frame: Frame, box: Box, min_score: float) -> tuple[str, _Verdict]:
        corner, size = np.tile(box.roi[:2], 2), np.tile(np.subtract(box.roi[2:], box.roi[:2]), 2)
        findings = inspect(self.inspectors, frame, box, min_score)
        shares = [replace(finding, roi=((finding.roi - corner) / size).tolist()) for finding in findings]
        return box.id, _Verdict(frame.header.stamp_ns, shares)

    def _record(self, name: str, new: _Verdict) -> None:
        old = self._verdicts.get(name)
        doubtful = old is not None and not new.findings and old.clean_looks + 1 < _LOOKS_TO_CLEAR
        self._verdicts[name] = _Verdict(new.stamp_ns, old.findings, old.clean_looks + 1) if old and doubtful else new

    def _age_ns(self, box: Box, frame: Frame) -> float:
        verdict = self._verdicts.get(box.id)
        return np.inf if verdict is None else abs(frame.header.stamp_ns - verdict.stamp_ns)

    def _start(self, frame: Frame, box: Box, min_score: float, wait: bool) -> None:
        job = frame, box.moved(np.eye(4)), min_score
        if wait:
            self._record(*self._look(*job))
        else:
            self._running = self._thread.submit(self._look, *job)

    def apply(self, frame: Frame, boxes: list[Box], settings: Settings, wait: bool) -> list[Box]:
        """Bar the planned boxes (in the camera frame) that have findings or no fresh verdict; pickable ones first.

        With `wait`, looks are taken at once; otherwise one at a time on a thread.
        """
        if self._running is not None and self._running.done():
            finished, self._running = self._running, None
            self._record(*finished.result())
        now, sound, due = frame.header.stamp_ns, 0, []
        self._verdicts = {name: v for name, v in self._verdicts.items() if abs(now - v.stamp_ns) < _FORGET_NS}
        for box in boxes:
            if box.pickable and sound < settings.inspected_picks and self._age_ns(box, frame) >= _LOOK_AGAIN_NS:
                if wait:
                    self._start(frame, box, settings.inspection_score, wait)
                else:
                    due.append(box)
            verdict, candidate = self._verdicts.get(box.id, _Verdict(0, [])), box.pickable
            corner, size = np.tile(box.roi[:2], 2), np.tile(np.subtract(box.roi[2:], box.roi[:2]), 2)
            box.findings = [replace(found, roi=(found.roi * size + corner).tolist()) for found in verdict.findings]
            box.reasons += list(dict.fromkeys(found.label for found in box.findings))
            sound += box.pickable
            if box.pickable and self._age_ns(box, frame) > _STALE_NS:
                box.reasons.append(Reason.NOT_INSPECTED)
            if candidate and box.reasons:
                box.grasps = []
        if due and self._running is None:
            self._start(frame, max(due, key=lambda box: self._age_ns(box, frame)), settings.inspection_score, wait)
        return sorted(boxes, key=lambda box: not box.pickable)
