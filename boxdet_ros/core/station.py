"""The stored reference of an empty station, under a fixed camera."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import BoxdetError

FORMAT_VERSION = 1
_MAX_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Station:
    """`depth` (H, W) float32 metres and `color` (H, W, 3) RGB, as the reduced `camera` sees them.

    The support is the plane `up . p = level` in the camera frame; `on_support` (H, W) are the pixels where loads go.
    """

    camera: Camera
    color: Array
    depth: Array
    up: Array
    level: float
    on_support: Array

    def to_bytes(self) -> bytes:
        """A NumPy archive."""
        file, arrays = io.BytesIO(), {name: value for name, value in vars(self).items() if name != "camera"}
        np.savez_compressed(file, version=FORMAT_VERSION, intrinsics=self.camera.intrinsics, **arrays)
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Station":
        """Read what `to_bytes` gave."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
                    raise ValueError(f"it unpacks to over {_MAX_BYTES >> 20} MiB")
            with np.load(path) as file:
                if file["version"] > FORMAT_VERSION:
                    raise BoxdetError(f"{path}: station format {file['version']} needs a newer boxdet_ros")
                (height, width), lens = (depth := file["depth"].astype(np.float32)).shape, file["intrinsics"].tolist()
                color = file["color"].astype(np.uint8).reshape(height, width, 3)
                on_support, up = file["on_support"].reshape(height, width) > 0, file["up"].astype(float).reshape(3)
                return cls(Camera(width, height, *lens), color, depth, up, float(file["level"]), on_support)
        except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
            raise BoxdetError(f"station: {path} is not a reference from `boxdet setup` ({error})") from error
