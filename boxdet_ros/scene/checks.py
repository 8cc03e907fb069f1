"""The camera checks itself on every frame: a wrong calibration or depth convention that the data reveal fails it."""

import math
from statistics import median

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Rejection
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.reasons import Reason
from boxdet_ros.core.settings import Settings
from boxdet_ros.scene.alignment import colour_offset_px
from boxdet_ros.scene.cloud import Cloud
from boxdet_ros.scene.ground import Ground
from boxdet_ros.scene.planes import Plane, large_planes
from boxdet_ros.scene.space import View

# Shares of the image's sides. A lens is centred to within the first; a cropped image may be off by up to the second.
_CENTRED, _CROPPED = 0.1, 0.4
_SIZES = (
    (320, 240),
    (424, 240),
    (640, 360),
    (640, 400),
    (640, 480),
    (848, 480),
    (1280, 720),
    (1280, 800),
    (1920, 1080),
)
_DOMINANT = 0.3  # share of the valid depth on one plane
_FLATTER = 2.0
_LEVEL, _PLUMB = math.cos(math.radians(10)), math.sin(math.radians(10))
# Real depth rounds a carton's corner by up to the first; past the second, two planes are no corner.
_SQUARE_DEG, _CORNER_DEG = 11.0, 35.0
_GRAZING = 0.3  # sine; a side seen more obliquely is smeared
_WITNESSES, _MIN_ROI_PX, _ROI_SAMPLES = 3, 60, 16
_MIN_FACE, _SURE = 0.2, 0.5  # share of an RoI; detection score
# With nothing nearer than the first number, cartons longer than the second (in longest picks) are a wrong scale.
_GIANTS = ((2.5, 1.1), (4.0, 0.6))
_DWARFS = (0.25, 2.25)  # and with nothing further than the first, those shorter than the second (in shortest picks)
_BODY_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_LEVEL_FRAMES = ("map", "odom", "world")  # z is up, by REP 105


def _check_centre(camera: Camera) -> None:
    def off_centre(width: int, height: int) -> float:
        return max(abs(camera.cx / width - 0.5), abs(camera.cy / height - 0.5))

    off = off_centre(camera.width, camera.height)
    if off > _CROPPED or (off > _CENTRED and any(off_centre(*size) < _CENTRED / 4 for size in _SIZES)):
        raise FrameError(
            "bad_calibration",
            f"K is that of an image of about {2 * camera.cx:.0f}x{2 * camera.cy:.0f}, "
            f"but the image is {camera.width}x{camera.height}",
        )


def _check_flatness(cloud: Cloud, ground: Ground) -> None:
    """Depth is read wrongly if another reading of it turns a curved surface into a large plane."""
    flat = max((plane.share for plane in ground.planes), default=0.0)
    if _FLATTER * flat > 1:
        return
    points, free = cloud.points[1::3, 1::3], cloud.owners[1::3, 1::3] < 0
    z = np.maximum(points[..., 2:], 1e-6)
    ranges = np.maximum(np.sqrt((points * points).sum(axis=2, keepdims=True)), 1e-6)
    depths = np.sort(points[free, 2])
    typical = depths[-1 - np.count_nonzero(depths) // 2] if len(depths) else 1.0
    for meaning, factor in (("range along each ray", z / ranges), ("disparity", (typical / z) ** 2)):
        if large_planes(points * factor, free, 1, max(_DOMINANT, _FLATTER * flat)):
            raise FrameError("bad_depth", f"flat things are curved: depth seems to be {meaning}, and must be Z")


def _corner_error_deg(frame: Frame, roi: list[float], floor: Plane) -> float | None:
    """How far from upright the side is of a carton that has a level top, if the RoI shows both."""
    camera = frame.camera
    u = np.linspace(roi[0], roi[2], _ROI_SAMPLES).clip(0, camera.width - 1).astype(int)
    v = np.linspace(roi[1], roi[3], _ROI_SAMPLES).clip(0, camera.height - 1).astype(int)[:, None]
    grid = np.empty((_ROI_SAMPLES, _ROI_SAMPLES, 3))
    grid[..., 0], grid[..., 1], grid[..., 2] = (u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, 1
    grid *= frame.depth[v, u][..., None]
    planes = large_planes(grid, grid @ floor.normal - floor.offset > 0.02, 2, _MIN_FACE)
    if len(planes) < 2:
        return None
    side, top = sorted(planes, key=lambda plane: float(plane.normal @ floor.normal))
    error = abs(math.degrees(math.asin(min(float(side.normal @ floor.normal), 1.0))))
    convex = all(a.normal @ b.points.mean(axis=0) < a.offset for a, b in ((side, top), (top, side)))
    sharp = -side.offset > _GRAZING * np.linalg.norm(side.points[0])
    return error if convex and sharp and top.normal @ floor.normal > _LEVEL and error < _CORNER_DEG else None


def _check_corners(frame: Frame, detections: Detections, ground: Ground) -> None:
    """A wrong focal length shears space, unless the camera looks straight down."""
    floor = ground.floor or next(iter(ground.planes), None)
    if floor is None or -floor.normal[2] > _LEVEL:
        return
    sides = (detections.xyxy[:, 2:] - detections.xyxy[:, :2]).min(axis=1)
    order = [i for i in np.argsort(-sides) if _MIN_ROI_PX <= sides[i] < math.inf and detections.scores[i] >= _SURE]
    errors = []
    for i in order[:_WITNESSES]:
        error = _corner_error_deg(frame, detections.xyxy[i].tolist(), floor)
        if error is not None and error < _SQUARE_DEG:
            return
        errors += [] if error is None else [error]
    if errors:
        raise FrameError(
            "bad_calibration",
            f"square things are not square: cartons' corners are {median(errors):.0f} degrees out, "
            f"so fx={frame.camera.fx:g} and fy={frame.camera.fy:g} do not fit this lens",
        )


def _check_alignment(view: View) -> None:
    across, down = colour_offset_px(view)
    if across or down:
        raise FrameError(
            "unregistered_depth", f"colour edges lie {across} px across and {down} px down from the edges in depth"
        )


def _check_level(frame: Frame, ground: Ground, settings: Settings, any_box: bool) -> None:
    name, pose = settings.fixed_frame, frame.fixed_from_camera
    if pose is None:
        name, pose = settings.target_frame, frame.target_from_camera
    if pose is None or not ground.planes or "optical" in name or name == frame.header.frame_id:
        return
    up, largest = pose[2, :3], ground.planes[0]
    slopes = [float(plane.normal @ up) for plane in ground.planes]
    if max(slopes) > _LEVEL:
        return
    if "optical" not in frame.header.frame_id and up @ _BODY_FROM_OPTICAL @ largest.normal > _LEVEL:
        raise FrameError(
            "bad_transform",
            f"the floor is level in {name!r} only if {frame.header.frame_id!r} has x forward, "
            "but images need an optical frame, with z forward",
        )
    is_level_frame = frame.fixed_from_camera is not None or name.rpartition("/")[2] in _LEVEL_FRAMES
    if is_level_frame and any_box and largest.share > _DOMINANT and min(map(abs, slopes)) > _PLUMB:
        tilt = math.degrees(math.acos(max(slopes[0], -1.0)))
        raise FrameError("bad_transform", f"the floor is {tilt:.0f} degrees from level in {name!r}")


def _check_scale(cloud: Cloud, boxes: list[Box], rejected: list[Rejection], settings: Settings) -> None:
    lengths = [max(box.size[axis] for axis in range(3) if axis != box.main_face // 2) for box in boxes]
    lengths += [math.inf for rejection in rejected if rejection.reason == Reason.TOO_LARGE]
    depths: Array = cloud.points[1::6, 1::6, 2]
    depths = np.sort(depths[depths > 0])
    if not (lengths and len(depths)):
        return
    length, near, far = median(lengths), depths[len(depths) // 50], depths[-1 - len(depths) // 10]
    shortest, longest = settings.edge_limits
    if any(near > distance and length > share * longest for distance, share in _GIANTS) or (
        far < _DWARFS[0] and len(lengths) > 1 and max(lengths) < _DWARFS[1] * shortest
    ):
        size = f"{length:.2g} m long" if math.isfinite(length) else "metres long"
        raise FrameError(
            "bad_depth", f"cartons are {size}, at {near:.2g} to {far:.2g} m: the unit of depth seems to be wrong"
        )


def check_camera(
    frame: Frame,
    cloud: Cloud,
    ground: Ground,
    detections: Detections,
    boxes: list[Box],
    rejected: list[Rejection],
    settings: Settings,
) -> None:
    """Raise a `FrameError` that names the first fault that the frame reveals."""
    _check_centre(frame.camera)
    _check_flatness(cloud, ground)
    _check_scale(cloud, boxes, rejected, settings)
    _check_alignment(View.of(frame))
    _check_corners(frame, detections, ground)
    _check_level(frame, ground, settings, bool(boxes))
