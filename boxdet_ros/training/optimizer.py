"""The optimizer, and its schedule."""

from typing import Any

import torch
from torch import Tensor

from boxdet_ros.training.networks.network import Network

_BACKBONE_RATE = 0.5  # pretrained layers learn at this share of the rate
_FINAL_RATE = 0.02
_MAX_WARMUP_STEPS = 150
_MOMENTUM = 0.95
_ADAM_STEP = 0.2  # the root mean square of AdamW's steps, over the rate
_LEAST_RANK = 16
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5  # Jordan et al., 2024


def learning_rate(step: int, steps: int) -> float:
    """Share of the peak: a short warm-up, a plateau to 40 % of the run, then a straight line down."""
    warmup = min(1.0, (step + 1) / min(_MAX_WARMUP_STEPS, max(1.0, steps / 10)))
    return warmup * min(1.0, _FINAL_RATE + (1 - step / steps) / 0.6)


def orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-12), _QUINTIC
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Steps along the orthogonalized momentum of each layer that mixes channels, and as AdamW does for the rest.

    Each group has a `rate`: its share of the learning rate.
    """

    def __init__(self, network: Network, **options: Any) -> None:
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                groups.setdefault((name.startswith("backbone.body"), parameter.ndim > 1), []).append(parameter)
        super().__init__(
            [
                {"params": parameters, "rate": _BACKBONE_RATE if pretrained else 1.0, "weight_decay": 0.05 * decayed}
                for (pretrained, decayed), parameters in groups.items()
            ],
            betas=(0.9, 0.99),
            fused=True,
            **options,
        )

    @torch.no_grad()
    def advance(self) -> None:
        """Take one step, and use up the gradients."""
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is None or weights.ndim < 2 or min(weights.shape[:2]) < _LEAST_RANK:
                    continue
                state = self.state[weights]
                if not state:
                    state.update(exp_avg=torch.zeros_like(weights), step=weights.new_zeros(()))
                momentum = state["exp_avg"].lerp_(weights.grad, 1 - _MOMENTUM)
                way = orthogonalized(weights.grad.lerp_(momentum, _MOMENTUM).flatten(1))
                way = way.view_as(weights) * (_ADAM_STEP * max(way.shape) ** 0.5)
                weights -= group["lr"] * way.add_(weights, alpha=group["weight_decay"])
                weights.grad = None
        self.step()
        self.zero_grad()
