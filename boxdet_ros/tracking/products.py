"""The sizes that picks have taught about this load."""

import math
from dataclasses import dataclass, replace

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import TOP, Box
from boxdet_ros.scene.evidence import seen_through
from boxdet_ros.scene.hidden import SPAN
from boxdet_ros.scene.space import View

_SAME, _SPREAD = 0.012, 0.03  # like edges differ by a length plus a share
_SIGMA = 0.003
_REFINED = 0.02  # a measured height this near the learned one is the same, and less exact
_FEW, _MOST = 2, 64  # products
_ONE_PRODUCT, _MOSTLY = 3, 0.8  # cartons; share of them


@dataclass(frozen=True)
class Product:
    """Length, width and height as it stood, with NaN for what is not known; the `count` of cartons that showed it; and
    how far a `rival` height lies that a carton with the same top has had. The last one's `top` lay this high.
    """

    size: Array
    count: int = 1
    rival: float = 0.0
    top: float = math.nan

    def fits(self, size: Array) -> Array:
        """(3,) whether each edge may be the same; so may one that is not known."""
        return np.asarray(~(np.abs(self.size - size) > _SAME + _SPREAD * self.size))


@dataclass(frozen=True)
class Products:
    """Newest first."""

    known: tuple[Product, ...] = ()

    def like(self, size: Array) -> Product | None:
        """The one with this top or, if that is not known, with this front."""
        edges = slice(2 + int(np.isnan(size[:2]).any()))
        alike = (each for each in self.known if (np.isnan(each.size[:2]) == np.isnan(size[:2])).all())
        return next((each for each in alike if each.fits(size)[edges].all()), None)

    def is_column(self, size: Array) -> bool:
        """Whether this is several of a known product on each other."""
        like = self.like(size)
        layers = size[2] / like.size[2] if like else math.nan
        return bool(layers > 1.5 and abs(layers - round(layers)) < 0.1)

    def taught(self, size: Array, twins: int, top: float) -> "Products":
        """With one more carton, which had this many `twins` in view."""
        old = self.like(size)
        if old is None:
            new = Product(size, 1 + (twins > 0))
        elif old.fits(size).all():
            mean = old.size + (size - old.size) / min(old.count + 1, 8)
            new = replace(old, size=np.where(np.isnan(mean), np.fmax(old.size, size), mean), count=old.count + 1)
        else:
            # The first of the two may have been a column.
            rival = 0.0 if Products((Product(size),)).is_column(old.size) else abs(float(size[2] - old.size[2]))
            new = Product(size, old.count + 1, rival)
        return Products((replace(new, top=top), *(each for each in self.known if each is not old))[:_MOST])

    @property
    def are_one(self) -> bool:
        """Whether the load has shown itself to be of one product."""
        counts = [each.count for each in self.known]
        return sum(counts) > _ONE_PRODUCT and max(counts) > _MOSTLY * sum(counts)

    def faces(self, least: int) -> Array:
        """(N, 2) the tops, or else the fronts, of those seen at least this often; the shorter side first.

        Among many products, one that was seen once would match other cartons by chance.
        """
        least = max(least, 1 + (len(self.known) > _FEW))
        sizes = [each.size[~np.isnan(each.size)][:2] for each in self.known if each.count >= least]
        return np.sort(np.reshape(sizes, (-1, 2)), axis=1)

    def complete(self, boxes: list[Box], view: View, level: Array) -> list[Box]:
        """Give like cartons the edge that this frame does not show, and return those.

        The boxes' z axes point up, and `level` (4,) takes a point to its height.
        """
        whole = [each for each in self.known if np.isfinite(each.size).all()]
        if not (whole and boxes):
            return []
        sizes, changed = np.array([each.size[order] for each in whole for order in ([0, 1, 2], [1, 0, 2])]), []
        fitting = np.abs(np.array([box.size for box in boxes])[:, None] - sizes) < _SAME + _SPREAD * sizes
        for box, fits in zip(boxes, fitting, strict=True):
            axis = box.main_face // 2
            rows = np.flatnonzero(fits[:, axis - 1] & fits[:, axis - 2])
            if not len(rows) or "assumed" in (box.size_source[axis - 1], box.size_source[axis - 2]):
                continue
            size, rival = float(sizes[rows[0], axis]), max(whole[rows[0] // 2].rival, float(np.ptp(sizes[rows, axis])))
            product, top = whole[rows[0] // 2], float(level[:3] @ box.face_centre(TOP) + level[3])
            in_step = axis == 2 and abs(math.remainder(top - product.top, size)) < _REFINED
            if axis == 2 and not in_step:
                # Out of step with the product's layers, it may be another with the same top.
                rival = max(
                    rival, abs(float(box.size[2]) - size) + (SPAN * box.face_sigma[2].max() if product.count < 3 else 0)
                )
            if not _contradicts(box, axis, size, rival, in_step, view):
                box.resize(axis, size, _SIGMA + rival / SPAN, "learned")
                changed.append(box)
        return changed


def _contradicts(box: Box, axis: int, size: float, rival: float, in_step: bool, view: View) -> bool:
    """Whether the frame knows better. A support only bounds a height, since like cartons may lie between.

    A side seen down a gap often ends early, so it takes free space to cut short a carton `in_step` with the layers.
    """
    source, excess, sigma = box.size_source[axis], float(box.size[axis]) - size, float(box.face_sigma[axis].max())
    if source == "catalogue" or (source != "assumed" and rival > SPAN * sigma):
        return True
    if in_step and excess < -_REFINED and sigma > _SIGMA:
        return seen_through(view, box, axis, size)
    if source == "measured":
        return sigma < _SIGMA / 2 or abs(excess) > _REFINED
    if source == "support" and sigma < 3 * _SIGMA:
        return abs(math.remainder(excess, size)) > _REFINED
    return seen_through(view, box, axis, size)
