"""Whether a raw fit is a box, what is doubtful about it, and its uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

from boxdet_ros.core.box import Box, Source
from boxdet_ros.core.camera import Camera
from boxdet_ros.geometry import cuboid as stages
from boxdet_ros.geometry.cuboid import Cuboid
from boxdet_ros.geometry.edges import COLOUR, CUT, DROP, OCCLUDED, STEP
from boxdet_ros.geometry.refine import MAIN_FACE
from boxdet_ros.geometry.sides import AT_EDGE, ON_SURFACE

_STAGE_FAULTS = {stages.NO_DEPTH: "no_depth", stages.NO_PLANE: "no_flat_face", stages.NO_RECTANGLE: "no_rectangle"}
# RoI misfits are in units of a detector's noise, about 3 % of the RoI's side.
GOOD_MISFIT, MAX_MISFIT = 3.5, 7.0
_MAX_SIDE = 2.5
_MAX_SEEN_THROUGH = 0.12
_MAX_BULGE = 0.035  # of the shorter side; a well-filled carton bulges by about 2 %
_BORDER_PX = 2.5
# What least squares cannot see: rounded edges, and errors of calibration and of depth scale.
_EDGE_BIAS_PX, _DEPTH_BIAS, _ANGLE_BIAS = 0.45, 0.0002, math.radians(0.08)


@dataclass(frozen=True)
class Attempt:
    """One fit of one RoI. `fault` is empty if `box` is a cuboid; `misfit` is how badly it matches the RoI.

    `relief` is whether it stands out from what is around it, and `outlined` whether depth alone shows all four edges.
    """

    box: Box | None
    fault: str
    misfit: float = math.inf
    relief: bool = False
    outlined: bool = False


def _shape_fault(fit: Cuboid, sides: list[float], found: list[bool], hidden: list[bool]) -> str:
    seen, through, corners, bulge, _ = fit.face
    if max(sides) > _MAX_SIDE:
        return "too_large"
    if abs(bulge) > _MAX_BULGE * min(sides[:2]) + fit.noise:
        return "curved"
    if max(through, fit.roi[1]) > _MAX_SEEN_THROUGH or corners > 2.9 or seen < 0.25:
        return "not_a_cuboid"
    if sum(found) < 2 or sum(a or b for a, b in zip(found, hidden, strict=True)) < 3:
        return "no_edges"
    return ""


def judge(fit: Cuboid, camera: Camera, label: str, score: float, roi: list[float]) -> Attempt:
    """Turn a raw fit into a box in the camera frame. A third edge that was not measured is left as long as was seen."""
    if fit.stage != stages.FITTED:
        return Attempt(None, _STAGE_FAULTS[fit.stage])
    edges, size = fit.edges.tolist(), fit.bounds[:, 1] - fit.bounds[:, 0]
    position, sides = (fit.bounds[:, 1] - size / 2) @ fit.axes, size.tolist()
    hidden = [edge[OCCLUDED] > 0.4 or edge[CUT] > 0.4 for edge in edges]
    found = [not gone and (edge[COLOUR] >= 0.35 or edge[STEP] >= 0.5) for edge, gone in zip(edges, hidden, strict=True)]
    z = float(position[2])
    sigma = [math.sqrt(variance + (_EDGE_BIAS_PX * z / camera.fx) ** 2) for variance in fit.covariance.diagonal()[3:].tolist()]
    sigma[5] = math.sqrt(fit.covariance[8, 8] + (_DEPTH_BIAS * z) ** 2)
    for face in range(4):
        if not found[face]:
            sigma[face] = 0.5 * max(sides[:2]) if hidden[face] else 0.08 * sides[face // 2]
    if fit.ending == ON_SURFACE:
        sigma[4] = 0.001 + 0.5 * fit.noise
    elif fit.ending == AT_EDGE:
        sigma[4] = sigma[4] + 0.5 * fit.side_pixel if fit.faces > 1 else 2.5 * fit.side_pixel
    else:
        sigma[4] = 0.5 * max(sides[:2])
    known = (found[0] and found[1], found[2] and found[3], fit.ending in (AT_EDGE, ON_SURFACE))
    sources: list[Source] = ["measured" if edge else "assumed" for edge in known]
    turns = fit.axes.T @ fit.covariance[:3, :3] @ fit.axes
    turns.flat[::4] += _ANGLE_BIAS**2
    box = Box(label, score, roi, position, fit.axes.T, size, sources, np.array(sigma).reshape(3, 2), turns, MAIN_FACE, fit.tolerance)

    misfit = max(fit.roi[2], fit.roi[3])
    at_border = min(roi[0], roi[1], camera.width - roi[2], camera.height - roi[3]) < _BORDER_PX
    if at_border or any(edge[CUT] > 0 for edge in edges):
        box.reasons.append("cut_by_border")
    elif not all(found):
        box.reasons.append("edge_not_seen")
    if misfit > GOOD_MISFIT or max(fit.face[1], fit.roi[1]) > _MAX_SEEN_THROUGH / 3 or fit.face[2] > 2 or fit.face[4] > 0.7 * fit.tolerance:
        box.reasons.append("poor_fit")
    fault = _shape_fault(fit, sides, found, hidden)
    relief = fit.faces > 1 or any(edge[DROP] > 0.4 for edge in edges)
    return Attempt(box, fault, misfit + 20 * fit.roi[1], relief, all(edge[STEP] + edge[OCCLUDED] > 0.7 for edge in edges))
