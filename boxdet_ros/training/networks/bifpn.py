"""EfficientDet's neck: the bidirectional feature pyramid, on strides 8 to 128."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxdet_ros.training.networks.blocks import conv

_WIDTH, _DEPTH, _LEVELS = 64, 3, 5


def _coarser(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 3, 2, 1)


class Fusion(nn.Module):
    """A mean of maps with learned weights that are never negative, then a separable convolution."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(count))
        self.mix = nn.Sequential(
            nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, 1, 1, groups=_WIDTH, bias=False), conv(_WIDTH, _WIDTH, relu=False)
        )

    def shares(self) -> Tensor:
        """The weights in use, which sum to one."""
        return self.weights.relu() / (self.weights.relu().sum() + 1e-4)

    def forward(self, *maps: Tensor) -> Tensor:
        terms = [x * share for x, share in zip(maps, self.shares().unbind(), strict=True)]
        fused: Tensor = self.mix(sum(terms[1:], terms[0]))
        return fused


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(Fusion(2) for _ in range(_LEVELS - 1))
        self.up = nn.ModuleList(Fusion(3 if level < _LEVELS - 1 else 2) for level in range(1, _LEVELS))

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        levels = maps.copy()
        for i in reversed(range(_LEVELS - 1)):
            levels[i] = self.down[i](maps[i], functional.interpolate(levels[i + 1], size=maps[i].shape[2:]))
        for i in range(1, _LEVELS):
            skipped = [maps[i]] if i < _LEVELS - 1 else []
            levels[i] = self.up[i - 1](levels[i], _coarser(levels[i - 1]), *skipped)
        return levels


class BiFPN(nn.Module):
    """EfficientDet-D0's: 64 wide and 3 deep."""

    def __init__(self, inputs: Sequence[int]) -> None:
        super().__init__()
        self.widths = (_WIDTH,) * _LEVELS
        self.narrow = nn.ModuleList(conv(c_in, _WIDTH, relu=False) for c_in in (*inputs, inputs[-1]))
        self.layers = nn.Sequential(*(_Layer() for _ in range(_DEPTH)))

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        *levels, top = (narrow(x) for narrow, x in zip(self.narrow, (*maps, maps[-1]), strict=True))
        fused: list[Tensor] = self.layers([*levels, _coarser(top), _coarser(_coarser(top))])
        return fused
