"""Where earlier looks drew cartons on surfaces that are still there.

The network errs now and then, and a carton that waits for its turn is looked at many times. So where one look merges or
splits what others found, it is in doubt, until its reading has a clear majority.
"""

from dataclasses import dataclass, field

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.solids import as_solids, carried
from boxdet_ros.core.transform import invert
from boxdet_ros.fit.model import MAIN_FACE
from boxdet_ros.scene.draft import Draft
from boxdet_ros.scene.evidence import face_states
from boxdet_ros.scene.space import View
from boxdet_ros.tracking.picks import face_margin
from boxdet_ros.tracking.vanished import pose_of

_PARALLEL = 0.97
_SAME, _SHARED = 0.75, 0.5  # overlap of two faces, over their union; and over the smaller
_CHANGED = 0.12  # of a face
_MOST_VOTES, _LEAD = 8.0, 1.7  # a reading needs this many times the votes of its rivals
_DOUBTED = 0.4  # the vote of a box that is in doubt itself
_FADING = 0.1  # votes a look, for a reading that it does not repeat


@dataclass
class Claims:
    """`solids` (N, 5, 3) in the fixed frame, with the face that was seen on +z; the `margins` of those faces in depth;
    and the `votes` of the looks that found each. `frame` is the latest look. No attribute is changed in place.

    While it is `wary`, a box that no other look has found is in doubt.
    """

    solids: Array = field(default_factory=lambda: np.empty((0, 5, 3)))
    margins: Array = field(default_factory=lambda: np.empty(0))
    votes: Array = field(default_factory=lambda: np.empty(0))
    frame: Frame | None = None
    wary: bool = False

    def hear(self, draft: Draft) -> None:
        """Count the votes of a look's parts, and doubt those that lack a majority."""
        boxes = {part: part.verdict for part in draft.parts if isinstance(part.verdict, Box)}
        boxes = {part: box for part, box in boxes.items() if "assumed" not in box.size_source[:2]}
        frame, parts, margins = draft.frame, list(boxes), np.array([face_margin(box) for box in boxes.values()])
        solids, there = carried(as_solids([*boxes.values()]), pose_of(frame)), _shows(frame, self.solids, self.margins)
        old, old_votes = self.solids[there], self.votes[there]
        same, clash = _compare(solids, old, margins)
        clash &= ~same
        if self.frame is not None and clash.any():
            clash &= _shows(self.frame, solids, margins)[:, None]
        votes = [_DOUBTED if box.reasons else 1.0 for box in boxes.values()] + (same * old_votes).max(axis=1, initial=0)
        kept = ~same.any(axis=0) & (old_votes > _FADING)
        clash &= kept
        draft.doubt(*(parts[i] for i in np.flatnonzero(_LEAD * (clash * old_votes).max(axis=1, initial=0) > votes)))
        if self.wary:
            draft.doubt(*(part for part, seen in zip(parts, same.any(axis=1), strict=True) if not seen))
        self.solids, self.margins = np.concatenate([solids, old[kept]]), np.append(margins, self.margins[there][kept])
        self.votes = np.append(np.minimum(votes, _MOST_VOTES), old_votes[kept] - _FADING)
        self.frame, self.wary = frame, False


def _shows(frame: Frame, solids: Array, margins: Array) -> Array:
    """(N,) whether the frame has a surface wherever it sees the place of each face."""
    seen = face_states(
        View.of(frame), carried(solids, invert(pose_of(frame))), np.full(len(solids), MAIN_FACE), margins
    )
    return np.asarray((seen.free < _CHANGED) & (seen.surface > _CHANGED))


def _compare(new: Array, old: Array, margins: Array) -> tuple[Array, Array]:
    """(N, M) whether the face of each new solid is a face of each old one, and whether it shares much of that."""
    local = np.einsum("nij,mkj->nmki", new[:, :3], old[:, :3])
    middles = np.einsum("nij,nmj->nmi", new[:, :3], old[:, 3] - new[:, None, 3])
    halves, own = np.einsum("nmki,mk->nmi", np.abs(local), old[:, 4]), new[:, None, 4]
    low, high = np.maximum(middles - halves, -own)[..., :2], np.minimum(middles + halves, own)[..., :2]
    shared, areas = (high - low).clip(0).prod(axis=2), (4 * own[..., :2].prod(axis=2), 4 * halves[..., :2].prod(axis=2))
    flush = np.abs((middles + halves - own)[..., 2]) < margins[:, None]
    flush &= np.abs(local[..., 2, 2]) > _PARALLEL
    return flush & (shared > _SAME * (areas[0] + areas[1] - shared)), flush & (shared > _SHARED * np.minimum(*areas))
