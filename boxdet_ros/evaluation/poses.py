"""3D accuracy: published boxes against true cuboids."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box

GOOD = (0.010, 3.0, 0.015)  # face centre (m), rotation (degrees), face edge (m)
SAFE = (0.025, 10.0)
_Z95 = 1.96
_TURNS = np.array(
    [
        turn
        for order in itertools.permutations(np.eye(3))
        for signs in itertools.product((1, -1), repeat=3)
        if np.linalg.det(turn := np.array(order) * signs) > 0
    ]
)


@dataclass(frozen=True)
class Truth:
    """A true cuboid, judged by its `face`. It is `scored` if that face is in full view and nothing rests on it."""

    pose: Array
    size: Array
    face: int
    scored: bool
    loaded: bool


@dataclass(frozen=True)
class Error:
    """Of one box: its face's centre, its rotation, the worse edge of that face, and the third edge.

    `covered` (6,) says whether the 95 % interval of each term of the pose holds the truth.
    """

    centre: float
    degrees: float
    edge: float
    third_edge: float
    covered: Array

    @property
    def good(self) -> bool:
        """Within 10 mm, 3 degrees and 15 mm."""
        return self.centre <= GOOD[0] and self.degrees <= GOOD[1] and self.edge <= GOOD[2]


def pose_error(box: Box, truth: Truth) -> Error:
    """Compare under whichever naming of the box's axes is nearest to the truth's."""
    rotation, position, axis, sign = truth.pose[:3, :3], truth.pose[:3, 3], truth.face // 2, truth.face % 2 - 0.5
    traces = (_TURNS * (box.rotation.T @ rotation)).sum(axis=(1, 2))
    turn = _TURNS[traces.argmax()]
    axes, size = box.rotation @ turn, box.size @ np.abs(turn)
    centre = box.position - position + sign * (axes[:, axis] * size[axis] - rotation[:, axis] * truth.size[axis])
    edges, twist = np.abs(size - truth.size), axes @ rotation.T
    miss = np.concatenate([box.position - position, (twist - twist.T)[[2, 0, 1], [1, 2, 0]] / 2])
    degrees = np.degrees(np.arccos(min(1.0, (traces.max() - 1) / 2)))
    covered = np.abs(miss) <= _Z95 * np.sqrt(box.covariance.diagonal())
    return Error(
        float(np.linalg.norm(centre)), float(degrees), float(np.delete(edges, axis).max()), float(edges[axis]), covered
    )


def match(boxes: Sequence[Box], truths: Sequence[Truth]) -> dict[int, tuple[int, Error]]:
    """For each box that has one, its truth and error: nearest first, within half of the true face's shorter side."""
    pairs = [
        (error.centre, i, j, error)
        for i, box in enumerate(boxes)
        for j, truth in enumerate(truths)
        if np.linalg.norm(box.position - truth.pose[:3, 3]) < truth.size.max() + box.size.max()
        and (error := pose_error(box, truth)).centre < np.delete(truth.size, truth.face // 2).min() / 2
    ]
    matched: dict[int, tuple[int, Error]] = {}
    for _, i, j, error in sorted(pairs, key=lambda pair: pair[0]):
        if i not in matched and all(j != taken for taken, _ in matched.values()):
            matched[i] = (j, error)
    return matched


def is_safe(found: tuple[int, Error] | None, truths: Sequence[Truth]) -> bool:
    """Whether a pick, given its entry of `match`, is of a real, unloaded carton and within 25 mm and 10 degrees."""
    return (
        found is not None and not truths[found[0]].loaded and found[1].centre <= SAFE[0] and found[1].degrees <= SAFE[1]
    )


@dataclass
class Tally:
    """Figures over many frames."""

    errors: list[Error] = field(default_factory=list)
    cartons: int = 0
    published: int = 0
    extra: int = 0
    pickable: int = 0
    unsafe: int = 0

    def add(self, boxes: Sequence[Box], truths: Sequence[Truth]) -> None:
        """Count one frame."""
        matched = match(boxes, truths)
        self.errors += [error for j, error in matched.values() if truths[j].scored]
        self.cartons += sum(truth.scored for truth in truths)
        self.published, self.extra = self.published + len(boxes), self.extra + len(boxes) - len(matched)
        self.pickable += sum(box.pickable for box in boxes)
        self.unsafe += sum(box.pickable and not is_safe(matched.get(i), truths) for i, box in enumerate(boxes))

    def figures(self) -> dict[str, float]:
        """Shares, medians and counts."""
        medians = np.median(
            [(1e3 * e.centre, e.degrees, 1e3 * e.edge, 1e3 * e.third_edge) for e in self.errors], axis=0
        )
        covered = np.mean([error.covered for error in self.errors], axis=0)
        return {
            "cartons": self.cartons,
            "found": len(self.errors) / self.cartons,
            "good": sum(error.good for error in self.errors) / self.cartons,
            **dict(zip(("centre_mm", "angle_deg", "edge_mm", "third_mm"), medians.tolist(), strict=True)),
            "covered_position": float(covered[:3].mean()),
            "covered_rotation": float(covered[3:].mean()),
            "extra": self.extra / max(self.published, 1),
            "pickable": self.pickable,
            "unsafe": self.unsafe,
        }
