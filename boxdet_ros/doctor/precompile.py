"""The fit is half of all there is to compile, so a second process puts it in the cache. It imports little else."""

import atexit
import gc
import os
import subprocess
import sys
from functools import cache

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Regions
from boxdet_ros.core.jit import is_cached
from boxdet_ros.fit.cuboid import fit_region


def small_scene() -> tuple[Array, Array, Camera]:
    """Colour, depth in millimetres and camera, of a box on a floor."""
    color, depth_mm = np.full((120, 160, 3), 60, np.uint8), np.full((120, 160), 1000, np.uint16)
    color[40:80, 50:110], depth_mm[40:80, 50:110] = 180, 800
    return color, depth_mm, Camera(160, 120, 150.0, 150.0, 79.5, 59.5)


@cache
def compile_fit_aside() -> "subprocess.Popen[bytes] | None":
    """Start that process, once, if there is need. It ends with this one at the latest."""
    if is_cached(fit_region):
        return None
    helper = subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    atexit.register(helper.kill)
    return helper


if __name__ == "__main__":
    gc.disable()
    color, depth_mm, camera = small_scene()
    regions = Regions.from_labels(1 * (depth_mm < 1000), (0.0, 0.0), (1.0, 1.0))
    fit_region(depth_mm / np.float32(1000), color, camera.intrinsics, regions, 1, (50, 40, 110, 80))
    os._exit(0)  # freeing it all would take a second
