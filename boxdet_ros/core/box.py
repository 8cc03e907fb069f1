"""A box in space, and what the later stages add to it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.transform import CORNER_SIGNS

Source = Literal["measured", "support", "catalogue", "learned", "assumed"]
BOTTOM, TOP = 4, 5  # faces, once the axes are settled so that z is up
_NORMALS = np.kron(np.eye(3), [-1, 1])  # a column for each face
_MUTABLE = (list, np.ndarray)


@dataclass(frozen=True)
class Grasp:
    """Origin on the surface; the columns of `rotation` are x along the face's longer edge, y, and z into the box.

    `cups` are the places in the setting of those to switch on, and `along` the ids of further boxes that they lift.
    """

    position: Array
    rotation: Array
    quality: float
    cups: tuple[int, ...] = ()
    along: tuple[str, ...] = ()

    def moved(self, transform: Array) -> "Grasp":
        """A copy in another frame, given `other_from_own` (4, 4)."""
        turn = transform[:3, :3]
        return Grasp(turn @ self.position + transform[:3, 3], turn @ self.rotation, self.quality, self.cups, self.along)


@dataclass(frozen=True)
class Finding:
    """Damage or a foreign object that an inspector saw. `roi` is x1, y1, x2, y2 in pixels."""

    label: str
    score: float
    roi: list[float]


@dataclass(eq=False)
class Box:
    """`position` is the volume's centre, the columns of `rotation` are its axes, and `size` runs along them. Metres.

    Faces are numbered 2 * axis + side, the low side first. `face_sigma` (3, 2) is each face's standard deviation along
    its normal, and `main_face` the one that the camera saw best. `tolerance` is how far depth may stray from a face.
    `reasons` say why the box must not be picked:
    each is a `Reason`, or the label of an inspector's finding. It is `familiar` if its main face is that of a SKU, of a
    carton that was picked, or of several others in the frame.
    """

    label: str
    score: float
    roi: list[float]
    position: Array
    rotation: Array
    size: Array
    size_source: list[Source]
    face_sigma: Array
    rotation_covariance: Array
    main_face: int
    tolerance: float
    id: str = ""
    familiar: bool = False
    skus: list[str] = field(default_factory=list)
    rests_on: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    grasps: list[Grasp] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def pickable(self) -> bool:
        """Whether it is safe to pick now."""
        return bool(self.grasps) and not self.reasons

    @property
    def corners(self) -> Array:
        """(8, 3), in the order of `CORNER_SIGNS`."""
        return np.asarray((CORNER_SIGNS * self.size / 2) @ self.rotation.T + self.position)

    @property
    def covariance(self) -> Array:
        """(6, 6) of x, y, z and rotations about the frame's fixed axes."""
        covariance = np.zeros((6, 6))
        covariance[:3, :3] = self.rotation * ((self.face_sigma**2).sum(axis=1) / 4) @ self.rotation.T
        covariance[3:, 3:] = self.rotation_covariance
        return covariance

    def normal(self, face: int) -> Array:
        """(3,) outward."""
        return self.rotation[:, face // 2] if face % 2 else -self.rotation[:, face // 2]

    def face_centre(self, face: int) -> Array:
        """(3,) middle of a face."""
        return self.position + self.rotation[:, face // 2] * (self.size.item(face // 2) * (face % 2 - 0.5))

    def resize(self, axis: int, size: float, sigma: float, source: Source) -> None:
        """Give one edge a better-known length.

        The main face stays; other faces move in proportion to their variance.
        """
        low, high = self.face_sigma[axis].tolist()
        share = 1 - self.main_face % 2 if axis == self.main_face // 2 else high**2 / (low**2 + high**2)
        self.position = self.position + self.rotation[:, axis] * ((size - self.size[axis]) * (share - 0.5))
        self.size[axis], self.size_source[axis] = size, source
        if source != "measured" or max(low, high) > 3 * min(low, high):
            self.face_sigma[axis, int(share > 0.5)] = max(sigma, min(low, high))

    def reorient(self, first: int, third: int) -> None:
        """Rename the axes, so that x points out of face `first` and z out of face `third`. The solid stays the same."""
        a, c = first // 2, third // 2
        second = 2 * (3 - a - c) + (first + third + ((c + 1) % 3 == a)) % 2
        faces = (first, second, third)
        order = [face // 2 for face in faces]
        self.rotation = self.rotation @ _NORMALS.take(faces, axis=1)
        self.size, self.size_source = self.size.take(order), [self.size_source[axis] for axis in order]
        self.face_sigma = self.face_sigma.take([first ^ 1, first, second ^ 1, second, third ^ 1, third]).reshape(3, 2)
        axis = order.index(self.main_face // 2)
        self.main_face = 2 * axis + (faces[axis] == self.main_face)

    def face_towards(self, direction: Array, but_axis: int = -1) -> int:
        """The face whose normal is nearest to a direction, leaving out one axis if asked."""
        along = (direction @ self.rotation).tolist()
        nearness = [abs(along[0]), abs(along[1]), abs(along[2]), 0.0]
        nearness[but_axis] = -1.0
        axis = nearness.index(max(nearness))
        return 2 * axis + int(along[axis] > 0)

    def moved(self, transform: Array) -> "Box":
        """A copy in another frame, given `other_from_own` (4, 4). It shares no list or array with this box."""
        turn, shift, other = transform[:3, :3], transform[:3, 3], object.__new__(Box)
        vars(other).update(
            {name: value.copy() if isinstance(value, _MUTABLE) else value for name, value in vars(self).items()},
            position=turn @ self.position + shift,
            rotation=turn @ self.rotation,
            rotation_covariance=turn @ self.rotation_covariance @ turn.T,
            grasps=[grasp.moved(transform) for grasp in self.grasps],
        )
        return other


@dataclass(frozen=True)
class Rejection:
    """An RoI that gave no box, and why."""

    roi: list[float]
    reason: str
