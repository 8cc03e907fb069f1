"""Task-aligned assignment, and the loss: cross-entropy, complete IoU and, for binned heads, distribution focal loss."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from boxdet_ros.training.head import Prediction

LOSS_NAMES = ("box", "class", "bins")
_GAINS = (5.0, 1.0, 1.5)
_CELLS_AN_OBJECT = 10
_INCOMPLETE_BACKGROUND = 0.2  # weight of the cells outside all labels, where labels are known to be missing
_EPS = 1e-9


class Target(NamedTuple):
    """One image's labels: `xyxy` (N, 4) pixels and `classes` (N,).

    `incomplete` (M, 4) bounds areas with labels missing.
    """

    xyxy: Tensor
    classes: Tensor
    incomplete: Tensor


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of (..., 4) boxes, broadcast."""
    shared = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0)
    size_a, size_b, overlap = a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2], shared[..., 0] * shared[..., 1]
    return overlap / (size_a[..., 0] * size_a[..., 1] + size_b[..., 0] * size_b[..., 1] - overlap + _EPS)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of (N, 4) boxes, less penalties for centre distance and aspect."""
    overlap, hull = iou(a, b), torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])
    apart = ((a - b)[:, :2] + (a - b)[:, 2:]).square().sum(1) / 4 / (hull.square().sum(1) + _EPS)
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


def detection_loss(prediction: Prediction, targets: Sequence[Target]) -> Tensor:
    """(3,) weighted terms, in the order of `LOSS_NAMES`."""
    xyxy, scores = prediction.xyxy.transpose(1, 2), prediction.logits.detach().sigmoid()
    wanted, weight = torch.zeros_like(scores), torch.ones_like(scores)
    none = torch.zeros(0, dtype=torch.long, device=scores.device)
    matches = [(none, none, scores.new_zeros(0, 4), scores.new_zeros(0))]
    for image, target in enumerate(targets):
        doubtful = _inside(target.incomplete, prediction.centres).any(0) & ~_inside(
            target.xyxy, prediction.centres
        ).any(0)
        weight[image, :, doubtful] = _INCOMPLETE_BACKGROUND
        if len(target.xyxy):
            cells, objects, quality = assign(xyxy[image], scores[image], prediction.centres, target)
            wanted[image, target.classes[objects], cells] = quality
            matches.append((torch.full_like(cells, image), cells, target.xyxy[objects], quality))
    images, cells, boxes, quality = (torch.cat(column) for column in zip(*matches, strict=True))
    box = ((1 - complete_iou(xyxy[images, cells], boxes)) * quality).sum()
    label = functional.binary_cross_entropy_with_logits(prediction.logits, wanted, weight, reduction="sum")
    centres = prediction.centres.T[cells]
    reach = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1) / prediction.strides[cells, None]
    bins = (_distribution_loss(prediction.sides[images, :, :, cells], reach) * quality).sum()
    return torch.stack([box, label, bins]) * scores.new_tensor(_GAINS) / quality.sum().clamp(min=len(targets))
