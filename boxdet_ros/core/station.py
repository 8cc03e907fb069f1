"""The stored reference of an empty station, under a fixed camera."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.surface import Surface

FORMAT_VERSION = 1
_MAX_BYTES = 64 << 20
_SUPPORT = {"position": (3,), "rotation": (3, 3), "size": (3,)}


@dataclass(frozen=True, eq=False)
class Station:
    """`depth` (H, W) float32 metres and `color` (H, W, 3) RGB, as the reduced `camera` sees them.

    Loads go on the `support`, a level rectangle in the camera frame.
    """

    camera: Camera
    color: Array
    depth: Array
    support: Surface

    @property
    def up(self) -> Array:
        """(3,) in the camera frame."""
        return self.support.rotation[:, 2]

    @property
    def level(self) -> float:
        """The support is in the plane `up . p = level`."""
        return float(self.up @ self.support.position)

    def to_bytes(self) -> bytes:
        """A NumPy archive."""
        file, arrays = io.BytesIO(), {name: getattr(self.support, name) for name in _SUPPORT}
        np.savez_compressed(
            file,
            version=FORMAT_VERSION,
            intrinsics=self.camera.intrinsics,
            color=self.color,
            depth=self.depth,
            **arrays,
        )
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
                support = Surface(
                    "pallet", *(file[name].astype(float).reshape(shape) for name, shape in _SUPPORT.items())
                )
                return cls(Camera(width, height, *lens), color, depth, support)
        except (OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
            raise BoxdetError(f"station: {path} is not a reference from `boxdet setup` ({error})") from error
