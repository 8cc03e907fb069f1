"""Labels from a recording of a load being taken apart: what vanished later was a carton in the frames before."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.transform import CORNER_SIGNS, invert
from boxdet_ros.datasets.outlined import LABELS_FILE, UNKNOWN
from boxdet_ros.io.files import write_image
from boxdet_ros.scene.sheets import HALF_PALLET
from boxdet_ros.scene.surroundings import Surroundings
from boxdet_ros.tracking.picks import is_sparse
from boxdet_ros.tracking.products import Products
from boxdet_ros.tracking.vanished import compare, fit_gone, height_of, pose_of

_COMMON, _STRAY = 4, 0.03  # cartons; metres
_MOVING, _STILL = 0.02, 0.002  # of a pixel's distance; share of the pixels
_INTRUDER = 0.003  # of the image, come nearer
_PARKED = 4  # still frames after which an arm is taken to belong there
_KEPT_FRAMES = 60
_ON_CARTON = 0.03
_SLIVER = 0.3  # of the top
_MOSTLY = 1.6  # times the commonest carton's top: what went was several


@dataclass
class Emptying:
    """Still `frames` in order; each carton that `went`, in the fixed frame, with the number of the last frame that had
    it; and what those taught.
    """

    frames: dict[int, Frame] = field(default_factory=dict)
    went: list[tuple[int, Box]] = field(default_factory=list)
    products: Products = field(default_factory=Products)

    @property
    def skus(self) -> list[Sku]:
        """The commonest first. A size that was seen once, close to a common one, is that one badly measured."""
        whole = sorted((each for each in self.products.known if np.isfinite(each.size).all()), key=lambda p: -p.count)
        sizes = [
            tuple(each.size.round(3).tolist())
            for each in whole
            if each.count > 1 or not any(p.count > _COMMON and np.abs(p.size - each.size).max() < _STRAY for p in whole)
        ]
        return [Sku("x".join(f"{1e3 * edge:.0f}" for edge in size), size, 0.008) for size in sizes]


def _stills(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The first frame of each pause in the motion; all of them, if they were taken one at a time."""
    before: Array = np.empty(0)
    stamp_ns, resting = 0, False
    for frame in frames:
        small = cv2.medianBlur(frame.depth[:: (n := 1 + frame.camera.width // 200), ::n].copy(), 3)
        moved = (
            small.shape == before.shape
            and ((np.abs(small - before) > _MOVING * small) & (small * before > 0)).mean() > _STILL
        )
        if is_sparse(frame.header.stamp_ns - stamp_ns) or not (moved or resting):
            yield frame
        before, stamp_ns, resting = small, frame.header.stamp_ns, not moved


def watch(frames: Iterable[Frame], rough_up: Array | None) -> Emptying:
    """Read a recording once. Frames with an arm or a hand in them are passed over."""
    found, last, parked, every = Emptying(), None, 0, 1
    for number, frame in enumerate(_stills(frames)):
        if last is not None and frame.camera == last[1].camera:
            change, (when, before) = compare(last[1], frame), last
            if change.came.mean() > _INTRUDER and (parked := parked + 1) < _PARKED:
                continue
            up = Surroundings.of(before, [], before.up if rough_up is None else rough_up, None).ground.up
            for region in np.flatnonzero(change.cells).tolist() if up is not None else ():
                box = fit_gone(before, change, region, up)  # type: ignore[arg-type]
                if box and Reason.POOR_FIT not in box.reasons and (np.sort(box.size[:2]) < HALF_PALLET).any():
                    if math.isfinite(height := height_of(box, before, frame)) and box.main_face == TOP:
                        box.resize(2, height, 0.003, "measured")
                    found.went.append((when, box.moved(pose_of(before))))
            if not change.cells.any() and not parked:
                continue
        last, parked = (number, frame), 0
        if len(found.frames) == _KEPT_FRAMES:
            found.frames, every = dict(list(found.frames.items())[::2]), 2 * every
        if not found.frames or number - max(found.frames) >= every:
            found.frames[number] = frame
    found.frames.update([last] if last else [])
    tops = [float(box.size[:2].prod()) for _, box in found.went]
    common = max(tops, key=lambda top: sum(abs(other / top - 1) < 0.1 for other in tops), default=0.0)
    if sum(abs(top / common - 1) < 0.1 for top in tops) > len(tops) / 2:
        found.went = [entry for entry, top in zip(found.went, tops, strict=True) if top < _MOSTLY * common]
    for _, box in found.went:
        if set(box.size_source) == {"measured"} and not found.products.is_column(
            size := np.r_[-np.sort(-box.size[:2]), box.size[2]]
        ):
            found.products = found.products.taught(size, 0, math.nan)
    return found


def _draw(frame: Frame, boxes: list[Box]) -> tuple[Array, Array]:
    """(H, W) map of regions, with the nearest face of these boxes; and its Z, or infinity."""
    camera = frame.camera
    codes, nearest = np.zeros(frame.depth.shape, np.uint16), np.full(frame.depth.shape, np.inf, np.float32)
    for number, box in enumerate(boxes, 1):
        for face in (face for face in range(6) if box.normal(face) @ box.face_centre(face) < 0):
            corners = camera.project(box.corners[CORNER_SIGNS[:, face // 2] == 2 * (face % 2) - 1][[0, 1, 3, 2]])
            mask = cv2.fillConvexPoly(
                np.zeros(codes.shape, np.uint8), np.round(16 * corners).astype(np.int32), (1,), shift=4
            )
            v, u = np.nonzero(mask)
            z = box.normal(face) @ box.face_centre(face) / (camera.back_project(np.c_[u, v], 1.0) @ box.normal(face))
            front = z < nearest[v, u]
            codes[v[front], u[front]], nearest[v[front], u[front]] = 8 * number + face, z[front]
    return codes, nearest


def write_labels(found: Emptying, left: Array, out: Path) -> int:
    """A labelled frame folder; returns the number of outlines. The last frame may show cartons in `left` (H, W)."""
    out.mkdir(parents=True)
    end, labels, count = found.frames[max(found.frames)], {}, 0
    for number, frame in found.frames.items():
        boxes = [box.moved(invert(pose_of(frame))) for when, box in found.went if when >= number]
        (codes, z), seen, name = _draw(frame, boxes), frame.depth > 0, f"{number:05}"
        strange = np.where(codes > 0, seen & (frame.depth < z - _ON_CARTON), left)
        change = compare(frame, end)
        gone = cv2.resize((change.cells > 0)[change.regions.labels].view(np.uint8), codes.shape[::-1]) > 0
        # What is narrow is the blur of an edge.
        doubt = cv2.morphologyEx(
            (strange | (gone & (codes == 0))).view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8)
        )
        codes[doubt > 0], cartons = UNKNOWN, []
        for i, box in enumerate(boxes, 1):
            own = cv2.morphologyEx((codes >> 3 == i).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
            outlines = [c[:, 0].tolist() for c in cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]
            whole = box.size[:2].prod() * (frame.camera.fx / box.position[2]) ** 2
            if outlines:
                cartons.append({"outlines": outlines, "state": "unsure" if own.sum() > _SLIVER * whole else "sliver"})
        count += len(cartons)
        labels[name] = {"cartons": cartons, "unlabelled_is_ignored": bool(doubt.mean() > _INTRUDER)}
        for ending, image in (
            ("color", frame.color),
            ("regions", codes),
            ("depth", (1e3 * frame.depth).round().astype(np.uint16)),
        ):
            write_image(out / f"{name}_{ending}.png", image)
    (out / "camera.json").write_text(
        json.dumps({k: v for k, v in asdict(end.camera).items() if k not in ("distortion", "fisheye")})
    )
    (out / LABELS_FILE).write_text(json.dumps(labels))
    return count
