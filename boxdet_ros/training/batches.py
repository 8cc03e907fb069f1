"""Training batches. A batch depends on the seed and its step alone, so a resumed run sees what it would have seen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from boxdet_ros.io.dataset import Sample
from boxdet_ros.training.augment import training_window
from boxdet_ros.training.loss import Target

Batch = tuple[Tensor, list[Target]]


class Batches(Dataset[Batch]):
    """Indexed by step. An epoch shows each sample about `weight` times."""

    def __init__(self, samples: Sequence[Sample], imgsz: int, crop: int, batch: int, seed: int) -> None:
        self.imgsz, self.crop, self.batch, self.seed = imgsz, crop, batch, seed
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
            training_window(sample, self.order, self.imgsz, self.crop, rng)
            for sample in self.order[place * self.batch : (place + 1) * self.batch]
        ]
        images = torch.from_numpy(np.stack([window[0] for window in windows]))
        return images, [Target(*map(torch.from_numpy, window[1:])) for window in windows]
