"""Teach one detector's neck and box head to answer as another's do, on that one's backbone.

    models/distil.py DATA.yaml TEACHER STUDENT OUT.safetensors STEPS

Every cell gets a target, where labels give ten to a carton, and photos need no labels. The backbone is frozen, so its
maps are kept and shown several times. OUT is written as the run goes on; to resume, name it as the STUDENT.
"""

import copy
import sys
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.training.checkpoint import Checkpoint, open_checkpoint, save_weights, starting_network
from boxdet_ros.training.data.batches import Batches
from boxdet_ros.training.loss import Criterion
from boxdet_ros.training.networks.depthwise import speed_up
from boxdet_ros.training.networks.network import Network
from boxdet_ros.training.optimizer import adamw, learning_rate

CROP, BATCH, SHOWINGS, KEPT, RATE = 352, 8, 4, 4000, 0.003
GAINS = torch.tensor([5.0, 2.0, 2.0, 2.5, 4.0])
OWN = ("neck.", "head.", "outline_head.fine.", "outline_head.coarse.", "outline_head.context.")


class Answer(NamedTuple):
    """A network's boxes, and the outline head's context."""

    xyxy: Tensor
    sides: Tensor
    logits: Tensor
    vectors: Tensor
    context: Tensor


def answer(network: Network, maps: list[Tensor]) -> Answer:
    """From the backbone's maps."""
    maps = network.neck(maps)
    boxes = network.head(maps)
    return Answer(boxes.xyxy, boxes.sides[:, :, 0], boxes.logits, boxes.vectors, network.outline_head.context_of(maps))


def losses(found: Answer, wanted: Answer, criterion: Criterion) -> Tensor:
    """(5,) in the order of `Answer`. A cell's box counts by the teacher's score for it."""
    scores = wanted.logits.sigmoid()
    weights = scores.flatten().sqrt() * (scores.flatten() > 0.01)
    weights = weights / weights.sum().clamp(min=BATCH)
    cells = weights > 0
    boxes, sides, vectors = (
        [getattr(each, name).transpose(1, 2).flatten(0, 1)[cells] for each in (found, wanted)]
        for name in ("xyxy", "sides", "vectors")
    )
    missed, least = (
        functional.binary_cross_entropy_with_logits(each.logits, scores, reduction="sum") for each in (found, wanted)
    )
    terms = [
        criterion.box_loss(*boxes, weights[cells]) @ weights[cells],
        functional.smooth_l1_loss(*sides, reduction="none", beta=0.05).mean(1) @ weights[cells],
        (missed - least) / scores.sum().clamp(min=BATCH),
        functional.smooth_l1_loss(*vectors, reduction="none", beta=0.05).mean(1) @ weights[cells],
        functional.mse_loss(found.context, wanted.context) / wanted.context.var(),
    ]
    return torch.stack(terms) * GAINS


def student_of(teacher: Checkpoint, start: Checkpoint) -> Network:
    """The teacher's network with the neck and box head of `start`, which may read colour alone."""
    own = {name: value for name, value in start.groups["model"].items() if name.startswith(OWN)}
    shared = {name: value for name, value in teacher.groups["model"].items() if not name.startswith(OWN[:2])}
    design = replace(teacher.design, arch=start.design.arch)
    student = starting_network(design, replace(start, groups={"model": {**shared, **own}}), 0)
    for name, parameter in student.named_parameters():
        parameter.requires_grad = name.startswith(OWN)
    return student.to(memory_format=torch.channels_last).train()


def main(data: Path, lead: Checkpoint, start: Checkpoint, out: Path, steps: int) -> None:
    """The weights that are written are a running average."""
    cv2.setNumThreads(0)
    teacher, student = lead.network().to(memory_format=torch.channels_last), student_of(lead, start)
    average, optimizer, criterion = copy.deepcopy(student), adamw(student), Criterion(student.architecture.wise)
    pairs = [
        [value for value in each.state_dict().values() if value.is_floating_point()] for each in (average, student)
    ]
    speed_up(student)
    batches = Batches(
        read_dataset(data, ("train",)).samples("train"), teacher.design.imgsz, CROP, BATCH, steps, True, True
    )
    kept: deque[list[Tensor]] = deque(maxlen=KEPT)
    rng, recent = np.random.default_rng(0), torch.zeros(len(GAINS))
    for step in range(steps):
        if step % SHOWINGS == 0 or step < 24:
            with torch.no_grad():
                maps = teacher.features(*batches[step].inputs)[0]
                wanted = answer(teacher, maps)
                parts = [*(part.half() for part in maps), *wanted[:-1], wanted.context.half()]
            kept.extend(map(list, zip(*(part.split(1) for part in parts), strict=True)))
        chosen = (kept[i] for i in rng.integers(len(kept), size=BATCH))
        parts = [torch.cat(each).float() for each in zip(*chosen, strict=True)]
        terms = losses(answer(student, parts[:3]), Answer(*parts[3:]), criterion)
        for group in optimizer.param_groups:
            group["lr"] = RATE * learning_rate(step, steps)
        optimizer.zero_grad()
        terms.sum().backward()
        torch.nn.utils.clip_grad_norm_(student.parameters(), 10.0, foreach=True)
        optimizer.step()
        torch._foreach_lerp_(*pairs, 20 / (20 + step))
        recent.lerp_(terms.detach(), max(0.01, 1 / (1 + step)))
        if (steps - 1 - step) % 200 == 0:
            save_weights(average, out, half=True)
            print(f"step {step + 1}: {recent.numpy().round(3)}", flush=True)


if __name__ == "__main__":
    data, teacher, student, out, steps = sys.argv[1:]
    main(Path(data), open_checkpoint(teacher), open_checkpoint(student), Path(out), int(steps))
