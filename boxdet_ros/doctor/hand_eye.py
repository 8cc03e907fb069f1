"""Hand-eye calibration from the poses of one carton, with no target.

The camera rides on the hand and the carton stands still, or the camera stands still and the hand holds the carton.
Either way `carrier_from_mount @ mount_from_camera @ camera_from_box` is the same in every view.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.transform import invert, rigid

MIN_VIEWS = 6
_SYMMETRIES = Rotation.create_group("O").as_matrix()
_STARTS, _REFINED, _SEARCH_VIEWS = 6000, 6, 12
_KNOWN_FACE = 0.012  # one with a wider sigma says nothing
_FLOOR = (0.001, math.radians(0.2))  # the least error of a face, and of a view's rotation
_PIXEL = 0.002  # radians
_MAX_DOUBT = (0.005, math.radians(0.4))
_MAX_RESIDUAL = (0.008, math.radians(2.5))
_MIN_TURN = math.radians(4)  # spread of the hand's turns about their second axis


class Calibration(NamedTuple):
    """`mount_from_camera` (4, 4), where the mount is the hand if the camera is `carried`, else the base.

    `residual` is the median misfit of the views, and `doubt` the transform's standard deviation: metres and radians.
    """

    mount_from_camera: Array
    carried: bool
    residual: tuple[float, float]
    doubt: tuple[float, float]
    cost: float


def _nearest(turns: Array, common: Array) -> tuple[Array, Array]:
    """For (..., 3, 3) rotations, the symmetry that brings each nearest to `common`; and the trace that is left."""
    traces = np.einsum("...ji,...jk->...ik", turns, common).reshape(*turns.shape[:-2], 9) @ _SYMMETRIES.reshape(-1, 9).T
    return _SYMMETRIES[traces.argmax(axis=-1)], traces.max(axis=-1)


def _starts(poses: Array, rotations: Array) -> Array:
    """(K, 3, 3) rotations of the camera under which the views agree best, whichever way the box's axes are named."""
    trials, some = Rotation.random(_STARTS, 0).as_matrix(), np.linspace(0, len(poses) - 1, _SEARCH_VIEWS).astype(int)
    turns = poses[some, :3, :3] @ trials[:, None] @ rotations[some]
    agreement = sum(
        np.sqrt((3 - _nearest(turns, turns[:, [i]])[1]).clip(0)).sum(axis=1) for i in (0, _SEARCH_VIEWS // 2)
    )
    return trials[np.argsort(agreement)[:_REFINED]]


def _refine(poses: Array, boxes: Sequence[Box], start: Array, carried: bool) -> Calibration:
    """For the camera's pose, the box's rotation, where its six faces lie, and how the camera grows them."""
    rotations = np.array([box.rotation for box in boxes])
    turns = poses[:, :3, :3] @ start @ rotations
    common = turns[np.argmax([_nearest(turns, turn)[1].sum() for turn in turns])]
    axes = rotations @ _nearest(turns, common)[0]
    angle_sigmas = np.array([math.hypot(_FLOOR[1], np.trace(box.rotation_covariance) ** 0.5) for box in boxes])
    seen = [(i, face) for i, box in enumerate(boxes) for face in range(6) if box.face_sigma.flat[face] < _KNOWN_FACE]
    views, middles = np.array([i for i, _ in seen]), np.array([boxes[i].face_centre(face) for i, face in seen])
    normals = np.array([boxes[i].normal(face) @ axes[i] for i, face in seen]).round()
    faces = 2 * np.abs(normals).argmax(axis=1) + (normals.sum(axis=1) > 0)
    sigmas = np.hypot([boxes[i].face_sigma.flat[face] for i, face in seen], _FLOOR[0])

    # Depth cameras fatten a face by a pixel or so, which moves a slanted one most; colour edges are out by as much.
    # A face that is turned away is known by its edges alone, which draws it towards the camera.
    facing = np.array([-boxes[i].normal(face) @ middle for (i, face), middle in zip(seen, middles, strict=True)])
    across = np.sqrt((middles**2).sum(axis=1) - facing**2)
    growths = _PIXEL * np.c_[across * (facing > 0), across * (facing <= 0), facing.clip(max=0)]

    def misses(x: Array) -> tuple[Array, Array]:
        camera, box = Rotation.from_rotvec(x[:3]).as_matrix() @ start, Rotation.from_rotvec(x[6:9]).as_matrix() @ common
        places = np.einsum("nij,nj->ni", poses[views, :3, :3], middles @ camera.T + x[3:6]) + poses[views, :3, 3]
        twists = Rotation.from_matrix(poses[:, :3, :3] @ camera @ axes @ box.T).as_rotvec()
        return (places * (normals @ box.T)).sum(axis=1) - x[9:15][faces] - growths @ x[15:], twists

    def scaled(x: Array) -> Array:
        offsets, twists = misses(x)
        return np.concatenate([offsets / sigmas, (twists / angle_sigmas[:, None]).ravel(), x[9:15] * 1e-3, x[15:]])

    rough = least_squares(scaled, np.zeros(18), loss="soft_l1", f_scale=3, max_nfev=40)
    best = least_squares(scaled, rough.x, loss="cauchy", f_scale=2, max_nfev=20)
    (offsets, twists), variances = misses(best.x), np.linalg.inv(best.jac.T @ best.jac + 1e-9 * np.eye(18)).diagonal()
    return Calibration(
        rigid(Rotation.from_rotvec(best.x[:3]).as_matrix() @ start, best.x[3:6]),
        carried,
        (float(np.median(np.abs(offsets))), float(np.median(np.linalg.norm(twists, axis=1)))),
        (math.sqrt(variances[3:6].sum()), math.sqrt(variances[:3].sum())),
        best.cost,
    )


def calibrate(base_from_hand: Array, boxes: Sequence[Box]) -> Calibration:
    """From (N, 4, 4) poses of the arm, and the carton in the camera frame at each."""
    if len(boxes) < MIN_VIEWS:
        raise BoxdetError(
            f"the carton was measured from {len(boxes)} different poses of the arm; {MIN_VIEWS} are the least"
        )
    turns = Rotation.from_matrix(base_from_hand[:, :3, :3])
    if np.linalg.svd((turns * turns.mean().inv()).as_rotvec())[1][1] / math.sqrt(len(boxes)) < _MIN_TURN:
        raise BoxdetError(
            "this motion cannot determine the transform: the hand turns about one axis at most. "
            "Tilt it by 20 degrees or more each way, about two axes"
        )
    rotations, ways = (
        np.array([box.rotation for box in boxes]),
        {True: base_from_hand, False: np.array([*map(invert, base_from_hand)])},
    )
    best = min(
        (
            _refine(poses, boxes, start, carried)
            for carried, poses in ways.items()
            for start in _starts(poses, rotations)
        ),
        key=lambda found: found.cost,
    )
    if np.greater(best.residual, _MAX_RESIDUAL).any():
        raise BoxdetError(
            f"no transform fits the views: they miss by {1e3 * best.residual[0]:.0f} mm and "
            f"{math.degrees(best.residual[1]):.1f} degrees. Check the two frames' names, keep one carton in view and "
            "fixed, and pause at each pose"
        )
    if np.greater(best.doubt, _MAX_DOUBT).any():
        raise BoxdetError(
            f"this motion cannot determine the transform: it leaves {1e3 * best.doubt[0]:.0f} mm and "
            f"{math.degrees(best.doubt[1]):.1f} degrees in doubt. Record more poses, further turned"
        )
    return best
