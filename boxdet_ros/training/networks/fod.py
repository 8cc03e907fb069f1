"""YOLO11n-FOD's blocks: C3k2-SAC, CBAM, CARAFE, and the branch at stride 64."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxdet_ros.training.networks.blocks import C2PSA, C3k2, Residual, conv, halve
from boxdet_ros.training.networks.necks import PathAggregation


class Atrous(nn.Module):
    """The sum of depthwise 3x3 convolutions with dilations 1, 2 and 3, each padded to keep the size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rates = nn.ModuleList(nn.Conv2d(width, width, 3, 1, d, d, width, bias=False) for d in (1, 2, 3))

    def forward(self, x: Tensor) -> Tensor:
        near, middle, far = (rate(x) for rate in self.rates)
        total: Tensor = near + middle + far
        return total


def _atrous_bottleneck(width: int, hidden: int) -> nn.Module:
    return Residual(conv(width, hidden, 3), Atrous(hidden), conv(hidden, width))


def c3k2_sac(c_in: int, c_out: int, hidden: int, deep: bool) -> nn.Module:
    """A C3k2 with atrous bottlenecks. Only `deep` stages add self-attention, whose cost grows with the square of the
    cells.
    """
    stage = C3k2(c_in, c_out, hidden, deep, _atrous_bottleneck)
    if deep:
        stage.inner = nn.Sequential(stage.inner, C2PSA(hidden))
    return stage


class CBAM(nn.Module):
    """A gate on the channels from their means alone, as the paper has it; then a gate on the cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels, self.cells = nn.Conv2d(width, width, 1), nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.channels(x.mean((2, 3), keepdim=True)).sigmoid()
        return x * torch.sigmoid(self.cells(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)))


def attentive_halve(c_in: int, c_out: int) -> nn.Module:
    """CBAM, then the downsampling convolution."""
    return nn.Sequential(CBAM(c_in), halve(c_in, c_out))


class CARAFE(nn.Module):
    """Doubles a map. Each new cell is a weighted mean of the 3x3 around its source, by a kernel predicted for it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.predict = nn.Sequential(conv(width, 32), nn.Conv2d(32, 9 * 4, 3, padding=1))

    def kernels(self, x: Tensor) -> Tensor:
        """(B, 9, 4, H, W): nine weights for each of a cell's four children."""
        logits: Tensor = self.predict(x)
        return logits.reshape(-1, 9, 4, x.shape[2], x.shape[3]).softmax(1)

    def forward(self, x: Tensor) -> Tensor:
        kernels, padded = self.kernels(x), functional.pad(x, (1, 1, 1, 1), mode="replicate")
        spans = (slice(0, -2), slice(1, -1), slice(2, None))
        terms = [padded[:, :, None, spans[n // 3], spans[n % 3]] * kernels[:, n : n + 1] for n in range(9)]
        return functional.pixel_shuffle(sum(terms[1:], terms[0]).flatten(1, 2), 2)


class FodNeck(PathAggregation):
    """YOLO11's neck with CARAFE and CBAM, and one more level below it."""

    def __init__(self, inputs: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__(inputs, widths, c3k2_sac, CARAFE, attentive_halve)
        width = widths[2]
        self.coarsest = nn.Sequential(attentive_halve(width, width), c3k2_sac(width, width, width // 2, False))
        self.widths = (*widths, width)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels = super().forward(maps)
        return [*levels, self.coarsest(levels[-1])]
