"""Frame folders, and RoI files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import MAX_DETECTIONS
from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.result import Result
from boxdet_ros.io.files import list_images, read_image, read_mapping, read_text
from boxdet_ros.io.frames import make_frame

if TYPE_CHECKING:
    from boxdet_ros.io.sources.calibration import Calibration


def named_images(folder: Path, ending: str) -> dict[str, Path]:
    """The images called NAME + `ending`, by NAME."""
    return {path.stem.removesuffix(ending): path for path in list_images(folder) if path.stem.endswith(ending)}


def is_frame_folder(path: Path) -> bool:
    """Whether a folder holds RGB-D frames, as opposed to photos."""
    return path.is_dir() and bool(
        named_images(path, "_depth") or (named_images(path, "_color") and (path / "camera.json").exists())
    )


def folder_calibration(folder: Path) -> "Calibration":
    """From `camera.json`, or else from the folder's one calibration YAML."""
    from boxdet_ros.io.sources.calibration import read_calibration  # training runs without pydantic

    if (folder / "camera.json").exists():
        return read_calibration(folder / "camera.json")
    texts = {
        path: read_text(path)
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in (".yaml", ".yml") and path.name[0] != "."
    }
    found = [path for path, text in texts.items() if "camera_matrix" in text or "distortion_model" in text]
    if len(found) != 1:
        raise BoxdetError(
            f"{folder}: expected camera.json or one ROS calibration YAML, found "
            f"{[path.name for path in found] or 'none'}"
        )
    return read_calibration(found[0])


def read_folder(folder: Path, depth_scale: float = 0.0) -> Iterator[Frame | Result]:
    """Each `NAME_color` and `NAME_depth` as a frame or, if they cannot be used, as the result that says why.

    `depth_scale` is as the setting.
    """
    (camera, up, own_scale), colors, depths = (
        folder_calibration(folder),
        named_images(folder, "_color"),
        named_images(folder, "_depth"),
    )
    for name in sorted({*colors, *depths}):
        header = Header(name)
        try:
            if name not in colors or name not in depths:
                raise BoxdetError(
                    f"{folder / name}_{'depth.png' if name in colors else 'color.jpg or .png'} is missing"
                )
            # Depth has no EXIF tag, so turning the colour image would misregister the two.
            color = read_image(colors[name], cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
            color, depth = cv2.cvtColor(color, cv2.COLOR_BGR2RGB), read_image(depths[name])
            yield replace(make_frame(color, depth, camera, header, depth_scale=depth_scale or own_scale), up=up)
        except BoxdetError as error:
            yield Result.failed(header, error if isinstance(error, FrameError) else FrameError("bad_image", str(error)))


def read_rois(path: Path) -> dict[str, Array]:
    """`{"NAME": [[x1, y1, x2, y2], ...]}` as (N, 4) arrays.

    A null becomes NaN, and that RoI alone is rejected later.
    """
    rois = {}
    for name, rows in read_mapping(path).items():
        try:
            if not isinstance(rows, list) or len(rows) > MAX_DETECTIONS:
                raise ValueError
            rois[str(name)] = np.array(rows, np.float64).reshape(len(rows), 4)
        except (ValueError, TypeError, OverflowError):
            raise BoxdetError(
                f"{path}: frame {name!r} must have a list of up to {MAX_DETECTIONS} [x1, y1, x2, y2]"
            ) from None
    return rois
