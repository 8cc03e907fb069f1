"""Rendered RGB-D frames to mix into photos.

A network that reads depth would forget it on photos alone, and its INT8 twin would have no range for it.
"""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from boxdet_ros.datasets.labelled import Sample, read_source
from boxdet_ros.sim.layouts import LAYOUTS
from boxdet_ros.sim.recordings import write_rgbd
from boxdet_ros.sim.render import NO_PHOTOS
from boxdet_ros.sim.shots import pinhole
from boxdet_ros.sim.variety import training_frame

_SHARE = 0.4  # of all that is shown
_MOST = 260
_SEED = 977


@functools.cache
def _rendered(count: int) -> tuple[list[Sample], object]:
    """The samples, and what keeps their files until the program ends."""
    folder, layouts, camera = tempfile.TemporaryDirectory(), list(LAYOUTS), pinhole(512, 384)
    frames = (training_frame(layouts[i % len(layouts)], camera, (_SEED, i), NO_PHOTOS) for i in range(count))
    write_rgbd(frames, Path(folder.name))
    return read_source(Path(folder.name)), folder


def with_depth(samples: Sequence[Sample], shown: int) -> list[Sample]:
    """The samples, of which `shown` will be drawn; and rendered frames, unless enough of them have depth already."""
    count = min(_MOST, max(1, round(_SHARE * shown)))
    if sum(sample.rgbd is not None for sample in samples) >= count:
        return list(samples)
    weight = sum(sample.weight for sample in samples) * _SHARE / (1 - _SHARE) / count
    return [*samples, *(replace(sample, weight=weight) for sample in _rendered(count)[0])]
