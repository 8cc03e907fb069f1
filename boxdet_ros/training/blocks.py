"""Network blocks: YOLO11's, and the REFB. Activations are ReLU, which quantizes far better than SiLU."""

import torch
from torch import Tensor, nn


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


class C3k(nn.Module):
    """Two bottlenecks beside a bypass."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.main = nn.Sequential(
            conv(width, half), *(Residual(conv(half, half, 3), conv(half, half, 3)) for _ in range(2))
        )
        self.bypass, self.fuse = conv(width, half), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        fused: Tensor = self.fuse(torch.cat([self.main(x), self.bypass(x)], 1))
        return fused


class C3k2(nn.Module):
    """YOLO11's stage: half of the channels pass through a bottleneck (a C3k if `deep`), and all are fused."""

    def __init__(self, c_in: int, c_out: int, hidden: int, deep: bool) -> None:
        super().__init__()
        self.widen, self.fuse = conv(c_in, 2 * hidden), conv(3 * hidden, c_out)
        self.inner = C3k(hidden) if deep else Residual(conv(hidden, hidden // 2, 3), conv(hidden // 2, hidden, 3))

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

    KEY, VALUE = 32, 64

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.heads = half // self.VALUE
        self.widen, self.fuse = conv(width, width), conv(width, width)
        self.qkv = conv(half, self.heads * (2 * self.KEY + self.VALUE), relu=False)
        self.position, self.project = conv(half, half, 3, groups=half, relu=False), conv(half, half, relu=False)
        self.feed_forward = Residual(conv(half, width), conv(width, half, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        bypass, y = self.widen(x).chunk(2, 1)
        packed = self.qkv(y).reshape(y.shape[0], self.heads, 2 * self.KEY + self.VALUE, -1)
        query, key, value = packed.split([self.KEY, self.KEY, self.VALUE], 2)
        weights = (key.transpose(2, 3) @ query * self.KEY**-0.5).softmax(2)
        y = y + self.project((value @ weights).reshape(y.shape) + self.position(value.reshape(y.shape)))
        fused: Tensor = self.fuse(torch.cat([bypass, self.feed_forward(y)], 1))
        return fused
