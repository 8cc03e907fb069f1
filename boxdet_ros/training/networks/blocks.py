"""Network blocks: YOLO11's, and the REFB. Activations are ReLU, which quantizes far better than SiLU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# Makes a stage from its input width, output width, and two facts that YOLO11's own stage needs: hidden width, and
# `deep`.
Stage = Callable[[int, int, int, bool], nn.Module]
Bottleneck = Callable[[int, int], nn.Module]  # from its width and hidden width


def conv(
    c_in: int, c_out: int, kernel: int | tuple[int, int] = 1, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    """Convolution, batch normalization and ReLU, padded to keep the size."""
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    return nn.Sequential(
        nn.Conv2d(c_in, c_out, (rows, columns), stride, (rows // 2, columns // 2), groups=groups, bias=False),
        nn.BatchNorm2d(c_out),
        nn.ReLU(inplace=True) if relu else nn.Identity(),
    )


def halve(c_in: int, c_out: int) -> nn.Module:
    """The usual downsampling step."""
    return conv(c_in, c_out, 3, 2)


class Foldable(nn.Module):
    """A block that trains in one form and is exported in a cheaper one."""

    def folded(self) -> nn.Module:
        """A module with the same output in evaluation mode."""
        raise NotImplementedError


class Penalized(nn.Module):
    """A block that adds a term to the loss. A pass in training mode leaves it in `penalty`."""

    penalty: Tensor | None = None

    def take_penalty(self) -> Tensor | float:
        """The last pass's term, once."""
        penalty, self.penalty = self.penalty, None
        return 0.0 if penalty is None else penalty


class Residual(nn.Sequential):
    """Layers with a shortcut around them."""

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = super().forward(x)  # type: ignore[no-untyped-call]
        return x + y


class REFB(nn.Module):
    """Rectangular Edge Fusion Block: 3x3, 1x3 and 3x1 branches fused by a 1x1, with a shortcut if the widths match."""

    def __init__(self, c_in: int, c_out: int, branch: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv(c_in, branch, kernel) for kernel in ((3, 3), (1, 3), (3, 1)))
        self.fuse = conv(3 * branch, c_out)
        self.shortcut = c_in == c_out

    def forward(self, x: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([branch(x) for branch in self.branches], 1))
        return x + fused if self.shortcut else fused


def _bottleneck(width: int, hidden: int) -> nn.Module:
    return Residual(conv(width, hidden, 3), conv(hidden, width, 3))


class C3k(nn.Module):
    """Two bottlenecks beside a bypass."""

    def __init__(self, width: int, bottleneck: Bottleneck) -> None:
        super().__init__()
        half = width // 2
        self.main = nn.Sequential(conv(width, half), bottleneck(half, half), bottleneck(half, half))
        self.bypass, self.fuse = conv(width, half), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([self.main(x), self.bypass(x)], 1))
        return fused


class C3k2(nn.Module):
    """YOLO11's stage: half of the channels pass through a bottleneck (a C3k if `deep`), and all are fused."""

    def __init__(self, c_in: int, c_out: int, hidden: int, deep: bool, bottleneck: Bottleneck = _bottleneck) -> None:
        super().__init__()
        self.widen, self.fuse = conv(c_in, 2 * hidden), conv(3 * hidden, c_out)
        self.inner = C3k(hidden, bottleneck) if deep else bottleneck(hidden, hidden // 2)

    def forward(self, x: Tensor) -> Tensor:
        both = self.widen(x)
        fused: Tensor = self.fuse(torch.cat([both, self.inner(both.chunk(2, 1)[1])], 1))
        return fused


class SPPF(nn.Module):
    """Spatial pyramid pooling by three 5x5 maxima in a row."""

    def __init__(self, c_in: int, c_out: int) -> None:
        super().__init__()
        self.narrow, self.pool, self.fuse = conv(c_in, c_out // 2), nn.MaxPool2d(5, 1, 2), conv(2 * c_out, c_out)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.narrow(x)]
        for _ in range(3):
            levels.append(self.pool(levels[-1]))
        fused: Tensor = self.fuse(torch.cat(levels, 1))
        return fused


class C2PSA(nn.Module):
    """Self-attention and a feed-forward step on half of the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.value = min(half, 64)
        self.key, self.heads = self.value // 2, half // self.value
        self.widen, self.fuse = conv(width, width), conv(width, width)
        self.qkv = conv(half, self.heads * (2 * self.key + self.value), relu=False)
        self.position, self.project = conv(half, half, 3, groups=half, relu=False), conv(half, half, relu=False)
        self.feed_forward = Residual(conv(half, width), conv(width, half, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        bypass, y = self.widen(x).chunk(2, 1)
        packed = self.qkv(y).reshape(y.shape[0], self.heads, 2 * self.key + self.value, -1)
        query, key, value = packed.split([self.key, self.key, self.value], 2)
        weights = (key.transpose(2, 3) @ query * self.key**-0.5).softmax(2)
        y = y + self.project((value @ weights).reshape(y.shape) + self.position(value.reshape(y.shape)))
        fused: Tensor = self.fuse(torch.cat([bypass, self.feed_forward(y)], 1))
        return fused
