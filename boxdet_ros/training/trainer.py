"""The training loop."""

import copy
import math
import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from rich.progress import MofNCompleteColumn, Progress
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import Sample
from boxdet_ros.detection.session import usable_cores
from boxdet_ros.evaluation.detections import Scores
from boxdet_ros.evaluation.scoring import examine
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.curves import write_curves
from boxdet_ros.training.data.batches import Batch, Batches
from boxdet_ros.training.data.rehearsal import with_depth
from boxdet_ros.training.loss import LOSS_NAMES, Criterion, Target
from boxdet_ros.training.networks.depthwise import speed_up
from boxdet_ros.training.networks.network import Network, as_detector
from boxdet_ros.training.optimizer import adamw, learning_rate
from boxdet_ros.training.ranks import rank, world_size

STATE_FILE = "last.safetensors"
_SAVE_EVERY_S = 60
_HARSH_SHARE = 0.75  # of the steps; the rest see pictures more like those at inference


@dataclass(frozen=True)
class Recipe:
    """How to train. A resumed run may change any of it but `freeze`, which it keeps."""

    epochs: int
    crop: int
    batch: int
    lr: float
    seed: int
    augment: bool = True
    freeze: bool = False  # the backbone and the depth stem
    steps: int | None = None  # in place of `epochs`: one epoch of this length


class Trainer:
    """A network, its running average and its optimizer, kept in `out`."""

    def __init__(self, network: Network, recipe: Recipe, out: Path) -> None:
        self.recipe, self.out, self.step = recipe, out, 0
        self.history: list[dict[str, float]] = []
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.criterion = Criterion(network.architecture.wise).to(self.device)
        if recipe.freeze:
            for part in (network.backbone, *([network.depth_stem] if network.design.outlines else [])):
                part.requires_grad_(False)
        self.network = network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._together = DistributedDataParallel(self.network) if world_size() > 1 else self.network
        self.average = copy.deepcopy(self.network).eval()
        speed_up(self.network)
        self.optimizer = adamw(network)
        self._pairs = [
            [value for value in model.state_dict().values() if value.is_floating_point()]
            for model in (self.average, self.network)
        ]
        # bfloat16 is slower than float32 on hardware that has to emulate it.
        self.bfloat16 = (
            torch.cuda.is_bf16_supported(False) if self.device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
        )

    def save(self) -> None:
        """Write all that `resume` needs."""
        moments = {
            f"{i}.{name}": value
            for i, state in self.optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        groups = {"model": self.average.state_dict(), "live": self.network.state_dict(), "optimizer": moments}
        progress = {
            "step": self.step,
            "history": self.history,
            "recipe": asdict(self.recipe),
            "mean_miss": self.criterion.mean_miss.item(),
        }
        Checkpoint(self.network.design, groups, progress).save(self.out / STATE_FILE)

    @classmethod
    def resumed(cls, recipe: Recipe, out: Path, names: list[str], imgsz: int) -> "Trainer":
        """The run saved in `out`, which must have these classes."""
        checkpoint = Checkpoint.load(out / STATE_FILE)
        if checkpoint.design.names != names:
            raise BoxdetError(f"{out} was trained on {checkpoint.design.names}, but the dataset has {names}")
        frozen = checkpoint.progress["recipe"].get("freeze", False)
        trainer = cls(Network(replace(checkpoint.design, imgsz=imgsz)), replace(recipe, freeze=frozen), out)
        trainer.resume(checkpoint)
        return trainer

    def resume(self, checkpoint: Checkpoint) -> None:
        """Go on from where `save` was last called."""
        self.average.load_state_dict(checkpoint.groups["model"])
        self.network.load_state_dict(checkpoint.groups["live"])
        state: dict[int, dict[str, Any]] = {}
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        for key, value in checkpoint.groups.get("optimizer", {}).items():
            index, name = key.split(".")
            # The fused step walks raw memory, so a moment must be laid out as its parameter is.
            laid_out = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
            state.setdefault(int(index), {})[name] = laid_out
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
        self.step, self.history = checkpoint.progress["step"], checkpoint.progress["history"]
        self.criterion.mean_miss.fill_(checkpoint.progress.get("mean_miss", 1.0))

    def _learn(self, batch: Batch, steps: int) -> list[float]:
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.lr * group["rate"] * learning_rate(self.step, steps)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            prediction = self._together(*(part.to(self.device) for part in batch.inputs))
        target = Target(*(part.to(self.device) for part in batch.target))
        terms = self.criterion(prediction, target, None if batch.maps is None else batch.maps.to(self.device))
        self.optimizer.zero_grad()
        terms.sum().backward()  # type: ignore[no-untyped-call]
        if not math.isfinite(torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0, foreach=True)):
            raise BoxdetError(f"training diverged at step {self.step}; resume it with a lower --lr")
        self.optimizer.step()
        self.step += 1
        # The average spans about a twentieth of the steps so far.
        torch._foreach_lerp_(self._pairs[0], self._pairs[1], max(2e-4, 20 / (20 + self.step)))
        return terms.tolist()  # small tensors that are kept would fragment the heap

    def validate(self, samples: list[Sample]) -> Scores:
        """Score the averaged weights."""
        return examine(as_detector(self.average), samples, self.network.design.names, 0.5).scores

    def fit(self, train: list[Sample], val: list[Sample]) -> Network:
        """Train to the recipe's last step and return the averaged network."""
        design, recipe = self.network.design, self.recipe
        if design.outlines:
            train = with_depth(train, recipe.steps * recipe.batch if recipe.steps else recipe.epochs * len(train))
        batches = Batches(train, design.imgsz, recipe.crop, recipe.batch, recipe.seed, recipe.augment, design.outlines)
        world, leads = world_size(), rank() == 0
        period = self.recipe.steps or max(1, batches.steps_an_epoch // world)
        steps, saved, losses = self.recipe.steps or self.recipe.epochs * period, time.monotonic(), []
        batches.calm_step = _HARSH_SHARE * steps * world
        cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = min(max(cores - 1, 0), 16) if self.device.type == "cuda" else cores // 8
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), disable=not leads) as progress:
            bar = progress.add_task("Training", total=steps, completed=self.step)
            for batch in DataLoader(
                batches, None, sampler=range(self.step * world + rank(), steps * world, world), num_workers=workers
            ):
                losses.append(self._learn(batch, steps))
                if not leads:
                    continue
                progress.update(bar, advance=1, description=f"Training, loss {sum(losses[-1]):.2f}")
                epoch, place = divmod(self.step, period)
                if place == 0 and val:
                    scores, terms = (
                        self.validate(val),
                        dict(zip(LOSS_NAMES, torch.tensor(losses).mean(0).tolist(), strict=True)),
                    )
                    self.history.append({"epoch": epoch, **terms, "map50": scores.map50, "map50_95": scores.map50_95})
                    progress.console.print("  ".join(f"{name} {value:.4g}" for name, value in self.history[-1].items()))
                    losses.clear()
                if self.step == steps or time.monotonic() - saved > (_SAVE_EVERY_S if place else _SAVE_EVERY_S / 6):
                    self.save()
                    write_curves(self.history, self.out)
                    saved = time.monotonic()
        return self.average.cpu()
