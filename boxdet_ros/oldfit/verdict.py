"""Whether a raw fit is a box, what is doubtful about it, and its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Source
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.reasons import Reason
from boxdet_ros.fit import cuboid as stages
from boxdet_ros.fit.cuboid import Cuboid
from boxdet_ros.fit.edges import COLOUR, CUT, DROP, OCCLUDED, RISE, STEP
from boxdet_ros.fit.refine import MAIN_FACE
from boxdet_ros.fit.sides import AT_EDGE, ON_SURFACE
from boxdet_ros.fit.verify import allowed_bulge

_STAGE_FAULTS = {
    stages.NO_DEPTH: Reason.NO_DEPTH,
    stages.NO_PLANE: Reason.NO_FLAT_FACE,
    stages.NO_RECTANGLE: Reason.NO_RECTANGLE,
}
ROUND_FAULTS = (Reason.CURVED, Reason.ROUND)
# RoI misfits are in units of a detector's noise, about 3 % of the RoI's side.
GOOD_MISFIT, MAX_MISFIT = 3.5, 7.0
_MIN_SIDE, _MAX_SIDE = 0.02, 2.5
_EXACT_MISFIT = 2.0
_MAX_OVERSHOOT = 2.3  # for a face with an edge that only colour shows
_SURE = 0.6  # a detection score
_MAX_SEEN_THROUGH = 0.12
_MAX_BULGE = 1.5  # in allowed bulges; above 1 the fit is poor
_MIN_CORNER_SHARE = 0.012
_BORDER_PX = 2.5
_LARGE_SIDE = 0.5  # of the main face, in the image
# What least squares cannot see: rounded edges, and errors of calibration and of depth scale.
_EDGE_BIAS_PX, _DEPTH_BIAS, _ANGLE_BIAS = 0.65, 0.0003, math.radians(0.08)


@dataclass(frozen=True)
class Attempt:
    """One fit of one RoI. `fault` is empty if `box` is a cuboid; `misfit` is how badly it matches the RoI.

    `edge_missing` is whether an edge in plain view was not found. `relief` is whether it stands out from what is around
    it. A `piece` is a corner of a box that runs on behind something, and so need not fill its RoI.
    `seam` is the face, if any, at which the fit seems to end on a flap seam. The `unconfirmed` faces are right only
    if another carton is there: otherwise the box may run on past them, or behind something.
    """

    box: Box | None
    fault: str
    misfit: float = math.inf
    edge_missing: bool = False
    relief: bool = False
    piece: bool = False
    seam: int = -1
    unconfirmed: tuple[int, ...] = ()

    @property
    def sound(self) -> bool:
        """Whether there is nothing to gain from another try."""
        return (
            self.box is not None
            and not self.fault
            and Reason.POOR_FIT not in self.box.reasons
            and not self.edge_missing
        )


def _shape_fault(fit: Cuboid, sides: list[float], bulge: float, found: list[bool], hidden: list[bool]) -> str:
    seen, through, corners, _, _ = fit.face
    if max(sides) > _MAX_SIDE:
        return Reason.TOO_LARGE
    if min(sides if fit.ending == ON_SURFACE else sides[:2]) < _MIN_SIDE:
        return Reason.TOO_THIN
    if bulge > _MAX_BULGE:
        return Reason.CURVED
    if fit.corner_share < _MIN_CORNER_SHARE and seen > 0.65:
        return Reason.ROUND
    if max(through, fit.roi[1]) > _MAX_SEEN_THROUGH or corners > 2.9 or seen < 0.15:
        return Reason.NOT_A_CUBOID
    if sum(found) < 2 or sum(a or b for a, b in zip(found, hidden, strict=True)) < 3:
        return Reason.NO_EDGES
    return ""


def _edges_found(fit: Cuboid, edges: list[list[float]], hidden: list[bool]) -> list[bool]:
    """With no colour to confirm it, a step counts only if it goes down: a rise may be a thing lying on the face."""
    stepped = [
        edge[STEP] >= 0.5 and (edge[DROP] > 0.3 or edge[COLOUR] > 0.1 or fit.faces >> i & 1 == 1)
        for i, edge in enumerate(edges)
    ]
    return [
        not gone and (edge[COLOUR] >= 0.25 or step) for edge, gone, step in zip(edges, hidden, stepped, strict=True)
    ]


def _face_sigma(
    fit: Cuboid, sides: list[float], z: float, pixel: float, found: list[bool], hidden: list[bool]
) -> Array:
    """(3, 2) standard deviation of each face."""
    sigma = [math.sqrt(variance + (_EDGE_BIAS_PX * pixel) ** 2) for variance in fit.covariance.diagonal()[3:].tolist()]
    sigma[5] = math.sqrt(fit.covariance[8, 8] + (_DEPTH_BIAS * z) ** 2)
    for face in range(4):
        if not found[face]:
            sigma[face] = 0.5 * max(sides[:2]) if hidden[face] else 0.06 * sides[face // 2]
    if fit.ending == ON_SURFACE:
        sigma[4] = 0.001 + 0.5 * fit.noise
    elif fit.ending == AT_EDGE:
        sigma[4] = sigma[4] + 0.5 * fit.side_pixel if fit.faces != 1 << MAIN_FACE else 2.5 * fit.side_pixel
    else:
        sigma[4] = 0.5 * max(sides[:2])
    return np.array(sigma).reshape(3, 2)


def _bulge(fit: Cuboid, edges: list[list[float]], narrow_side: float, z: float) -> float:
    """The worst bulge over the allowed one. A side is seen less well, so it must bulge more to bar the box."""
    sharp = all(edge[COLOUR] > 0.55 for edge in edges)  # as no strip along a can is
    main = abs(fit.face[3]) / allowed_bulge(narrow_side, fit.noise, z, sharp)
    return max(main, min(fit.side_bulge, _MAX_BULGE), fit.side_bulge / _MAX_BULGE)


def _is_poor(fit: Cuboid, edges: list[list[float]], bulge: float) -> bool:
    (_, through, corners, _, roughness), (_, body_through, short, over) = fit.face, fit.roi
    askew = sum(edge[DROP] > 0.6 and edge[STEP] < 0.45 and not fit.faces >> i & 1 for i, edge in enumerate(edges))
    return (
        askew > 1  # depth steps down beside these edges, but not along them
        or max(short, over) > GOOD_MISFIT
        or (over > _MAX_OVERSHOOT and any(edge[STEP] < 0.5 for edge in edges))
        or bulge > 1
        or fit.leaves_strip
        or max(through, body_through) > _MAX_SEEN_THROUGH / 3
        or corners > 2
        or roughness > 0.7 * fit.tolerance
    )


def judge(fit: Cuboid, camera: Camera, label: str, score: float, roi: list[float]) -> Attempt:
    """Turn a raw fit into a box in the camera frame. A third edge that was not measured is left as long as was seen."""
    if fit.stage != stages.FITTED:
        return Attempt(None, _STAGE_FAULTS[fit.stage])
    edges, size = fit.edges.tolist(), fit.bounds[:, 1] - fit.bounds[:, 0]
    position, sides = (fit.bounds[:, 1] - size / 2) @ fit.axes, size.tolist()
    z, has_side, (on_box, through, short, over) = float(position[2]), fit.faces != 1 << MAIN_FACE, fit.roi
    hidden = [edge[OCCLUDED] > 0.7 or edge[CUT] > 0.6 for edge in edges]
    found, bulge = _edges_found(fit, edges, hidden), _bulge(fit, edges, min(sides[:2]), z)
    fault, sigma = (
        _shape_fault(fit, sides, bulge, found, hidden),
        _face_sigma(fit, sides, z, z / camera.fx, found, hidden),
    )
    unconfirmed = [
        i
        for i, edge in enumerate(edges)
        if not fit.faces >> i & 1 and (edge[RISE] > 0.6 or (edge[DROP] < 0.3 and short > _EXACT_MISFIT))
    ]
    if sum(found) == 3 and not any(hidden) and max(short, over) < _EXACT_MISFIT:
        unconfirmed.append(found.index(False))  # three edges and an RoI that matches them fix the fourth
        found = [True] * 4
    known = (found[0] and found[1], found[2] and found[3], fit.ending in (AT_EDGE, ON_SURFACE))
    sources: list[Source] = ["measured" if edge else "assumed" for edge in known]
    turns = fit.axes.T @ fit.covariance[:3, :3] @ fit.axes
    turns.flat[::4] += _ANGLE_BIAS**2
    box = Box(label, score, roi, position, fit.axes.T, size, sources, sigma, turns, MAIN_FACE, fit.tolerance)
    box.outlined = all(max(edge[STEP], edge[OCCLUDED]) > 0.7 for edge in edges)

    edge_missing = not all(map(max, found, hidden))
    if fit.cut or min(roi[0], roi[1], camera.width - roi[2], camera.height - roi[3]) < _BORDER_PX:
        box.reasons.append(Reason.CUT_BY_BORDER)
    elif not all(found) or (not known[2] and fit.side_share > _LARGE_SIDE):
        box.reasons.append(Reason.EDGE_NOT_SEEN)
    if _is_poor(fit, edges, bulge):
        box.reasons.append(Reason.POOR_FIT)
        box.face_sigma[:2] += 2 * z / camera.fx
        if edge_missing or score < _SURE:
            fault = fault or Reason.POOR_FIT  # one doubt bars a pick; two bar the box
    return Attempt(
        box,
        fault,
        misfit=max(short, over) + 20 * through + 2 * max(0.0, 0.6 - on_box),
        edge_missing=edge_missing,
        relief=has_side or fit.stands_out or any(edge[DROP] > 0.4 for edge in edges),
        piece=has_side and any(hidden) and over < GOOD_MISFIT,
        seam=fit.seam,
        unconfirmed=tuple(unconfirmed),
    )
