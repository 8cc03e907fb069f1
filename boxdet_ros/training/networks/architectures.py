"""Each paper's network, as published and as a neck for a pretrained backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from torch import nn

from boxdet_ros.training.networks.backbones import Yolo8Backbone, YoloBackbone
from boxdet_ros.training.networks.bifpn import BiFPN
from boxdet_ros.training.networks.blocks import REFB, C3k2, conv
from boxdet_ros.training.networks.fod import FodNeck, attentive_halve, c3k2_sac
from boxdet_ros.training.networks.head import HeadStyle
from boxdet_ros.training.networks.merge import Attended, DySample, wt_c3k2
from boxdet_ros.training.networks.necks import PathAggregation
from boxdet_ros.training.networks.rew import C2fRVB, ElaHsfpn

YOLO_WIDTHS, SMALL_WIDTHS, LIGHT_WIDTHS = (64, 128, 256), (128, 256, 512), (48, 96, 128)
Neck = Callable[[Sequence[int]], nn.Module]


@dataclass(frozen=True)
class Architecture:
    """`backbone` may be a timm name. A neck is made from the backbone's widths; `light_neck` goes with a pretrained
    backbone and the light head.

    `rotated` boxes are part of the published network; `wise` trains it with Wise-IoU in place of complete IoU.
    """

    backbone: Callable[[], nn.Module] | str
    neck: Neck
    light_neck: Neck
    head: HeadStyle = "yolo11"
    rotated: bool = False
    wise: bool = False


def _refb(c_in: int, c_out: int, _hidden: int, _deep: bool) -> nn.Module:
    return REFB(c_in, c_out, c_out // 4)


def _light_refb(c_in: int, c_out: int, _hidden: int, _deep: bool) -> nn.Module:
    return nn.Sequential(conv(c_in, c_out), REFB(c_out, c_out, round(c_out / 48) * 16))


def _rew_neck(inputs: Sequence[int]) -> nn.Module:
    return ElaHsfpn(inputs, lambda width: C2fRVB(width, width))


ARCHITECTURES = {
    "yolo-refb": Architecture(
        lambda: YoloBackbone(_refb),
        lambda inputs: PathAggregation(inputs, YOLO_WIDTHS, _refb),
        lambda inputs: PathAggregation(inputs, LIGHT_WIDTHS, _light_refb),
    ),
    "rew-yolo": Architecture(lambda: Yolo8Backbone(C2fRVB), _rew_neck, _rew_neck, "yolov8", rotated=True, wise=True),
    "yolo11n": Architecture(
        lambda: YoloBackbone(C3k2),
        lambda inputs: PathAggregation(inputs, YOLO_WIDTHS, C3k2),
        lambda inputs: PathAggregation(inputs, LIGHT_WIDTHS, C3k2),
    ),
    "efficientdet-d0": Architecture("efficientnet_b0.ra_in1k", BiFPN, BiFPN, "separable"),
    "merge-yolo": Architecture(
        lambda: YoloBackbone(wt_c3k2, width=32),
        lambda inputs: Attended(inputs, PathAggregation(inputs, SMALL_WIDTHS, C3k2, DySample)),
        # A pretrained backbone has no stage to replace, so the wavelets move to the neck.
        lambda inputs: Attended(inputs, PathAggregation(inputs, LIGHT_WIDTHS, partial(wt_c3k2, kernel=3), DySample)),
    ),
    "yolo11n-fod": Architecture(
        lambda: YoloBackbone(c3k2_sac, attentive_halve),
        lambda inputs: FodNeck(inputs, YOLO_WIDTHS),
        lambda inputs: FodNeck(inputs, LIGHT_WIDTHS),
    ),
}
