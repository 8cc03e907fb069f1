"""Task-aligned assignment, and the loss: cross-entropy, an IoU loss, distribution focal loss, vectors and maps.

No shape depends on the values, so a GPU never waits for the host and can replay a step as a CUDA graph.
"""

import math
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
_MAP_GAINS = Maps(carton=4.0, outline=8.0, crease=4.0, middle=8.0)
_MAP_STRESS = Maps(carton=0.0, outline=2.0, crease=2.0, middle=0.0)  # lines are rare, so a missed one costs more
_MISSED_LINE, _FALSE_LINE = 80.0, 32.0
_EPS = 1e-9


class Target(NamedTuple):
    """A batch's `augment.Labels`, each part (B, N, ...). Rows of zeros fill up those of an image with fewer."""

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
    """Squared distance between the centres."""
    return ((a - b)[..., :2] + (a - b)[..., 2:]).square().sum(-1) / 4


def _hull_diagonal(a: Tensor, b: Tensor) -> Tensor:
    """Squared diagonal of the box around both."""
    return (torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])).square().sum(-1) + _EPS


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of (N, 4) boxes, less penalties for centre distance and aspect."""
    overlap, apart = iou(a, b), _centre_gap(a, b) / _hull_diagonal(a, b)
    slope_a, slope_b = (torch.atan((box[:, 2] - box[:, 0]) / (box[:, 3] - box[:, 1] + 1e-3)) for box in (a, b))
    aspect = 4 / math.pi**2 * (slope_a - slope_b).square()
    return overlap - apart - aspect * (aspect / (1 - overlap + aspect + _EPS)).detach()


def _inside(xyxy: Tensor, centres: Tensor) -> Tensor:
    """(B, N, A): whether each cell's centre lies in each box."""
    return ((centres > xyxy[..., :2, None]) & (centres < xyxy[..., 2:, None])).all(2)


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    """(B, K, ...) of (B, N, ...) values, by (B, K) numbers."""
    return values[torch.arange(len(rows), device=rows.device)[:, None], rows]


@torch.no_grad()
def assign(xyxy: Tensor, scores: Tensor, inside: Tensor, target: Target) -> tuple[Tensor, Tensor]:
    """Give each object the cells `inside` it that already predict it best. Returns (B, A) objects and target scores,
    which are 0 for cells that got none.

    `xyxy` (B, A, 4) and `scores` (B, classes, A) are the predictions. A contested cell goes to the better overlap.
    """
    overlap = iou(target.xyxy[:, :, None], xyxy[:, None]) * inside
    alignment = _rows(scores, target.classes).sqrt() * overlap.square().pow(3)
    best, picks = alignment.topk(min(_CELLS_AN_OBJECT, xyxy.shape[1]), dim=2, sorted=False)
    claims = torch.zeros_like(overlap).scatter_(2, picks, overlap.gather(2, picks) * (best > 0))
    claim, objects = claims.max(1)
    # An object's best-aligned cell is asked for a score equal to its best overlap; the others for less, in proportion.
    quality = (
        alignment.gather(1, objects[:, None])[:, 0] / _rows(best.amax(2), objects) * _rows(claims.amax(2), objects)
    )
    return objects, torch.where(claim > 0, quality, 0)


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
    over = torch.cat([(face - predicted)[:, :2], (predicted - face)[:, 2:]], 1) / (face[:, 2:] - face[:, :2]).repeat(
        1, 2
    )
    return torch.where((over > over.roll(2, 1)) & (over > _SIDE_SHARES[0]) & (over < _SIDE_SHARES[1]), predicted, face)


def line_loss(logits: Tensor, wanted: Tensor, known: Tensor) -> Tensor:
    """For outlines that are missed altogether, or drawn where there are none. All are (B, 1, h, w).

    Those merge and split cartons. A line that is a cell out of place, which is most of the plain loss, costs nothing.
    """
    near = functional.max_pool2d(logits, 3, 1, 1)
    clear = 1 - functional.max_pool2d((wanted + 1 - known).clamp(max=1).ceil(), 5, 1, 2)
    on = (2 * wanted - 1).clamp(min=0) * known
    return (_MISSED_LINE * on * functional.softplus(-near) + _FALSE_LINE * clear * functional.softplus(near)).mean()


class Criterion(torch.nn.Module):
    """The loss. With `wise`, boxes learn by Wise-IoU v3, and `mean_miss` is its running mean of 1 - IoU."""

    mean_miss: Tensor
    gains: Tensor
    map_gains: Tensor
    map_stress: Tensor

    def __init__(self, wise: bool = False) -> None:
        super().__init__()
        self.wise = wise
        values = {"mean_miss": 1.0, "gains": _GAINS, "map_gains": _MAP_GAINS, "map_stress": _MAP_STRESS}
        for name, value in values.items():
            self.register_buffer(name, torch.tensor(value))

    def box_loss(self, a: Tensor, b: Tensor, matched: Tensor) -> Tensor:
        """(N,) for predictions `a` and labels `b`. Wise-IoU spends least on the best boxes and on the outliers."""
        if not self.wise:
            return 1 - complete_iou(a, b)
        miss = 1 - iou(a, b)
        self.mean_miss += _WISE_MOMENTUM * ((miss.detach() - self.mean_miss) * matched).sum() / (matched.sum() + _EPS)
        outlier = miss.detach() / self.mean_miss
        focus = outlier / (_WISE_DELTA * _WISE_ALPHA ** (outlier - _WISE_DELTA))
        return focus * torch.exp(_centre_gap(a, b) / _hull_diagonal(a, b).detach()) * miss

    def map_loss(self, logits: Tensor, maps: Tensor) -> Tensor:
        """Cross-entropy of (B, 4, h, w) logits against `targets.wanted_maps` of each image."""
        sums, known = maps.unbind(3)
        wanted = sums / known.clamp(min=_EPS)
        weight = known * self.map_gains * (1 + wanted * self.map_stress)
        logits = logits.permute(0, 2, 3, 1)
        plain = functional.binary_cross_entropy_with_logits(logits, wanted, weight) * len(_MAP_GAINS)
        return plain + line_loss(*(Maps(*part[:, None].unbind(4)).outline for part in (logits, wanted, known)))

    def forward(self, prediction: Prediction, target: Target, maps: Tensor | None = None) -> Tensor:
        """(6,) weighted terms, in the order of `LOSS_NAMES`."""
        xyxy, scores = prediction.xyxy.transpose(1, 2), prediction.logits.detach().sigmoid()
        inside, doubtful = (_inside(area, prediction.centres) for area in (target.xyxy, target.incomplete))
        weight = torch.where(doubtful.any(1) & ~inside.any(1), _INCOMPLETE_BACKGROUND, 1)[:, None]
        objects, quality = assign(xyxy, scores, inside, target)
        wanted = torch.zeros_like(scores).scatter_(1, _rows(target.classes, objects)[:, None], quality[:, None])
        labels = (target.xyxy, target.faces, target.vectors, target.known)
        boxes, faces, vectors, known = (_rows(part, objects).flatten(0, 1) for part in labels)
        found, quality = xyxy.flatten(0, 1), quality.flatten()
        boxes = torch.where(faces[:, None], whole_carton(boxes, found.detach()), boxes)
        centres, strides = prediction.centres.T.repeat(len(xyxy), 1), prediction.strides.repeat(len(xyxy))
        reach = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1) / strides[:, None]
        terms = [
            self.box_loss(found, boxes, quality > 0) @ quality,
            functional.binary_cross_entropy_with_logits(prediction.logits, wanted, weight, reduction="sum"),
            _distribution_loss(prediction.sides.permute(0, 3, 1, 2).flatten(0, 1), reach) @ quality,
            scores.new_zeros(())
            if prediction.vectors is None
            else _vector_loss(prediction.vectors.transpose(1, 2).flatten(0, 1), vectors, known) @ quality,
        ]
        weighted = torch.stack(terms) * self.gains / quality.sum().clamp(min=len(xyxy))
        drawn = 0.0 if prediction.maps is None or maps is None else self.map_loss(prediction.maps, maps)
        return torch.cat([weighted, *(scores.new_zeros(1) + term for term in (prediction.penalty, drawn))])
