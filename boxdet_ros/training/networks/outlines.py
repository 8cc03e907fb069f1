"""What a network needs to read depth and to draw outlines: a stem beside the backbone, and a head beside the boxes'."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxdet_ros.core.detections import Maps
from boxdet_ros.detection.relief import RELIEF_CHANNELS, RELIEF_ZERO
from boxdet_ros.training.networks.blocks import REFB, conv

RELIEF_SCALE = 1 / 64
_STEM_WIDTH, _CONTEXT_WIDTH, _DETAIL_WIDTH = 16, 64, 32
_PRIORS = Maps(carton=-1.0, outline=-3.0, crease=-4.0, middle=-2.0)  # logits


class DepthStem(nn.Module):
    """(B, H / 2, W / 2, 4) uint8 relief to a map at stride 4, and one at stride 8 to add to the backbone's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.detail = nn.Sequential(conv(RELIEF_CHANNELS, _STEM_WIDTH, 3, 2), conv(_STEM_WIDTH, _STEM_WIDTH, 3))
        last = conv(32, width, 3, relu=False)
        nn.init.constant_(last.get_parameter("1.weight"), 0.1)  # so that a trained backbone starts nearly undisturbed
        self.shape = nn.Sequential(conv(_STEM_WIDTH, 32, 3, 2), last)

    def forward(self, relief: Tensor) -> tuple[Tensor, Tensor]:
        detail = self.detail(((relief.float() - RELIEF_ZERO) * RELIEF_SCALE).permute(0, 3, 1, 2))
        return detail, self.shape(detail)


class OutlineHead(nn.Module):
    """The logits of `Maps`, (B, 4, H / 2, W / 2), from the neck's context and the detail of colour and depth."""

    def __init__(self, colour_width: int, neck_widths: Sequence[int]) -> None:
        super().__init__()
        self.fine, self.coarse = (conv(width, _CONTEXT_WIDTH, relu=False) for width in neck_widths[:2])
        self.context = nn.Sequential(REFB(_CONTEXT_WIDTH, _CONTEXT_WIDTH, 32), conv(_CONTEXT_WIDTH, _DETAIL_WIDTH))
        self.lateral = conv(colour_width + _STEM_WIDTH, _DETAIL_WIDTH)
        last = nn.Conv2d(_DETAIL_WIDTH, 4 * len(_PRIORS), 3, padding=1)
        last.bias = nn.Parameter(torch.tensor(_PRIORS).repeat_interleave(4))
        self.draw = nn.Sequential(conv(_DETAIL_WIDTH, _DETAIL_WIDTH, 3), last, nn.PixelShuffle(2))

    def forward(self, colour: Tensor, depth: Tensor, maps: Sequence[Tensor]) -> Tensor:
        context = self.context(self.fine(maps[0]) + functional.interpolate(self.coarse(maps[1]), scale_factor=2.0))
        detail = self.lateral(torch.cat([colour, depth], 1))
        logits: Tensor = self.draw(functional.interpolate(context, scale_factor=2.0) + detail)
        return logits.float()
