"""Whether a fit is a box, what is doubtful about it, and its uncertainty."""

import math

import numpy as np

from boxdet_ros.core.box import Box, Source
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.reasons import Reason
from boxdet_ros.fit.cuboid import Fit
from boxdet_ros.fit.model import MAIN_FACE

_MIN_SIDE, _MAX_SIDE = 0.015, 2.5
_SEEN = 0.3  # of an edge's length: this much of it fixes the whole
_TRACED = 0.6  # of each edge, for a face that lies low among taller things
# Each measure has a limit, past which the fit is poor; past this many times the limit, it is no cuboid.
_REJECTED = 2.2
_MAX_UNEXPLAINED, _MAX_THROUGH, _MAX_UNFILLED, _MAX_STRAY = 0.2, 0.07, 0.12, 0.22
_MAX_ROUNDNESS = 1.12
# How far a sound carton's face may bulge: a share of its shorter side, and for the sensor's waves one of its distance.
_SAG, _WAVES = 0.018, 0.0028
# What least squares cannot see: rounded edges, and errors of calibration and of depth scale.
_EDGE_BIAS_PX, _DEPTH_BIAS, _TURN_BIAS = 0.9, 0.0004, math.radians(0.08) ** 2 * np.eye(3)


def misfits(fit: Fit, shorter_side: float) -> dict[Reason, float]:
    """How far the fit is from a cuboid in each way, where 1 is the limit."""
    surface, edges = fit.surface, fit.edges
    waves = min(0.5 * fit.plane.tolerance, _WAVES * fit.middle[2])
    unfilled = (surface.through + surface.foreign) / _MAX_UNFILLED
    return {
        Reason.CURVED: abs(surface.bulge) / (waves + _SAG * shorter_side),
        Reason.NOT_A_CUBOID: max((1 - surface.explained) / _MAX_UNEXPLAINED, surface.through / _MAX_THROUGH),
        Reason.NO_RECTANGLE: max(edges.stray / _MAX_STRAY, unfilled, (edges.roundness / _MAX_ROUNDNESS) ** 3),
    }


def judge(fit: Fit, camera: Camera, label: str, score: float, roi: list[float], strictness: float) -> Box | Reason:
    """A box in the camera frame, whose third edge is as long as was seen; or why there is none.

    Misfits count `strictness` times.
    """
    (axes, faces), edges = fit.cuboid, fit.edges
    size = faces[1::2] - faces[::2]
    position, sides = (faces[::2] + size / 2) @ axes, size.tolist()
    if not all(side < _MAX_SIDE for side in sides):
        return Reason.TOO_LARGE
    if min(sides[:2]) < _MIN_SIDE:
        return Reason.TOO_THIN
    faults = misfits(fit, min(sides[:2]))
    if (misfit := strictness * max(faults.values())) > _REJECTED:
        return max(faults, key=faults.__getitem__)
    seen = (edges.seen + edges.undrawn * fit.lined > _SEEN).tolist()
    if sum(seen) < 2 and edges.traced.min() < _TRACED:
        return Reason.NO_EDGES

    z = position.item(2)
    biases = [_EDGE_BIAS_PX * z / camera.fx * (1 + 3 * (misfit > 1))] * 5 + [_DEPTH_BIAS * z]
    sigma = np.sqrt(fit.covariance.diagonal()[3:] + np.square(biases))
    unseen = [face for face in range(4) if not seen[face]]
    for face in unseen:
        hidden = edges.hidden[face] + edges.cut[face] > edges.undrawn[face]
        sigma[face] = 0.5 * max(sides[:2]) if hidden else 0.06 * sides[face // 2]
    sources: list[Source] = ["measured" if seen[face] and seen[face + 1] else "assumed" for face in (0, 2)]
    box = Box(
        label,
        score,
        roi,
        position,
        axes.T,
        size,
        [*sources, "assumed"],
        sigma.reshape(3, 2),
        fit.covariance[:3, :3] + _TURN_BIAS,
        MAIN_FACE,
        fit.plane.tolerance,
    )
    if any(edges.cut[face] > 0 for face in unseen):
        box.reasons.append(Reason.CUT_BY_BORDER)
    if misfit > 1:
        box.reasons.append(Reason.POOR_FIT)
    return box
