"""Feature extractors. Each returns maps at strides 8, 16 and 32 and lists their `widths`."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.training.networks.blocks import C2PSA, SPPF, Stage, halve


class _Levels(nn.Module):
    """Three groups of layers in a row, each of which gives one map."""

    def __init__(self, widths: tuple[int, int, int], *levels: list[nn.Module]) -> None:
        super().__init__()
        self.widths, self.levels = widths, nn.ModuleList(nn.Sequential(*layers) for layers in levels)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for level in self.levels:
            x = level(x)
            maps.append(x)
        return maps


class YoloBackbone(_Levels):
    """YOLO11's backbone, with `stage` wherever that has a C3k2, and `down` for its last three downsampling steps.

    The first layer's `width` is 16 in YOLO11n and 32 in YOLO11s.
    """

    def __init__(self, stage: Stage, down: Callable[[int, int], nn.Module] = halve, width: int = 16) -> None:
        a, b, c, d, e = (width << level for level in range(5))
        super().__init__(
            (d, d, e),
            [halve(3, a), halve(a, b), stage(b, c, a, False), down(c, c), stage(c, d, b, False)],
            [down(d, d), stage(d, d, c, True)],
            [down(d, e), stage(e, e, d, True), SPPF(e, e), C2PSA(e)],
        )


class Yolo8Backbone(_Levels):
    """YOLOv8n's backbone, with `stage` (input width, output width, depth) wherever that has a C2f."""

    def __init__(self, stage: Callable[[int, int, int], nn.Module]) -> None:
        super().__init__(
            (64, 128, 256),
            [halve(3, 16), halve(16, 32), stage(32, 32, 1), halve(32, 64), stage(64, 64, 2)],
            [halve(64, 128), stage(128, 128, 2)],
            [halve(128, 256), stage(256, 256, 1), SPPF(256, 256)],
        )


class PretrainedBackbone(nn.Module):
    """A timm model, then an SPPF if it has a `top_width`.

    Layers up to stride 4 stay frozen: they are generic, and the slowest to train.
    """

    def __init__(self, name: str, download: bool, top_width: int | None) -> None:
        import timm

        super().__init__()
        logging.getLogger("timm").setLevel(logging.ERROR)  # its note that the classifier's weights go unused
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
        self.pool = SPPF(maps[3].shape[1], top_width) if top_width else nn.Identity()
        self.detail_width = maps[0].shape[1]
        self.widths = (maps[1].shape[1], maps[2].shape[1], top_width or maps[3].shape[1])

    def forward(self, x: Tensor) -> list[Tensor]:
        _, fine, middle, coarse = self.body(x)
        return [fine, middle, self.pool(coarse)]

    def joined(self, x: Tensor, extra: Tensor) -> list[Tensor]:
        """The maps from stride 4 up, with `extra` added to the one at stride 8 and so to all that follows it."""
        stage = self.body.get_submodule(self.body.feature_info.module_name()[1])
        with stage.register_forward_hook(lambda _stage, _input, output: output + extra):
            detail, fine, middle, coarse = self.body(x)
        return [detail, fine, middle, self.pool(coarse)]
