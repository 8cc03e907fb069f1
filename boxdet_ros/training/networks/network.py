"""A network assembled from a backbone, a neck and the head."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.heads import Head
from boxdet_ros.detection.letterbox import PAD_VALUE
from boxdet_ros.training.networks.architectures import ARCHITECTURES, LIGHT_WIDTHS
from boxdet_ros.training.networks.backbones import PretrainedBackbone
from boxdet_ros.training.networks.blocks import Foldable, Penalized
from boxdet_ros.training.networks.head import BoxHead, Prediction
from boxdet_ros.training.networks.outlines import DepthStem, OutlineHead

# With PAD_VALUE this is ImageNet's normalization to within 4 % of the range, and a single dequantization in INT8.
PIXEL_SCALE = 1 / 58


@dataclass(frozen=True)
class Design:
    """All that is needed to build a network again. `rotated` adds rotated boxes to any architecture, and
    `outlines` the depth input and the outline head.
    """

    arch: str
    backbone: str | None
    names: list[str]
    imgsz: int
    rotated: bool = False
    outlines: bool = False


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB with sides that are multiples of 32, and with `outlines` its relief.

    `download` fetches the backbone's ImageNet weights.
    """

    def __init__(self, design: Design, download: bool = False) -> None:
        super().__init__()
        if design.arch not in ARCHITECTURES:
            raise BoxdetError(f"unknown architecture {design.arch!r}; expected one of {', '.join(ARCHITECTURES)}")
        self.design, self.architecture = design, (parts := ARCHITECTURES[design.arch])
        rotated, light = design.rotated or parts.rotated, design.backbone is not None
        if design.backbone:
            backbone: nn.Module = PretrainedBackbone(design.backbone, download, LIGHT_WIDTHS[2])
        elif isinstance(parts.backbone, str):
            backbone = PretrainedBackbone(parts.backbone, download, None)
        else:
            backbone = parts.backbone()
        neck = (parts.light_neck if light else parts.neck)(vars(backbone)["widths"])
        self.backbone, self.neck = backbone, neck
        self.head = BoxHead(vars(neck)["widths"], len(design.names), "light" if light else parts.head, rotated)
        if design.outlines:
            if not isinstance(backbone, PretrainedBackbone):
                raise BoxdetError("depth and outlines need a pretrained backbone; add --backbone or --init yolo-refb")
            self.depth_stem = DepthStem(backbone.widths[0])
            self.outline_head = OutlineHead(backbone.detail_width, vars(neck)["widths"])
        self.layout = Head("vectors" if rotated else "detect", False, tuple(design.names))

    def train(self, mode: bool = True) -> "Network":
        """Frozen layers keep their batch statistics too."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def features(self, images: Tensor, relief: Tensor | None) -> tuple[list[Tensor], list[Tensor]]:
        """The backbone's maps; and for the outline head, the details of colour and depth."""
        pixels = ((images.float() - PAD_VALUE) * PIXEL_SCALE).permute(0, 3, 1, 2)
        if not (self.design.outlines and isinstance(self.backbone, PretrainedBackbone)):
            return self.backbone(pixels), []
        depth, shape = self.depth_stem(relief)
        colour, *maps = self.backbone.joined(pixels, shape)
        return maps, [colour, depth]

    def forward(self, images: Tensor, relief: Tensor | None = None) -> Prediction:
        maps, details = self.features(images, relief)
        maps = self.neck(maps)
        prediction: Prediction = self.head(maps)._replace(maps=self.outline_head(*details, maps) if details else None)
        return prediction._replace(penalty=sum(m.take_penalty() for m in self.modules() if isinstance(m, Penalized)))


class Deployed(nn.Module):
    """A copy of a network with its training-time branches folded, and the output that is exported.

    That is (B, 4 + classes, A) of cx, cy, w, h and probabilities, then any boundary vectors. With outlines, a second
    output has the logits of the maps.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.eval()
        for name, module in list(self.named_modules()):
            if isinstance(module, Foldable):
                self.set_submodule(name, module.folded())

    def forward(self, images: Tensor, relief: Tensor | None = None) -> list[Tensor]:
        prediction = self.network(images, relief)
        low, high = prediction.xyxy[:, :2], prediction.xyxy[:, 2:]
        rows = [(low + high) / 2, high - low, prediction.logits.sigmoid()]
        boxes = torch.cat(rows if prediction.vectors is None else [*rows, prediction.vectors], 1)
        return [boxes] if prediction.maps is None else [boxes, prediction.maps]


def as_detector(network: Network) -> Detector:
    """The network as it stands now, behind the same letterbox and NMS as the robot uses."""
    deployed, device = Deployed(network), next(network.parameters()).device

    @torch.no_grad()
    def run(*inputs: Array) -> list[Array]:
        return [output.cpu().numpy() for output in deployed(*(torch.from_numpy(x)[None].to(device) for x in inputs))]

    return Detector(run, network.layout, (network.design.imgsz,) * 2, outlines=network.design.outlines)


def size_of(network: Network) -> tuple[int, float]:
    """Parameters as exported, and GFLOPs at 640x640: twice the multiply-adds of convolutions and matrix products."""
    deployed = Deployed(network).to("meta")
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        deployed(torch.zeros(1, 640, 640, 3, device="meta"), torch.zeros(1, 320, 320, 4, device="meta"))
    return sum(parameter.numel() for parameter in deployed.parameters()), counter.get_total_flops() / 1e9
