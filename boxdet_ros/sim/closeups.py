"""Training pictures for inspectors: one carton each, cut out as the robot cuts it out, with or without flaws."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.sim.flaws import FLAWS, MARK, spoil
from boxdet_ros.sim.shots import Shot
from boxdet_ros.sim.textures import Photos

_MIN_FACE_PX, _MIN_SOUND_PX = 52, 45  # a smaller face gets no flaw; one under the second is left out
_CARTONS_A_SHOT, _PICTURES_A_CARTON = 6, 2
_REAL_SHARE = 0.45


@dataclass(frozen=True)
class Cutout:
    """An image around one carton, and the (4, 2) corners of its largest face there."""

    image: Array
    face: Array


def cut_out(image: Array, roi: Array, face: Array, rng: np.random.Generator) -> Cutout | None:
    """The RoI with a margin; None if its face is too small to inspect."""
    if np.linalg.norm(face - np.roll(face, 1, 0), axis=1).min() < _MIN_SOUND_PX:
        return None
    margin = rng.uniform(0.03, 0.2, 4) * np.tile(roi[2:] - roi[:2], 2) * (-1, -1, 1, 1)
    x1, y1, x2, y2 = (roi + margin).clip(0).astype(int)
    return Cutout(image[y1:y2, x1:x2].copy(), face - (x1, y1))


def closeups(
    shots: Iterable[Shot], real: Sequence[Cutout], photos: Photos, rng: np.random.Generator
) -> Iterator[tuple[Array, dict[str, list[Array]]]]:
    """Pictures with the bounds of their flaws by kind. Some are `real` cartons, so that being real is no sign of
    being sound.
    """
    for shot in shots:
        whole = [carton for carton in shot.cartons if carton.face_visible > 0.95]
        cuts = [cut_out(shot.color, np.array(carton.roi), carton.face_corners, rng) for carton in whole]
        for rendered in [cut for cut in cuts if cut is not None][:_CARTONS_A_SHOT] * _PICTURES_A_CARTON:
            cut = real[int(rng.integers(len(real)))] if real and rng.random() < _REAL_SHARE else rendered
            image = cut.image.copy()
            for _ in range(rng.choice([0, 1, 2, 4])):
                spoil(image, cut.face, MARK, rng, photos)
            found: dict[str, list[Array]] = {kind: [] for kind in FLAWS}
            large = np.linalg.norm(cut.face - np.roll(cut.face, 1, 0), axis=1).min() >= _MIN_FACE_PX
            for kind in rng.choice(list(FLAWS), large * rng.choice([0, 2, 3, 5, 7, 9]), p=[0.22, 0.22, 0.22, 0.34]):
                trial = image.copy()
                box = spoil(trial, cut.face, kind, rng, photos)
                taken = np.reshape([other for boxes in found.values() for other in boxes], (-1, 4))
                if box is not None and not ((taken[:, :2] < box[2:]) & (box[:2] < taken[:, 2:])).all(axis=1).any():
                    image = trial
                    found[kind].append(box)
            yield cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.6)), found
