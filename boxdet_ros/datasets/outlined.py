"""A frame folder's `labels.json`: the visible outline and the state of each carton."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.files import read_mapping

UNKNOWN = 1  # in a map of regions, where 0 is no carton, and 8 times a number plus a face is one
LABELS_FILE = "labels.json"
STATES = ("free", "blocked", "unsure", "sliver")


@dataclass(frozen=True)
class Outlined:
    """One carton: a (K, 2) polygon in pixels for each visible part, one of `STATES`, and its height if known."""

    outlines: list[Array]
    state: str
    height_m: float | None = None


@dataclass(frozen=True)
class FrameLabels:
    """Nothing is known inside the `ignore` polygons or, unless it is `complete`, outside the cartons."""

    cartons: list[Outlined]
    ignore: list[Array] = field(default_factory=list)
    complete: bool = True


def filled(polygons: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """(H, W) whether each pixel is in one of the polygons."""
    mask = np.zeros(shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.round(polygon).astype(np.int32)], (1,))
    return mask > 0


def _polygons(listed: list[list[list[float]]]) -> list[Array]:
    polygons = [np.array(points, np.float32) for points in listed]
    if not all(p.ndim == 2 and p.shape[1] == 2 and len(p) and (np.abs(p) < 1e6).all() for p in polygons):
        raise ValueError("a polygon must be a list of [x, y] in pixels")
    return polygons


def read_frame_labels(folder: Path) -> dict[str, FrameLabels]:
    """By frame name."""
    labels = {}
    for name, entry in read_mapping(folder / LABELS_FILE).items():
        try:
            cartons = [
                Outlined(_polygons(c["outlines"]), c.get("state", "unsure"), float(c.get("height_m") or 0) or None)
                for c in entry["cartons"]
            ]
            if not all(carton.state in STATES for carton in cartons):
                raise ValueError(f"a state must be one of {', '.join(STATES)}")
            ignore = _polygons(entry.get("ignore", []))
            labels[str(name)] = FrameLabels(cartons, ignore, not entry.get("unlabelled_is_ignored"))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            expected = "expected `cartons`, each with `outlines`"
            raise BoxdetError(f"{folder / LABELS_FILE}: frame {name!r}: {expected} ({error})") from None
    return labels
