"""Draw a result on its colour image."""

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.guides import Guides
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import CORNER_SIGNS, invert

PICKABLE, BARRED, REJECTED, WHITE = (40, 230, 90), (255, 175, 20), (255, 70, 70), (255, 255, 255)
WORKSPACE, SURFACE, UNKNOWN = (0, 255, 230), (255, 240, 90), (130, 70, 210)
_FINDING, _REGION = (255, 80, 255), (90, 200, 255)
EDGES = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
_SUBPIXEL_BITS = 3
_NEAREST = 0.05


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


def _wire(image: Array, solid: Array, camera: Camera, colour: tuple[int, ...]) -> None:
    """The edges of a (5, 3) solid, as far as they are in front of the camera."""
    corners = (CORNER_SIGNS * solid[4]) @ solid[:3] + solid[3]
    for far, near in (sorted((corners[a], corners[b]), key=lambda point: -point[2]) for a, b in EDGES):
        if far[2] > _NEAREST:
            end = near if near[2] > _NEAREST else far + (near - far) * (far[2] - _NEAREST) / (far[2] - near[2])
            first, second = camera.project(np.array([far, end])).round().astype(np.int32).tolist()
            cv2.line(image, first, second, colour, 1, cv2.LINE_AA)


def _draw_guides(image: Array, guides: Guides, camera: Camera) -> None:
    image[::6][guides.blind[::6]] = UNKNOWN
    for solids, colour in ((guides.workspace, WORKSPACE), (guides.exclusions, REJECTED), (guides.tool, WHITE)):
        for solid in solids:
            _wire(image, solid, camera, colour)


def depth_picture(depth: Array) -> Array:
    """(H, W, 3) RGB: red is near, blue is far, and black has no reading."""
    near, far = np.percentile(valid, (2, 98)) if len(valid := depth[::8, ::8][depth[::8, ::8] > 0]) else (0, 1)
    levels = ((depth - near) * (255 / max(far - near, 1e-3))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.applyColorMap(255 - levels, cv2.COLORMAP_TURBO)[..., ::-1] * (depth > 0)[..., None])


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


def draw_overlay(color: Array, result: Result, camera: Camera | None, guides: Guides | None = None) -> Array:
    """A new RGB image: green boxes are pickable, amber ones are not, red RoIs were rejected, and magenta
    ones are findings. Blue lines are the outlines of regions, and yellow ones are sheets, pallets and totes.

    With no camera, 2D only.
    """
    image = color.copy()
    if guides and camera:
        _draw_guides(image, guides, camera)
    outlines = [(polygon - 0.5) * 2**_SUBPIXEL_BITS for polygons in result.detections.outlines for polygon in polygons]
    cv2.polylines(image, [line.astype(np.int32) for line in outlines], True, _REGION, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    if camera is None:
        for label, score, roi in zip(
            result.detections.labels, result.detections.scores, result.detections.xyxy.tolist(), strict=True
        ):
            _rectangle(image, roi, f"{label} {score:.2f}", PICKABLE)
        if result.detections.rotated is not None:
            cv2.polylines(image, list(result.detections.corners.round().astype(np.int32)), True, WHITE, 1, cv2.LINE_AA)
        return image
    for rejection in result.rejected:
        if rejection.reason not in (Reason.DUPLICATE, Reason.STATION):
            _rectangle(image, rejection.roi, rejection.reason, REJECTED)
    camera_from_target = invert(result.target_from_camera)
    for surface in (each.moved(camera_from_target) for each in result.surfaces):
        _wire(image, np.array([*surface.rotation.T, surface.position, surface.size / 2]), camera, SURFACE)
        for grasp in surface.grasps:
            cv2.circle(image, camera.project(grasp.position).astype(int).tolist(), 4, WHITE, -1, cv2.LINE_AA)
    for each in result.in_the_way:
        if not each.id:
            _rectangle(image, each.roi, each.reason, BARRED)
    boxes = [box.moved(camera_from_target) for box in result.boxes]
    for box in reversed(boxes):
        _cuboid(image, box, camera)
    for box in boxes:
        for finding in box.findings:
            _rectangle(image, finding.roi, finding.label, _FINDING)
        for grasp in box.grasps:
            cv2.circle(image, camera.project(grasp.position).astype(int).tolist(), 4, WHITE, -1, cv2.LINE_AA)
        x, y = camera.project(box.face_centre(box.main_face)).tolist()
        _label(image, " ".join([box.id, *box.reasons[:1]]), x, y - 9, PICKABLE if box.pickable else BARRED)
    return image
