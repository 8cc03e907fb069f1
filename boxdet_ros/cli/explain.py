"""`boxdet explain`."""

from argparse import Namespace

import cv2
import numpy as np

from boxdet_ros.cli.options import settings_from
from boxdet_ros.core.frame import Header
from boxdet_ros.core.result import Result
from boxdet_ros.io.files import list_photos, read_photo, require_new, write_image
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.training.checkpoint import open_checkpoint
from boxdet_ros.training.heat import heat_map
from boxdet_ros.training.networks.network import as_detector


def run(args: Namespace) -> None:
    """For each photo, write its detections beside its heat map."""
    photos, out = list_photos(args.photos), require_new(args.out)
    settings = settings_from(args, photos=True)
    network = open_checkpoint(settings.model).network()
    detector = as_detector(network)
    for name, path in photos.items():
        photo = read_photo(path)
        heat = (255 * heat_map(network, photo, settings.min_score)).astype(np.uint8)
        blend = cv2.addWeighted(photo, 0.5, cv2.applyColorMap(heat, cv2.COLORMAP_JET)[..., ::-1].copy(), 0.5, 0)
        result = Result(Header(name), "", detector(photo, settings.min_score))
        out.mkdir(exist_ok=True)
        write_image(out / f"{name}.jpg", np.hstack([draw_overlay(photo, result, None), blend]))
    print(f"Wrote {len(photos)} heat maps to {out}")
