"""An edge that is hidden or cut off, where all but a rim of a known face is in view: a SKU's, or a like carton's."""

from collections.abc import Sequence

import numpy as np

from boxdet_ros.core.arrays import Array, median
from boxdet_ros.core.box import Box, Source
from boxdet_ros.core.reasons import Reason

_RIM = 0.15  # of an edge: the most that may be out of view
_SAME, _SPREAD = 0.004, 0.02  # like edges differ by a length plus a share
_REPEATS = 3


def slack(box: Box) -> float:
    """How far a measured edge may be from its true length."""
    return _SAME + 4 * min(box.face_sigma.ravel().tolist()[:4])


def whole_faces(boxes: list[Box]) -> Array:
    """(N, 2) main faces that were measured beyond doubt, the shorter side first."""
    sure = [box.size[:2] for box in boxes if not box.reasons and box.size_source[:2] == ["measured"] * 2]
    return np.sort(np.reshape(sure, (-1, 2)), axis=1)


def are_among(boxes: Sequence[Box], faces: Array) -> Array:
    """(N,) whether each main face may be one of (M, 2), given that an edge which was not seen may be longer."""
    missing = np.vstack([faces, faces[:, ::-1]]) - np.reshape([box.size[:2] for box in boxes], (-1, 1, 2))
    unseen = np.array([source == "assumed" for box in boxes for source in box.size_source[:2]], bool).reshape(-1, 1, 2)
    slacks = np.reshape([slack(box) for box in boxes], (-1, 1, 1))
    return np.asarray(((missing > -slacks) & ((missing < slacks) | unseen)).all(axis=2).any(axis=1))


def repeated_faces(boxes: list[Box]) -> Array:
    """(N, 2) the faces that several whole boxes share."""
    faces, found = whole_faces(boxes), []
    alike = (np.abs(faces[:, None] - faces) < _SAME + _SPREAD * faces).all(axis=2)
    while len(faces) and alike.sum(axis=1).max() >= _REPEATS:
        members = alike[alike.sum(axis=1).argmax()].copy()
        found.append(median(faces[members]))
        alike[members] = alike[:, members] = False
    return np.reshape(found, (-1, 2))


def _complete(box: Box, faces: Array, source: Source) -> bool:
    faces, unseen = np.vstack([faces, faces[:, ::-1]]), np.array(box.size_source[:2]) == "assumed"
    missing = faces - box.size[:2]
    like = faces[((missing > -slack(box)) & (missing < slack(box) + unseen * _RIM * faces)).all(axis=1)]
    for axis in np.flatnonzero(unseen).tolist() if len(like) else ():
        size, sides = max(float(median(like[:, axis])), float(box.size[axis])), box.face_sigma[axis]
        sigma = _SAME + float(np.ptp(like[:, axis])) / 2 + (size - box.size[axis]) * sides.min() / sides.max()
        box.resize(axis, size, sigma, source)
        np.minimum(sides, sigma, out=sides)
    return bool(len(like))


def complete_faces(boxes: list[Box], listed: Array, learned: Array) -> None:
    """Complete edges, and settle the extent of a box that has a known face.

    The boxes have their main faces on +z. `listed` (N, 2) are the catalogue's faces, and `learned` those of picks.
    """
    seen = whole_faces(boxes)
    faces = np.sort(np.reshape([box.size[:2] for box in boxes], (-1, 1, 2)), axis=2)
    slacks = np.reshape([slack(box) for box in boxes], (-1, 1))
    known, twins = (
        (np.abs(faces - others).max(axis=2) < slacks).sum(axis=1) for others in (np.vstack([listed, learned]), seen)
    )
    for box, familiar, others in zip(boxes, known > 0, twins.tolist(), strict=True):
        if "assumed" not in box.size_source[:2]:
            box.familiar = bool(familiar) or others - (not box.reasons) >= _REPEATS - 1
            box.reasons = [reason for reason in box.reasons if reason != Reason.AMBIGUOUS or not box.familiar]
        elif _complete(box, listed, "catalogue") or _complete(box, np.vstack([seen, learned]), "learned"):
            box.reasons = [reason for reason in box.reasons if reason != Reason.CUT_BY_BORDER]
