"""Feature extractors. Each returns maps at strides 8, 16 and 32 and lists their `widths`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.training.blocks import C2PSA, SPPF, conv

# Makes a stage from its input width, output width, and two facts that YOLO11's own stage needs: hidden width, and
# `deep`.
Stage = Callable[[int, int, int, bool], nn.Module]


class YoloBackbone(nn.Module):
    """YOLO11n's backbone, with `stage` wherever that has a C3k2."""

    widths = (128, 128, 256)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            [
                nn.Sequential(
                    conv(3, 16, 3, 2),
                    conv(16, 32, 3, 2),
                    stage(32, 64, 16, False),
                    conv(64, 64, 3, 2),
                    stage(64, 128, 32, False),
                ),
                nn.Sequential(conv(128, 128, 3, 2), stage(128, 128, 64, True)),
                nn.Sequential(conv(128, 256, 3, 2), stage(256, 256, 128, True), SPPF(256, 256), C2PSA(256)),
            ]
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for level in self.levels:
            x = level(x)
            maps.append(x)
        return maps


class PretrainedBackbone(nn.Module):
    """A timm model, then an SPPF. Layers up to stride 4 stay frozen: they are generic, and the slowest to train."""

    def __init__(self, name: str, download: bool, top_width: int) -> None:
        import timm

        super().__init__()
        try:
            self.body = timm.create_model(name, pretrained=download, features_only=True, out_indices=(-4, -3, -2, -1))
        except (RuntimeError, OSError, AssertionError, IndexError) as error:
            raise BoxdetError(f"backbone {name!r} cannot be loaded from timm: {error}") from error
        blocks = getattr(self.body, "blocks", None)
        if isinstance(blocks, nn.Sequential) and type(next(blocks[-1].children())).__name__ == "ConvBnAct":
            # MobileNets end in a wide 1x1 convolution that serves only their classifier.
            blocks[-1] = nn.Identity()
        maps = self.body.eval()(torch.zeros(1, 3, 64, 64))
        if [64 // level.shape[-1] for level in maps] != [4, 8, 16, 32]:
            raise BoxdetError(f"backbone {name!r} must give feature maps at strides 4, 8, 16 and 32")
        maps[0].sum().backward()
        for parameter in self.body.parameters():
            parameter.requires_grad, parameter.grad = parameter.grad is None, None
        self.pool = SPPF(maps[3].shape[1], top_width)
        self.widths = (maps[1].shape[1], maps[2].shape[1], top_width)

    def train(self, mode: bool = True) -> "PretrainedBackbone":
        """Frozen layers keep their batch statistics too."""
        super().train(mode)
        for module in self.body.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, x: Tensor) -> list[Tensor]:
        _, fine, middle, coarse = self.body(x)
        return [fine, middle, self.pool(coarse)]
