"""AdamW, and its schedule."""

from typing import Any

import torch
from torch import Tensor

from boxdet_ros.training.networks.network import Network

_BACKBONE_RATE = 0.5  # pretrained layers learn at this share of the rate
_FINAL_RATE = 0.02
_MAX_WARMUP_STEPS = 150


def learning_rate(step: int, steps: int) -> float:
    """Share of the peak: a short warm-up, a plateau to 40 % of the run, then a straight line down."""
    warmup = min(1.0, (step + 1) / min(_MAX_WARMUP_STEPS, max(1.0, steps / 10)))
    return warmup * min(1.0, _FINAL_RATE + (1 - step / steps) / 0.6)


def adamw(network: Network, **options: Any) -> torch.optim.AdamW:
    """Each group has a `rate`: its share of the learning rate."""
    groups: dict[tuple[bool, bool], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups.setdefault((name.startswith("backbone.body"), parameter.ndim > 1), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "rate": _BACKBONE_RATE if pretrained else 1.0, "weight_decay": 0.05 * decayed}
            for (pretrained, decayed), parameters in groups.items()
        ],
        betas=(0.9, 0.99),
        fused=True,
        **options,
    )
