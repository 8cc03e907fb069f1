"""REW-YOLO's blocks: C2f-RVB, Efficient Local Attention, and the ELA-HSFPN neck."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from boxdet_ros.training.networks.blocks import Foldable, Residual, conv


class RepDepthwise(Foldable):
    """RepViT's token mixer: a depthwise 3x3, a depthwise 1x1 and the input, summed and normalized."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.wide, self.norm = nn.Conv2d(width, width, 3, 1, 1, groups=width, bias=False), nn.BatchNorm2d(width)
        self.wide_norm, self.point = nn.BatchNorm2d(width), nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        mixed: Tensor = self.norm(self.wide_norm(self.wide(x)) + x * (1 + self.point))
        return mixed

    def folded(self) -> nn.Module:
        """One depthwise 3x3."""
        single = nn.utils.fuse_conv_bn_eval(self.wide, self.wide_norm)
        single.weight.data[:, :, 1, 1] += 1 + self.point.data[:, 0]
        return nn.utils.fuse_conv_bn_eval(single, self.norm)


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from the means of all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Conv2d(width, width // 4, 1), nn.ReLU(), nn.Conv2d(width // 4, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(x.mean((2, 3), keepdim=True)))


class C2fRVB(nn.Module):
    """YOLOv8's C2f, with `depth` RepViT blocks in place of its bottlenecks."""

    def __init__(self, c_in: int, c_out: int, depth: int = 1) -> None:
        super().__init__()
        half = c_out // 2
        self.widen, self.fuse = conv(c_in, c_out), conv((2 + depth) * half, c_out)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                RepDepthwise(half), SqueezeExcite(half), Residual(conv(half, c_out), conv(c_out, half, relu=False))
            )
            for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.widen(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        fused: Tensor = self.fuse(torch.cat(parts, 1))
        return fused


class ELA(nn.Module):
    """Efficient Local Attention: weights (B, C, H, W) that are a weight for each row times one for each column."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv1d(width, width, 7, padding=3, bias=False), nn.GroupNorm(16, width), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.gate(x.mean(3))[..., None] * self.gate(x.mean(2))[:, :, None]
        return weights


class ElaHsfpn(nn.Module):
    """Screens each level with ELA and narrows it to one width; then, top-down, each level screens the one below."""

    WIDTH = 64

    def __init__(self, inputs: Sequence[int], stage: Callable[[int], nn.Module]) -> None:
        super().__init__()
        width, self.widths = self.WIDTH, (self.WIDTH,) * 3
        self.screens = nn.ModuleList(ELA(c_in) for c_in in inputs)
        self.narrow = nn.ModuleList(conv(c_in, width, relu=False) for c_in in inputs)
        self.up = nn.ModuleList(nn.ConvTranspose2d(width, width, 3, 2, 1, 1) for _ in range(2))
        self.guides = nn.ModuleList(ELA(width) for _ in range(2))
        self.stages = nn.ModuleList(stage(width) for _ in inputs)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels = [narrow(x * screen(x)) for x, screen, narrow in zip(maps, self.screens, self.narrow, strict=True)]
        levels[2] = self.stages[2](levels[2])
        for i in (1, 0):
            above = self.up[i](levels[i + 1])
            # Twice the weights, which start near a quarter, so that fine detail is not drowned from the first step.
            levels[i] = self.stages[i](levels[i] * self.guides[i](above) * 2 + above)
        return levels
