"""Training batches. A batch depends on the seed and its step alone, so a resumed run sees what it would have seen."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from boxdet_ros.core.arrays import Array
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.training.data.augment import Labels, plain_window, training_window
from boxdet_ros.training.loss import Target

Batch = tuple[Tensor, list[Target]]


def as_batch(windows: Sequence[tuple[Array, Labels]]) -> Batch:
    """Windows of one size as tensors."""
    targets = [
        Target(*(torch.from_numpy(part.astype(np.float32) if part.dtype.kind == "f" else part) for part in labels))
        for _, labels in windows
    ]
    return torch.from_numpy(np.stack([image for image, _ in windows])), targets


class Batches(Dataset[Batch]):
    """Indexed by step. An epoch shows each sample about `weight` times. From `calm_step` on, augmentation is milder."""

    calm_step = math.inf

    def __init__(self, samples: Sequence[Sample], imgsz: int, crop: int, batch: int, seed: int, augment: bool) -> None:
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
            training_window(sample, self.order, self.imgsz, self.crop, rng, step < self.calm_step)
            if self.augment
            else plain_window(sample, self.imgsz)
            for sample in self.order[place * self.batch : (place + 1) * self.batch]
        ]
        return as_batch(windows)
