"""Organized PLY and PCD scans, as PhoXi and Zivid scanners write them, to a frame."""

import re
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import MAX_SIDE_PX, Camera
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.io.frames import make_frame

CLOUD_SUFFIXES = (".ply", ".pcd")
_MAX_BYTES = 2 << 30
_MAX_METRES = 30  # a scan whose median depth is above this is in millimetres
_MAX_STRAY = 0.03  # of the image's width; lens distortion is less, and a shuffled cloud far more
_GREY = 128


def _row_length(path: Path, points: Array, valid: Array) -> int:
    """From the header if it says; else from the distance between the places where the scan jumps back to the left."""
    with path.open("rb") as file:
        stated = re.search(rb"(?:^WIDTH|num_cols|Width\s*=)\s*(\d+)", file.read(4096), re.MULTILINE)
    if stated and 1 < int(stated[1]) < len(points):
        return int(stated[1])
    index = np.flatnonzero(valid)
    across = points[index, 0] / points[index, 2]
    starts = index[1:][np.diff(across) < -0.3 * np.ptp(across)]
    guess = np.median(np.diff(starts)) if len(starts) > 8 else 0
    return min((n for n in range(2, MAX_SIDE_PX + 1) if len(points) % n == 0), key=lambda n: abs(n - guess), default=1)


def read_cloud(path: Path) -> Frame:
    """The pinhole that best explains the scan's grid is fitted, and the points are projected through it."""
    if path.stat().st_size > _MAX_BYTES:
        raise BoxdetError(f"{path}: a scan may be at most {_MAX_BYTES >> 30} GiB")
    import open3d

    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        cloud = open3d.io.read_point_cloud(str(path), format=path.suffix.lower()[1:])
    points = np.asarray(cloud.points)
    valid = np.isfinite(points).all(axis=1) & (points[:, 2] > 0)
    if valid.sum() < 100:
        raise BoxdetError(f"{path}: no points could be read in front of the camera (+z)")
    width = _row_length(path, points, valid)
    rows, columns = np.divmod(np.flatnonzero(valid), width)
    points = points[valid] * (0.001 if np.median(points[valid, 2]) > _MAX_METRES else 1)
    rays = points[:, :2] / points[:, 2:]
    (fx, cx), (fy, cy) = np.polyfit(rays[:, 0], columns, 1), np.polyfit(rays[:, 1], rows, 1)
    pixels = rays * (fx, fy) + (cx, cy)
    if len(valid) % width or min(fx, fy) < 10 or np.abs(pixels - np.c_[columns, rows]).mean() > _MAX_STRAY * width / 3:
        raise BoxdetError(
            f"{path}: not an organized cloud; export one point a pixel, invalid ones too, in the camera's frame"
        )
    camera = Camera(width, len(valid) // width, float(fx), float(fy), float(cx), float(cy))
    u, v = np.round(pixels).astype(int).clip(0, (camera.width - 1, camera.height - 1)).T
    colors = (np.asarray(cloud.colors) * 255).round() if cloud.has_colors() else np.full((len(valid), 3), _GREY)
    depth, color = (
        np.zeros((camera.height, width), np.float32),
        colors.astype(np.uint8).reshape(camera.height, width, 3),
    )
    depth[v, u], color[v, u] = points[:, 2], colors[valid]
    return make_frame(color, depth, camera, Header(path.stem))
