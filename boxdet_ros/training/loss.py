"""Task-aligned assignment, and the loss: cross-entropy, an IoU loss, distribution focal loss, vectors and maps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from boxdet_ros.core.detections import Maps
from boxdet_ros.training.networks.head import Prediction

LOSS_NAMES = ("box", "class", "bins", "vectors", "penalty", "maps")
_GAINS = (5.0, 1.0, 1.5, 2.5)
_CELLS_AN_OBJECT = 10
_INCOMPLETE_BACKGROUND = 0.15  # weight of the cells outside all labels, where labels are known to be missing
_SIDE_SHARES = (0.1, 0.5)  # of a front face: how much a side face that its label leaves out may add
_WISE_ALPHA, _WISE_DELTA, _WISE_MOMENTUM = 1.9, 3.0, 0.01
_MAP_GAINS = Maps(carton=4.0, outline=12.0, crease=4.0, middle=8.0)
_MAP_STRESS = Maps(carton=0.0, outline=2.0, crease=2.0, middle=0.0)  # lines are rare, so a missed one costs more
_EPS = 1e-9


class Target(NamedTuple):
    """One image's `augment.Labels`, as tensors."""

    xyxy: Tensor
    classes: Tensor
    faces: Tensor
    vectors: Tensor
    known: Tensor
    incomplete: Tensor


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of (..., 4) boxes, broadcast."""
    shared = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0)
    size_a, size_b, overlap = a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2], shared[..., 0] * shared[..., 1]
    return overlap / (size_a[..., 0] * size_a[..., 1] + size_b[..., 0] * size_b[..., 1] - overlap + _EPS)


def _centre_gap(a: Tensor, b: Tensor) -> Tensor:
    """(N,) squared distance between the centres."""
    return ((a - b)[:, :2] + (a - b)[:, 2:]).square().sum(1) / 4


def _hull_diagonal(a: Tensor, b: Tensor) -> Tensor:
    """(N,) squared diagonal of the box around both."""
    return (torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])).square().sum(1) + _EPS


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of (N, 4) boxes, less penalties for centre distance and aspect."""
    overlap, apart = iou(a, b), _centre_gap(a, b) / _hull_diagonal(a, b)
    slope_a, slope_b = (torch.atan((box[:, 2] - box[:, 0]) / (box[:, 3] - box[:, 1] + 1e-3)) for box in (a, b))
    aspect = 4 / math.pi**2 * (slope_a - slope_b).square()
    return overlap - apart - aspect * (aspect / (1 - overlap + aspect + _EPS)).detach()


def _inside(xyxy: Tensor, centres: Tensor) -> Tensor:
    """(N, A): whether each cell's centre lies in each box."""
    return ((centres > xyxy[:, :2, None]) & (centres < xyxy[:, 2:, None])).all(1)


@torch.no_grad()
def assign(xyxy: Tensor, scores: Tensor, centres: Tensor, target: Target) -> tuple[Tensor, Tensor, Tensor]:
    """Give each object the cells inside it that already predict it best. Returns cells, their objects and target
    scores.

    `xyxy` (A, 4) and `scores` (classes, A) are one image's predictions. A contested cell goes to the better overlap.
    """
    objects, cells = _inside(target.xyxy, centres).nonzero(as_tuple=True)
    if not len(cells):
        return cells, objects, scores.new_zeros(0)
    overlap = xyxy.new_zeros(len(target.xyxy), len(xyxy))
    overlap[objects, cells] = iou(target.xyxy[objects], xyxy[cells])
    alignment = scores[target.classes].sqrt() * overlap.square().pow(3)
    best, picks = alignment.topk(min(_CELLS_AN_OBJECT, len(xyxy)), dim=1)
    claims = torch.zeros_like(overlap).scatter_(1, picks, overlap.gather(1, picks) * (best > 0))
    cells = claims.any(0).nonzero()[:, 0]
    objects = claims[:, cells].argmax(0)
    # An object's best-aligned cell is asked for a score equal to its best overlap; the others for less, in proportion.
    quality = alignment[objects, cells] / best[objects, 0] * claims.amax(1)[objects]
    return cells, objects, quality


def _distribution_loss(sides: Tensor, cells: Tensor) -> Tensor:
    """Cross-entropy of (N, 4, bins) logits against the two bins around each (N, 4) distance."""
    bins = torch.arange(sides.shape[2], device=sides.device)
    wanted = (1 - (cells.clamp(0, len(bins) - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(wanted * sides.log_softmax(2)).sum(2).mean(1)


def _vector_loss(found: Tensor, wanted: Tensor, known: Tensor) -> Tensor:
    """(N,) for (N, 17) rows: smooth L1 on the vectors, and cross-entropy on the choice of set."""
    gaps = functional.smooth_l1_loss(found[:, :-1], wanted[:, :-1], reduction="none", beta=0.05)
    choice = functional.binary_cross_entropy_with_logits(found[:, -1], wanted[:, -1], reduction="none")
    return (gaps * known[:, :-1]).sum(1) / 8 + 0.15 * choice * known[:, -1]


def whole_carton(face: Tensor, predicted: Tensor) -> Tensor:
    """(N, 4) labels of front faces, grown to the prediction where that plausibly adds a side or the top.

    A carton shows at most one more face along each axis. A small overshoot is no face, but an error.
    """
    over = (predicted - face) * face.new_tensor([-1, -1, 1, 1]) / (face[:, 2:] - face[:, :2]).repeat(1, 2)
    return torch.where((over > over.roll(2, 1)) & (over > _SIDE_SHARES[0]) & (over < _SIDE_SHARES[1]), predicted, face)


def _map_loss(logits: Tensor, maps: Tensor) -> Tensor:
    """Cross-entropy of (B, 4, h, w) logits against `targets.wanted_maps` of each image."""
    sums, known = maps.unbind(3)
    wanted = sums / known.clamp(min=_EPS)
    weight = known * logits.new_tensor(_MAP_GAINS) * (1 + wanted * logits.new_tensor(_MAP_STRESS))
    return functional.binary_cross_entropy_with_logits(logits.permute(0, 2, 3, 1), wanted, weight) * len(_MAP_GAINS)


class Criterion:
    """The loss. With `wise`, boxes learn by Wise-IoU v3, and `mean_miss` is its running mean of 1 - IoU."""

    def __init__(self, wise: bool = False) -> None:
        self.wise, self.mean_miss = wise, 1.0

    def box_loss(self, a: Tensor, b: Tensor) -> Tensor:
        """(N,) for predictions `a` and labels `b`. Wise-IoU spends least on the best boxes and on the outliers."""
        if not self.wise or not len(a):
            return 1 - complete_iou(a, b)
        miss = 1 - iou(a, b)
        self.mean_miss += _WISE_MOMENTUM * (miss.mean().item() - self.mean_miss)
        outlier = miss.detach() / self.mean_miss
        focus = outlier / (_WISE_DELTA * _WISE_ALPHA ** (outlier - _WISE_DELTA))
        return focus * torch.exp(_centre_gap(a, b) / _hull_diagonal(a, b).detach()) * miss

    def __call__(self, prediction: Prediction, targets: Sequence[Target], maps: Tensor | None = None) -> Tensor:
        """(6,) weighted terms, in the order of `LOSS_NAMES`."""
        xyxy, scores = prediction.xyxy.transpose(1, 2), prediction.logits.detach().sigmoid()
        wanted, weight, matches = torch.zeros_like(scores), torch.ones_like(scores), []
        for image, target in enumerate(targets):
            doubtful, labelled = (_inside(area, prediction.centres).any(0) for area in (target.incomplete, target.xyxy))
            weight[image, :, doubtful & ~labelled] = _INCOMPLETE_BACKGROUND
            cells, objects, quality = assign(xyxy[image], scores[image], prediction.centres, target)
            wanted[image, target.classes[objects], cells] = quality
            labels = (part[objects] for part in (target.xyxy, target.faces, target.vectors, target.known))
            matches.append((torch.full_like(cells, image), cells, quality, *labels))
        images, cells, quality, boxes, faces, vectors, known = (torch.cat(c) for c in zip(*matches, strict=True))
        found, centres = xyxy[images, cells], prediction.centres.T[cells]
        boxes = torch.where(faces[:, None], whole_carton(boxes, found.detach()), boxes)
        reach = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1) / prediction.strides[cells, None]
        terms = [
            self.box_loss(found, boxes) @ quality,
            functional.binary_cross_entropy_with_logits(prediction.logits, wanted, weight, reduction="sum"),
            _distribution_loss(prediction.sides[images, :, :, cells], reach) @ quality,
            scores.new_zeros(())
            if prediction.vectors is None
            else _vector_loss(prediction.vectors[images, :, cells], vectors, known) @ quality,
        ]
        weighted = torch.stack(terms) * scores.new_tensor(_GAINS) / quality.sum().clamp(min=len(targets))
        drawn = 0.0 if prediction.maps is None or maps is None else _map_loss(prediction.maps, maps)
        return torch.cat([weighted, *(scores.new_zeros(1) + term for term in (prediction.penalty, drawn))])
