"""Merge-YOLO's blocks: wavelet convolution, quadrangle attention and DySample-S+."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from boxdet_ros.training.networks.blocks import C3k2, Penalized, Residual, conv

# Rows are the low band and the three high bands of a 2x2 cell. The matrix is its own inverse.
_HAAR = torch.tensor([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
_MIN_ASPECT, _PENALTY_WEIGHT = 3.0, 0.01
_MAX_TERM, _BANDS_AT_START = 3.0, 0.1


def _cell_centres(x: Tensor) -> Tensor:
    """(2, H, W) x and y of each cell's middle, counted in cells from the map's corner."""
    rows, columns = torch.meshgrid(*(torch.arange(side, device=x.device) + 0.5 for side in x.shape[2:]), indexing="ij")
    return torch.stack([columns, rows])


def _sample(x: Tensor, columns: Tensor, rows: Tensor, padding: str) -> Tensor:
    """Bilinear samples of (B, C, H, W) at (B, h, w) places, counted as in `_cell_centres`."""
    grid = torch.stack([columns * 2 / x.shape[3] - 1, rows * 2 / x.shape[2] - 1], 3)
    return functional.grid_sample(x.float(), grid.float(), padding_mode=padding, align_corners=False)


class WTConv(nn.Module):
    """A depthwise convolution, plus depthwise convolutions of two levels of Haar bands: 5x5 low, 3x3 high."""

    haar: Tensor

    def __init__(self, width: int, levels: int = 2) -> None:
        super().__init__()
        self.width, self.direct = width, nn.Conv2d(width, width, 3, 1, 1, groups=width, bias=False)
        self.low = nn.ModuleList(nn.Conv2d(width, width, 5, 1, 2, groups=width, bias=False) for _ in range(levels))
        self.high = nn.ModuleList(
            nn.Conv2d(3 * width, 3 * width, 3, 1, 1, groups=3 * width, bias=False) for _ in range(levels)
        )
        # It starts as the identity and faint bands, so that it can be put into a trained network.
        nn.init.dirac_(self.direct.weight, width)
        for weight in (*self.low.parameters(), *self.high.parameters()):
            weight.data *= _BANDS_AT_START
        self.register_buffer("haar", _HAAR.repeat_interleave(width, 0).reshape(-1, 1, 2, 2), persistent=False)

    def split(self, x: Tensor) -> list[Tensor]:
        """The four bands, each half the size, rounded up."""
        x = functional.pad(x, (0, 1, 0, 1))
        return [functional.conv2d(x, band, stride=2, groups=self.width) for band in self.haar.chunk(4)]

    def join(self, bands: Sequence[Tensor], like: Tensor) -> Tensor:
        """The inverse of `split`, at the size of `like`."""
        a, b, c, d = bands[0] + bands[1], bands[0] - bands[1], bands[2] + bands[3], bands[2] - bands[3]
        cells = torch.stack([a + c, b + d, a - c, b - d], 2).flatten(1, 2)
        return functional.pixel_shuffle(cells / 2, 2)[:, :, : like.shape[2], : like.shape[3]]

    def _bands(self, x: Tensor, level: int) -> Tensor:
        low, *high = self.split(x)
        filtered = self.low[level](low)
        if level + 1 < len(self.low):
            filtered = filtered + self._bands(low, level + 1)
        return self.join([filtered, *self.high[level](torch.cat(high, 1)).chunk(3, 1)], x)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.direct(x) + self._bands(x, 0)
        return y


def wt_c3k2(c_in: int, c_out: int, hidden: int, deep: bool, kernel: int = 1) -> nn.Module:
    """A C3k2 with a wavelet convolution in each bottleneck, before its last layer, which has this `kernel`."""

    def bottleneck(width: int, narrow: int) -> nn.Module:
        return Residual(conv(width, narrow, 3), WTConv(narrow), conv(narrow, width, kernel))

    return C3k2(c_in, c_out, hidden, deep, bottleneck)


def shape_penalty(t: Tensor) -> Tensor:
    """For transforms (B, 9, ...): zero when windows are at least 3 times as long as wide, and level or upright."""
    aspect = torch.exp((t[:, 0] - t[:, 1]).abs())
    return (_MIN_ASPECT - aspect).relu().mean() + torch.sin(2 * t[:, 4]).square().mean()


class QuadrangleAttention(Penalized):
    """Window attention in which each head reads its keys from a learned quadrangle. Beyond the map, it is mirrored."""

    WINDOW, HEAD_WIDTH = 8, 32

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // self.HEAD_WIDTH
        self.query, self.memory = conv(width, width, relu=False), conv(width, 2 * width, relu=False)
        self.position, self.project = conv(width, width, 3, groups=width, relu=False), conv(width, width, relu=False)
        # A backbone's maps are not normalized, and each step on so many large inputs would saturate the transforms.
        self.norm = nn.BatchNorm2d(width)
        nn.init.constant_(self.norm.weight, 1 / width)
        self.transforms = nn.Conv2d(width, 9 * self.heads, 1)
        nn.init.normal_(self.transforms.weight, std=0.3)
        for name, parameter in self.named_parameters():
            if name in ("transforms.bias", "project.1.weight"):  # so it starts with square windows, and adds nothing
                nn.init.zeros_(parameter)

    def places(self, t: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
        """Where each cell reads, from its window's transform (B, 9, H, W): two log scales, two shears, an angle, a
        shift and two terms of perspective.
        """
        half = self.WINDOW / 2
        middles = torch.floor(centres / self.WINDOW) * self.WINDOW + half
        x, y = (centres - middles) / half
        depth = 1 + 0.4 * (torch.tanh(t[:, 7]) * x + torch.tanh(t[:, 8]) * y)
        x, y = x / depth * t[:, 0].exp(), y / depth * t[:, 1].exp()
        x, y, cosine, sine = x + t[:, 2] * y, y + t[:, 3] * x, t[:, 4].cos(), t[:, 4].sin()
        return middles[0] + half * (cosine * x - sine * y + t[:, 5]), middles[1] + half * (
            sine * x + cosine * y + t[:, 6]
        )

    def forward(self, x: Tensor) -> Tensor:
        n, (batch, _, height, width) = self.WINDOW, x.shape
        down, across = (height + n - 1) // n, (width + n - 1) // n
        spare = (0, across * n - width, 0, down * n - height)
        # The gradient of where a map is sampled is too rough to steer the backbone with.
        padded = functional.pad(x.detach(), spare)
        t = self.transforms(self.norm(functional.leaky_relu(functional.avg_pool2d(padded, n)))).float()
        t = _MAX_TERM * torch.tanh(t.reshape(-1, 9, down, across) / _MAX_TERM)  # the scales go through exp
        self.penalty = _PENALTY_WEIGHT * shape_penalty(t) if self.training else None
        places = self.places(functional.interpolate(t, scale_factor=n), _cell_centres(padded))
        memory = _sample(self.memory(x).reshape(-1, 2 * self.HEAD_WIDTH, height, width), *places, "reflection")

        def windows(maps: Tensor) -> Tensor:
            cells = maps.reshape(-1, self.HEAD_WIDTH, down, n, across, n).permute(0, 2, 4, 3, 5, 1)
            return cells.reshape(-1, n * n, self.HEAD_WIDTH)

        query, (key, value) = windows(functional.pad(self.query(x), spare)), map(windows, memory.chunk(2, 1))
        read = (query @ key.transpose(1, 2) * self.HEAD_WIDTH**-0.5).softmax(2) @ value
        read = read.reshape(-1, down, across, n, n, self.HEAD_WIDTH).permute(0, 5, 1, 3, 2, 4)
        read = read.reshape(batch, self.heads * self.HEAD_WIDTH, down * n, across * n)[:, :, :height, :width]
        y: Tensor = x + self.project(read + self.position(x))
        return y


class DySample(nn.Module):
    """DySample-S+: doubles a map by sampling it at learned offsets, which a pixel shuffle and a gate produce."""

    GROUPS = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.share = width // self.GROUPS
        self.offset, self.scope = (nn.Conv2d(width // 4, 2 * self.GROUPS, 1, bias=False) for _ in range(2))
        nn.init.normal_(self.offset.weight, std=1e-3)
        nn.init.zeros_(self.scope.weight)

    def forward(self, x: Tensor) -> Tensor:
        fine, (batch, _, height, width) = functional.pixel_shuffle(x, 2), x.shape
        offsets = (0.5 * self.offset(fine) * self.scope(fine).sigmoid()).reshape(-1, 2, 2 * height, 2 * width)
        places = _cell_centres(fine) / 2 + offsets
        samples = _sample(x.reshape(-1, self.share, height, width), places[:, 0], places[:, 1], "border")
        return samples.reshape(batch, self.share * self.GROUPS, 2 * height, 2 * width)


class Attended(nn.Module):
    """Quadrangle attention on each of the backbone's levels, then a neck."""

    def __init__(self, inputs: Sequence[int], neck: nn.Module) -> None:
        super().__init__()
        self.blocks, self.neck, self.widths = nn.ModuleList(map(QuadrangleAttention, inputs)), neck, neck.widths

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        levels: list[Tensor] = self.neck([block(x) for block, x in zip(self.blocks, maps, strict=True)])
        return levels
