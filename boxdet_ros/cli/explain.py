"""`boxdet explain`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.detection.inputs import Depth
from boxdet_ros.io.files import list_photos, read_photo, require_new, write_image
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.io.sources.folders import is_frame_folder, read_folder
from boxdet_ros.training.checkpoint import open_checkpoint
from boxdet_ros.training.heat import heat_map
from boxdet_ros.training.networks.network import as_detector


def _pictures(path: Path) -> Iterator[tuple[str, Array, Depth | None]]:
    if not is_frame_folder(path):
        yield from ((name, read_photo(photo), None) for name, photo in list_photos(path).items())
        return
    for frame in read_folder(path):
        if isinstance(frame, Result):
            raise BoxdetError(f"{path}: frame {frame.header.name}: {frame.message}")
        yield frame.header.name, frame.color, Depth(frame.depth, frame.camera.fx)


def run(args: Namespace) -> None:
    """For each photo or frame, write its detections beside its heat map."""
    out, settings, count = require_new(args.out), settings_from(args, photos=not is_frame_folder(args.photos)), 0
    network = open_checkpoint(settings.model).network()
    detector = as_detector(network)
    for name, color, depth in _pictures(args.photos):
        heat = (255 * heat_map(network, color, depth, settings.min_score)).astype(np.uint8)
        blend = cv2.addWeighted(color, 0.5, cv2.applyColorMap(heat, cv2.COLORMAP_JET)[..., ::-1].copy(), 0.5, 0)
        result = Result(Header(name), "", detector.look(color, depth, settings.min_score))
        out.mkdir(exist_ok=True)
        write_image(out / f"{name}.jpg", np.hstack([draw_overlay(color, result, None), blend]))
        count += 1
    print(f"Wrote {count} heat maps to {out}")
