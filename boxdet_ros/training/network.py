"""The architectures, assembled from a backbone, a neck and the head."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.letterbox import PAD_VALUE
from boxdet_ros.training.backbones import PretrainedBackbone, Stage, YoloBackbone
from boxdet_ros.training.blocks import REFB, C3k2, conv
from boxdet_ros.training.head import DenseHead, Prediction

# With PAD_VALUE this is ImageNet's normalization to within 4 % of the range, and a single dequantization in INT8.
PIXEL_SCALE = 1 / 58
_YOLO_WIDTHS, _LIGHT_WIDTHS = (64, 128, 256), (48, 96, 128)


def _refb(c_in: int, c_out: int, _hidden: int, _deep: bool) -> nn.Module:
    return REFB(c_in, c_out, c_out // 4)


def _light_refb(c_in: int, c_out: int, _hidden: int, _deep: bool) -> nn.Module:
    return nn.Sequential(conv(c_in, c_out), REFB(c_out, c_out, round(c_out / 48) * 16))


# Each architecture's stage as published, and its stage on a pretrained backbone.
ARCHITECTURES: dict[str, tuple[Stage, Stage]] = {"yolo-refb": (_refb, _light_refb), "yolo11n": (C3k2, C3k2)}


@dataclass(frozen=True)
class Design:
    """All that is needed to build a network again."""

    arch: str
    backbone: str | None
    names: list[str]
    imgsz: int


class PathAggregation(nn.Module):
    """YOLO11's neck: top-down, then bottom-up, with a stage after each join."""

    def __init__(self, inputs: Sequence[int], widths: Sequence[int], stage: Stage) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.up = nn.Upsample(scale_factor=2.0)
        self.down_middle = stage(inputs[2] + inputs[1], middle, middle // 2, False)
        self.down_fine = stage(middle + inputs[0], fine, fine // 2, False)
        self.from_fine, self.up_middle = conv(fine, fine, 3, 2), stage(fine + middle, middle, middle // 2, False)
        self.from_middle, self.up_coarse = (
            conv(middle, middle, 3, 2),
            stage(middle + inputs[2], coarse, coarse // 2, True),
        )

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        middle = self.down_middle(torch.cat([self.up(maps[2]), maps[1]], 1))
        fine = self.down_fine(torch.cat([self.up(middle), maps[0]], 1))
        middle = self.up_middle(torch.cat([self.from_fine(fine), middle], 1))
        return [fine, middle, self.up_coarse(torch.cat([self.from_middle(middle), maps[2]], 1))]


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB with sides that are multiples of 32.

    `download` fetches the backbone's ImageNet weights.
    """

    def __init__(self, design: Design, download: bool = False) -> None:
        super().__init__()
        if design.arch not in ARCHITECTURES:
            raise BoxdetError(f"unknown architecture {design.arch!r}; expected one of {', '.join(ARCHITECTURES)}")
        self.design, light = design, design.backbone is not None
        stage, widths = ARCHITECTURES[design.arch][light], _LIGHT_WIDTHS if light else _YOLO_WIDTHS
        self.backbone = (
            PretrainedBackbone(design.backbone, download, widths[2]) if design.backbone else YoloBackbone(stage)
        )
        self.neck = PathAggregation(self.backbone.widths, widths, stage)
        self.head = DenseHead(widths, len(design.names), light)

    def forward(self, images: Tensor) -> Prediction:
        pixels = ((images.float() - PAD_VALUE) * PIXEL_SCALE).permute(0, 3, 1, 2)
        prediction: Prediction = self.head(self.neck(self.backbone(pixels)))
        return prediction


class Deployed(nn.Module):
    """A network with the output that is exported: (B, 4 + classes, A) of cx, cy, w, h and probabilities."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        prediction = self.network(images)
        low, high = prediction.xyxy[:, :2], prediction.xyxy[:, 2:]
        return torch.cat([(low + high) / 2, high - low, prediction.logits.sigmoid()], 1)
