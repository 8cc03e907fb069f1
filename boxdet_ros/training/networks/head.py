"""The anchor-free head: for each cell, class logits, the distances to the box's four sides, and boundary vectors."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from boxdet_ros.training.networks.blocks import conv

HeadStyle = Literal["light", "yolo11", "yolov8", "separable"]
_FIRST_STRIDE = 8
# The score that cells start with. It must be below the share of cells that hold an object: otherwise the last layer
# first learns to lower every score, and is slow to raise any again.
_PRIOR = 0.0003
# The upright set starts as the bounds themselves and is the one chosen; the diagonal set starts as a diamond.
_VECTORS_AT_START = (1, 0, 0, 1, -1, 0, 0, -1, 0.5, 0.5, -0.5, 0.5, -0.5, -0.5, 0.5, -0.5, -1)


class Prediction(NamedTuple):
    """Over A cells: `xyxy` (B, 4, A) pixels, `logits` (B, classes, A), `sides` (B, 4, bins, A) raw, `centres` (2, A),
    `strides` (A,), and `vectors` (B, 17, A) from a rotated head. `penalty` is what blocks add to the loss, and
    `maps` are the outline head's logits.
    """

    xyxy: Tensor
    logits: Tensor
    sides: Tensor
    centres: Tensor
    strides: Tensor
    vectors: Tensor | None
    penalty: Tensor | float = 0.0
    maps: Tensor | None = None


def _separable(c_in: int, c_out: int) -> nn.Sequential:
    return nn.Sequential(conv(c_in, c_in, 3, groups=c_in), conv(c_in, c_out))


def _branch(style: HeadStyle, width: int, hidden: int, biases: Sequence[float], label: bool = False) -> nn.Sequential:
    """One level's layers for one kind of output, which starts at `biases`."""
    last = nn.Conv2d(hidden, len(biases), 1)
    nn.init.normal_(last.weight, std=0.1 if label else 0.01)
    last.bias = nn.Parameter(torch.tensor(biases, dtype=torch.float32))
    if style == "light":
        return nn.Sequential(conv(width, hidden), last)
    if style == "separable":
        return nn.Sequential(_separable(width, hidden), *(_separable(hidden, hidden) for _ in range(2)), last)
    if style == "yolo11" and label:
        return nn.Sequential(_separable(width, hidden), _separable(hidden, hidden), last)
    return nn.Sequential(conv(width, hidden, 3), conv(hidden, hidden, 3), last)


class BoxHead(nn.Module):
    """A published head, where each side is a distribution over 16 bins; or a `light` one with a shared 3x3 and
    log-distances. Each map has twice the stride of the one before.
    """

    def __init__(self, widths: Sequence[int], classes: int, style: HeadStyle, rotated: bool) -> None:
        super().__init__()
        light = style == "light"
        self.bins = 1 if light else 16
        self.shared, self.box, self.label, self.turn = (nn.ModuleList() for _ in range(4))
        for width in widths:
            hidden = min(width, 64)
            self.shared.append(conv(width, hidden, 3) if light else nn.Identity())
            c_in = hidden if light else width
            self.box.append(_branch(style, c_in, hidden, [1.0] * 4 * self.bins))
            self.label.append(_branch(style, c_in, hidden, [math.log(_PRIOR)] * classes, label=True))
            if rotated:
                self.turn.append(_branch(style, c_in, hidden if light else 16, _VECTORS_AT_START))

    def forward(self, maps: Sequence[Tensor]) -> Prediction:
        features, grids = [shared(x) for x, shared in zip(maps, self.shared, strict=True)], []
        for level, x in enumerate(maps):
            rows, columns = torch.meshgrid(
                *(torch.arange(side, device=x.device) + 0.5 for side in x.shape[2:]), indexing="ij"
            )
            grids.append(torch.stack([columns, rows, torch.ones_like(rows)]).flatten(1) * (_FIRST_STRIDE << level))

        def read(branches: nn.ModuleList) -> Tensor:
            return torch.cat([branch(x).flatten(2) for branch, x in zip(branches, features, strict=True)], 2).float()

        grid, sides = torch.cat(grids, 1), read(self.box)
        sides = sides.reshape(sides.shape[0], 4, self.bins, -1)
        if self.bins == 1:
            cells = sides[:, :, 0].clamp(max=6).exp()
        else:
            cells = (sides.softmax(2) * torch.arange(self.bins, device=sides.device)[:, None]).sum(2)
        reach = cells * grid[2]
        xyxy = torch.cat([grid[:2] - reach[:, :2], grid[:2] + reach[:, 2:]], 1)
        return Prediction(xyxy, read(self.label), sides, grid[:2], grid[2], read(self.turn) if self.turn else None)
