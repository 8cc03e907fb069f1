"""Depthwise convolutions that train fast on a CPU.

PyTorch has no vectorized gradient for most of their kernels, and spends half of a MobileNet's step on five of them.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.jit import compiled

Pair = tuple[int, int]


@compiled
def _gradients(
    x: Array, kernel: Array, slopes: Array, stride: Pair, padding: Pair, dilation: Pair
) -> tuple[Array, Array]:
    """Those of `x` (B, H, W, C) and of `kernel` (rows, columns, C), from the output's `slopes`."""
    by_x, by_kernel = np.zeros_like(x), np.zeros_like(kernel)
    for image, line, i, j in np.ndindex(len(x), slopes.shape[1], kernel.shape[0], kernel.shape[1]):
        v = line * stride[0] - padding[0] + i * dilation[0]
        for column in range(slopes.shape[2]):
            u = column * stride[1] - padding[1] + j * dilation[1]
            if 0 <= v < x.shape[1] and 0 <= u < x.shape[2]:
                for c in range(x.shape[3]):
                    by_kernel[i, j, c] += slopes[image, line, column, c] * x[image, np.uintp(v), np.uintp(u), c]
                for c in range(x.shape[3]):
                    by_x[image, np.uintp(v), np.uintp(u), c] += slopes[image, line, column, c] * kernel[i, j, c]
    return by_x, by_kernel


def _channels_last(values: Tensor) -> Array:
    return values.detach().permute(0, 2, 3, 1).float().contiguous().numpy()


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, layer: nn.Conv2d) -> Tensor:
        context.layer = layer
        context.save_for_backward(x, weight)
        return nn.Conv2d._conv_forward(layer, x, weight, None)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), (slopes,), layer = context.saved_tensors, gradients, context.layer
        kernel, geometry = _channels_last(weight.transpose(0, 1))[0], (layer.stride, layer.padding, layer.dilation)
        by_x, by_kernel = map(
            torch.from_numpy, _gradients(_channels_last(x), kernel, _channels_last(slopes), *geometry)
        )
        return by_x.permute(0, 3, 1, 2), by_kernel.permute(2, 0, 1)[:, None], None


class _Depthwise(nn.Conv2d):
    def _conv_forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not (weight.requires_grad and torch.is_grad_enabled() and x.is_cpu):
            return super()._conv_forward(x, weight, bias)
        y: Tensor = _Convolve.apply(x, weight, self)  # type: ignore[no-untyped-call]
        return y if bias is None else y + bias[:, None, None].to(y.dtype)


def speed_up(network: nn.Module) -> None:
    """Give each depthwise convolution the fast gradient. Its parameters and results stay the same."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and 1 < layer.groups == layer.in_channels == layer.out_channels:
            layer.__class__ = _Depthwise
