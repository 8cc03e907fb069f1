"""Draw a result on its colour image."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import CORNER_SIGNS, invert

PICKABLE, BARRED, _REJECTED, _WHITE = (40, 230, 90), (255, 175, 20), (255, 70, 70), (255, 255, 255)
_FINDING, _REGION = (255, 80, 255), (90, 200, 255)
EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_SUBPIXEL_BITS = 3


def _label(image: Array, text: str, x: float, y: float, colour: tuple[int, ...]) -> None:
    scale, font = max(0.38, image.shape[0] / 1700), cv2.FONT_HERSHEY_SIMPLEX
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    left, base = int(min(max(x - width / 2, 0), image.shape[1] - width)), int(max(y, height + 2))
    cv2.rectangle(image, (left - 1, base - height - 2), (left + width, base + 3), (20, 20, 20), -1)
    cv2.putText(image, text, (left, base), font, scale, colour, 1, cv2.LINE_AA)


def _rectangle(image: Array, roi: list[float], text: str, colour: tuple[int, ...]) -> None:
    if np.isfinite(roi).all():
        x1, y1, x2, y2 = map(round, roi)
        cv2.rectangle(image, (x1, y1), (x2, y2), colour, 1)
        _label(image, text, (x1 + x2) / 2, y1, colour)


def _cuboid(image: Array, box: Box, camera: Camera) -> None:
    """Edges that face the camera. Those that end at an assumed face are thin."""
    if box.corners[:, 2].min() < 0.01:
        return
    pixels = (camera.project(box.corners) * 2**_SUBPIXEL_BITS).astype(np.int32).tolist()
    facing = CORNER_SIGNS * (-box.position @ box.rotation) > box.size / 2
    guessed = box.size_source[box.main_face // 2] == "assumed"
    on_main = CORNER_SIGNS[:, box.main_face // 2] == 2 * (box.main_face % 2) - 1
    for a, b in EDGES:
        if (facing[a] & facing[b]).any():
            weight = 2 if (on_main[a] and on_main[b]) or not guessed else 1
            cv2.line(
                image, pixels[a], pixels[b], PICKABLE if box.pickable else BARRED, weight, cv2.LINE_AA, _SUBPIXEL_BITS
            )


def draw_overlay(color: Array, result: Result, camera: Camera | None) -> Array:
    """A new RGB image: green boxes are pickable, amber ones are not, red RoIs were rejected, and magenta
    ones are findings. Blue lines are the outlines of regions.

    With no camera, 2D only.
    """
    image = color.copy()
    outlines = [(polygon - 0.5) * 2**_SUBPIXEL_BITS for polygons in result.detections.outlines for polygon in polygons]
    cv2.polylines(image, [line.astype(np.int32) for line in outlines], True, _REGION, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    if camera is None:
        for label, score, roi in zip(
            result.detections.labels, result.detections.scores, result.detections.xyxy.tolist(), strict=True
        ):
            _rectangle(image, roi, f"{label} {score:.2f}", PICKABLE)
        if result.detections.rotated is not None:
            cv2.polylines(image, list(result.detections.corners.round().astype(np.int32)), True, _WHITE, 1, cv2.LINE_AA)
        return image
    for rejection in result.rejected:
        if rejection.reason != Reason.DUPLICATE:
            _rectangle(image, rejection.roi, rejection.reason, _REJECTED)
    camera_from_target = invert(result.target_from_camera)
    boxes = [box.moved(camera_from_target) for box in result.boxes]
    for box in reversed(boxes):
        _cuboid(image, box, camera)
    for box in boxes:
        for finding in box.findings:
            _rectangle(image, finding.roi, finding.label, _FINDING)
        for grasp in box.grasps:
            cv2.circle(image, camera.project(grasp.position).astype(int).tolist(), 4, _WHITE, -1, cv2.LINE_AA)
        x, y = camera.project(box.face_centre(box.main_face)).tolist()
        roomy = box.roi[2] - box.roi[0] > image.shape[0] / 6
        _label(image, " ".join([box.id, *box.reasons[:roomy]]), x, y - 9, PICKABLE if box.pickable else BARRED)
    return image
