"""The anchor-free head: for each cell, class logits and the distances to the box's four sides."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from boxdet_ros.training.blocks import conv

STRIDES = (8, 16, 32)
_PRIOR = 0.01  # the share of cells that start out claiming an object


class Prediction(NamedTuple):
    """Over A cells: `xyxy` (B, 4, A) pixels, `logits` (B, classes, A), `sides` (B, 4, bins, A) raw, `centres` (2, A),
    `strides` (A,).
    """

    xyxy: Tensor
    logits: Tensor
    sides: Tensor
    centres: Tensor
    strides: Tensor


def _separable(c_in: int, c_out: int) -> nn.Sequential:
    return nn.Sequential(conv(c_in, c_in, 3, groups=c_in), conv(c_in, c_out))


class DenseHead(nn.Module):
    """YOLO11's head, where each side is a distribution over 16 bins; or a `light` one with a shared 3x3 and
    log-distances.
    """

    def __init__(self, widths: Sequence[int], classes: int, light: bool) -> None:
        super().__init__()
        self.bins = 1 if light else 16
        self.shared, self.box, self.label = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for width in widths:
            hidden = min(width, 64)
            sides, logits = nn.Conv2d(hidden, 4 * self.bins, 1), nn.Conv2d(hidden, classes, 1)
            for layer, bias in ((sides, 1.0), (logits, math.log(_PRIOR))):
                nn.init.normal_(layer.weight, std=0.01)
                layer.bias = nn.Parameter(torch.full((layer.out_channels,), bias))
            if light:
                self.shared.append(conv(width, hidden, 3))
                self.box.append(nn.Sequential(conv(hidden, hidden), sides))
                self.label.append(nn.Sequential(conv(hidden, hidden), logits))
            else:
                self.shared.append(nn.Identity())
                self.box.append(nn.Sequential(conv(width, hidden, 3), conv(hidden, hidden, 3), sides))
                self.label.append(nn.Sequential(_separable(width, hidden), _separable(hidden, hidden), logits))

    def forward(self, maps: Sequence[Tensor]) -> Prediction:
        boxes, labels, grids = [], [], []
        for x, stride, shared, box, label in zip(maps, STRIDES, self.shared, self.box, self.label, strict=True):
            features = shared(x)
            boxes.append(box(features).flatten(2))
            labels.append(label(features).flatten(2))
            rows, columns = torch.meshgrid(
                *(torch.arange(side, device=x.device) + 0.5 for side in x.shape[2:]), indexing="ij"
            )
            grids.append(torch.stack([columns, rows, torch.ones_like(rows)]).flatten(1) * stride)
        grid, sides = torch.cat(grids, 1), torch.cat(boxes, 2).float()
        sides = sides.reshape(sides.shape[0], 4, self.bins, -1)
        if self.bins == 1:
            cells = sides[:, :, 0].clamp(max=6).exp()
        else:
            cells = (sides.softmax(2) * torch.arange(self.bins, device=sides.device)[:, None]).sum(2)
        reach = cells * grid[2]
        xyxy = torch.cat([grid[:2] - reach[:, :2], grid[:2] + reach[:, 2:]], 1)
        return Prediction(xyxy, torch.cat(labels, 2).float(), sides, grid[:2], grid[2])
