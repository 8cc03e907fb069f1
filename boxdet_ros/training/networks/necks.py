"""Necks that join a backbone's levels. Each returns maps from stride 8 up, and lists their `widths`."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from boxdet_ros.training.networks.blocks import Stage, halve


def _nearest(_width: int) -> nn.Module:
    return nn.Upsample(scale_factor=2.0)


class PathAggregation(nn.Module):
    """YOLO11's neck: top-down, then bottom-up, with a stage after each join.

    `up` makes an upsampler for a width, and `down` a downsampler from two widths.
    """

    def __init__(
        self,
        inputs: Sequence[int],
        widths: Sequence[int],
        stage: Stage,
        up: Callable[[int], nn.Module] = _nearest,
        down: Callable[[int, int], nn.Module] = halve,
    ) -> None:
        super().__init__()
        fine, middle, coarse = self.widths = tuple(widths)
        self.from_coarse, self.to_fine = up(inputs[2]), up(middle)
        self.down_middle = stage(inputs[2] + inputs[1], middle, middle // 2, False)
        self.down_fine = stage(middle + inputs[0], fine, fine // 2, False)
        self.from_fine, self.up_middle = down(fine, fine), stage(fine + middle, middle, middle // 2, False)
        self.from_middle, self.up_coarse = down(middle, middle), stage(middle + inputs[2], coarse, coarse // 2, True)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        middle = self.down_middle(torch.cat([self.from_coarse(maps[2]), maps[1]], 1))
        fine = self.down_fine(torch.cat([self.to_fine(middle), maps[0]], 1))
        middle = self.up_middle(torch.cat([self.from_fine(fine), middle], 1))
        return [fine, middle, self.up_coarse(torch.cat([self.from_middle(middle), maps[2]], 1))]
