"""Organized PLY and PCD scans, as PhoXi and Zivid scanners write them, to a frame."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import MAX_SIDE_PX, Camera
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.result import Result
from boxdet_ros.io.files import by_name, list_files
from boxdet_ros.io.frames import make_frame

CLOUD_SUFFIXES = (".ply", ".pcd")
_MAX_BYTES = 2 << 30
_MAX_METRES = 30  # a scan whose median depth is above this is in millimetres
_MAX_STRAY = 0.03  # of the image's width; lens distortion is less, and a shuffled cloud far more
_GREY = 128
_MAX_HEADER_BYTES = 1 << 16
_PLY_BYTES = {
    kind: size
    for size, kinds in {1: b"char uchar int8 uint8", 2: b"short ushort int16 uint16", 8: b"double float64"}.items()
    for kind in kinds.split()
}
_UNORGANIZED = "not an organized cloud; export one point a pixel, invalid ones too, in the camera's frame"


def _whole_header(path: Path) -> bytes:
    """The header, if the file has all the points that it promises. Open3D would make the missing ones up."""
    with path.open("rb") as file:
        start = re.match(rb"(?s).*?\n(?:DATA \w+|end_header)[ \r]*\n", file.read(_MAX_HEADER_BYTES))
        stated = start and re.search(rb"(?:POINTS|element vertex) +(\d{1,18})((?:\s+property .*)*)", start[0])
        if not start or not stated:
            raise BoxdetError(f"{path}: expected a PLY or PCD header with the number of points")
        if (count := int(stated[1])) > MAX_SIDE_PX**2:
            raise BoxdetError(f"{path}: a scan may have at most {MAX_SIDE_PX**2} points, got {count}")
        file.seek(start.end())
        if re.search(rb"(?:DATA|format) ascii", start[0]):
            whole = sum(1 for _ in file) >= count
        else:  # a PCD file has no such properties, and Open3D notices when it is short
            point_bytes = sum(_PLY_BYTES.get(kind, 4) for kind in re.findall(rb"property (\w+)", stated[2]))
            whole = path.stat().st_size - start.end() >= count * point_bytes
    if not whole:
        raise BoxdetError(f"{path} is cut short of its {count} points")
    return start[0]


def _row_length(header: bytes, points: Array, valid: Array) -> int:
    """From the header if it says; else from the distance between the places where the scan jumps back to the left."""
    stated = re.search(rb"(?:^WIDTH|num_cols|Width\s*=)\s*(\d{1,18})", header, re.MULTILINE)
    if stated and 1 < int(stated[1]) < len(points):
        return int(stated[1])
    index = np.flatnonzero(valid)
    across = points[index, 0] / points[index, 2]
    starts = index[1:][np.diff(across) < -0.3 * np.ptp(across)]
    guess = np.median(np.diff(starts)) if len(starts) > 8 else 0
    return min((n for n in range(2, MAX_SIDE_PX + 1) if len(points) % n == 0), key=lambda n: abs(n - guess), default=1)


def import_open3d() -> Any:
    """Open3D, which is slow to import and loads system libraries that a server often lacks."""
    try:
        import open3d
    except ModuleNotFoundError:
        raise  # the command line names the extra to install
    except (ImportError, OSError) as error:
        raise BoxdetError(f"Open3D cannot be loaded ({error}); run: apt install libusb-1.0-0 libgl1 libegl1") from error
    return open3d


def _read_cloud(path: Path, header: Header) -> Frame:
    """The pinhole that best explains the scan's grid is fitted, and the points are projected through it."""
    if path.stat().st_size > _MAX_BYTES:
        raise BoxdetError(f"{path}: a scan may be at most {_MAX_BYTES >> 30} GiB")
    open3d, heading = import_open3d(), _whole_header(path)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        cloud = open3d.io.read_point_cloud(str(path), format=path.suffix.lower()[1:])
    points = np.asarray(cloud.points)
    valid = np.isfinite(points).all(axis=1) & (points[:, 2] > 0)
    if valid.sum() < 100:
        raise BoxdetError(f"{path}: no points could be read in front of the camera (+z)")
    width = _row_length(heading, points, valid)
    rows, columns = np.divmod(np.flatnonzero(valid), width)
    points = points[valid] * (0.001 if np.median(points[valid, 2]) > _MAX_METRES else 1)
    rays = points[:, :2] / points[:, 2:]
    if not np.ptp(rays, axis=0).all():
        raise BoxdetError(f"{path}: {_UNORGANIZED}")
    (fx, cx), (fy, cy) = np.polyfit(rays[:, 0], columns, 1), np.polyfit(rays[:, 1], rows, 1)
    pixels = rays * (fx, fy) + (cx, cy)
    if len(valid) % width or min(fx, fy) < 10 or np.abs(pixels - np.c_[columns, rows]).mean() > _MAX_STRAY * width / 3:
        raise BoxdetError(f"{path}: {_UNORGANIZED}")
    camera = Camera(width, len(valid) // width, float(fx), float(fy), float(cx), float(cy))
    u, v = np.round(pixels).astype(int).clip(0, (camera.width - 1, camera.height - 1)).T
    colors = (np.asarray(cloud.colors) * 255).round() if cloud.has_colors() else np.full((len(valid), 3), _GREY)
    depth, color = (
        np.zeros((camera.height, width), np.float32),
        colors.astype(np.uint8).reshape(camera.height, width, 3),
    )
    depth[v, u], color[v, u] = points[:, 2], colors[valid]
    return make_frame(color, depth, camera, header)


def list_clouds(path: Path) -> dict[str, Path]:
    """The scan that a path is, or those that it holds, by name."""
    if path.is_dir():
        return by_name(list_files(path, CLOUD_SUFFIXES))
    return {path.stem: path} if path.suffix.lower() in CLOUD_SUFFIXES else {}


def read_clouds(path: Path) -> Iterator[Frame | Result]:
    """Each scan of `list_clouds` as a frame or, if it cannot be used, as the result that says why."""
    import_open3d()
    for name, file in list_clouds(path).items():
        try:
            yield _read_cloud(file, Header(name))
        except BoxdetError as error:
            yield Result.failed(
                Header(name), error if isinstance(error, FrameError) else FrameError("bad_image", str(error))
            )
