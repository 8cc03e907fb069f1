"""Training batches. A batch depends on the seed and its step alone, so a resumed run sees what it would have seen."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from boxdet_ros.core.arrays import Array
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.training.data.augment import Window, plain_window, training_window
from boxdet_ros.training.loss import Target


class Batch(NamedTuple):
    """The network's `inputs`, its `target`, and for a network with outlines the wanted `maps`."""

    inputs: list[Tensor]
    target: Target
    maps: Tensor | None


def _padded(parts: Sequence[Array], rows: int) -> Tensor:
    """(B, rows, ...) of each image's (N, ...). With no `rows`, as many as the longest has."""
    rows = rows or max(1, *map(len, parts))
    padded = np.zeros((len(parts), rows, *parts[0].shape[1:]), "f4" if parts[0].dtype.kind == "f" else parts[0].dtype)
    for place, part in zip(padded, parts, strict=True):
        place[: len(part)] = part[:rows]
    return torch.from_numpy(padded)


def as_batch(windows: Sequence[Window], rows: int = 0) -> Batch:
    """Windows of one size as tensors. `rows` fixes the number of labels an image."""
    images, labels, reliefs, maps = zip(*windows, strict=True)
    target = Target(*(_padded(parts, rows) for parts in zip(*labels, strict=True)))
    stacks = [torch.from_numpy(np.stack(parts)) for parts in (images, reliefs, maps) if parts[0] is not None]
    return Batch(stacks[:2], target, stacks[2] if len(stacks) > 2 else None)


class Batches(Dataset[Batch]):
    """Indexed by step. An epoch shows each sample about `weight` times. From `calm_step` on, augmentation is milder."""

    calm_step = math.inf

    def __init__(
        self,
        samples: Sequence[Sample],
        imgsz: int,
        crop: int,
        batch: int,
        seed: int,
        augment: bool,
        outlines: bool = False,
    ) -> None:
        self.outlines = outlines
        self.imgsz, self.crop, self.batch, self.seed, self.augment = imgsz, crop, batch, seed, augment
        self.samples, self.totals = samples, np.cumsum([sample.weight for sample in samples])
        self.steps_an_epoch = max(1, round(self.totals[-1] / batch))
        self.epoch, self.order = -1, list(samples)

    def __getitem__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.steps_an_epoch)
        if epoch != self.epoch:
            rng, count = np.random.default_rng([self.seed, 0, epoch]), self.steps_an_epoch * self.batch
            marks = (rng.permutation(count) + rng.random()) * self.totals[-1] / count
            self.epoch, self.order = epoch, [self.samples[i] for i in np.searchsorted(self.totals, marks)]
        rng = np.random.default_rng([self.seed, 1, step])
        windows = [
            training_window(sample, self.order, self.imgsz, self.crop, rng, step < self.calm_step, self.outlines)
            if self.augment
            else plain_window(sample, self.imgsz, self.outlines)
            for sample in self.order[place * self.batch : (place + 1) * self.batch]
        ]
        return as_batch(windows)
