"""Train the shipped detectors on a GPU, on frames that all the CPU cores render meanwhile.

    models/train_detectors.py DATA OUT SECONDS yolo-refb rew-yolo      DATA is from make_dataset.sh

Each checkpoint is trained on and written to OUT under its own name, every half minute. To resume, name those files.
One that reads colour alone takes its backbone, depth stem and outline head from the first.
"""

import copy
import itertools
import mmap
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from boxdet_ros.cli.simulate import carton_faces, whole_photos
from boxdet_ros.datasets.labelled import Sample, read_dataset, read_source
from boxdet_ros.sim.recordings import write_rgbd
from boxdet_ros.sim.shots import pinhole
from boxdet_ros.sim.textures import Photos
from boxdet_ros.sim.variety import training_frame
from boxdet_ros.training.checkpoint import Checkpoint, open_checkpoint, save_weights, starting_network
from boxdet_ros.training.data.augment import training_window
from boxdet_ros.training.data.batches import as_batch
from boxdet_ros.training.loss import Criterion, Target
from boxdet_ros.training.networks.network import Network
from boxdet_ros.training.optimizer import adamw, learning_rate

LAYOUTS = {"tote": 7, "table": 5, "pallet": 5, "heap": 3, "belt": 3, "wall": 5, "mixed": 3, "room": 2, "conveyor": 2}
LAYOUTS |= {"floor": 2, "store": 2, "close": 1, "doorstep": 1}
IMGSZ, CROP, ROWS, RATE = 512, 320, 128, 0.002
FRAMES, WINDOWS, PHOTOS = 7, 4, 5  # a load has this many frames, windows of each, and photos
GPU = torch.cuda.is_available()
DEVICE, BATCH, KEPT_LOADS, FIRST_LOADS = ("cuda", 64, 2000, 40) if GPU else ("cpu", 8, 20, 1)
LOAD = FRAMES * WINDOWS + PHOTOS


def load(seed: int, real: list[Sample], photos: Photos, harsh: bool) -> list[Tensor]:
    """Images, reliefs, maps as bytes, and the parts of a `Target`."""
    rng, shares = np.random.default_rng(seed), np.array([*LAYOUTS.values()]) / sum(LAYOUTS.values())
    lens, weights = pinhole(512, 384, rng.uniform(0.5, 1.25)), np.array([sample.weight for sample in real])
    layouts = enumerate(rng.choice([*LAYOUTS], FRAMES, p=shares))
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        write_rgbd((training_frame(layout, lens, (seed, i), photos) for i, layout in layouts), Path(folder))
        samples = read_source(Path(folder)) * WINDOWS
        samples += [real[i] for i in rng.choice(len(real), PHOTOS, p=weights / weights.sum())]
        batch = as_batch([training_window(sample, real, IMGSZ, CROP, rng, harsh, True) for sample in samples], ROWS)
    return [*batch.inputs, (255 * batch.maps).round().byte(), *batch.target]


def loads(data: Path, calm_at: float) -> tuple[list[Tensor], Callable[[], Iterator[list[Tensor]]]]:
    """Start the renderers. Returns one load, and a function that gives those that are ready."""
    real = read_dataset(data / "data.yaml", ("train",)).samples("train")
    faces = carton_faces([data / "rack-warehouse.txt", data / "garage.txt"])
    photos = Photos(faces, whole_photos([data / "card.txt"]), whole_photos([data / "negatives.txt"]))
    first, workers = load(0, real, photos, True), max(len(os.sched_getaffinity(0)) - 1, 1)
    slots = [
        [torch.frombuffer(mmap.mmap(-1, part.nbytes), dtype=part.dtype).view(part.shape) for part in first]
        for _ in range(6 * workers)
    ]
    context = multiprocessing.get_context("fork")
    free, ready = context.SimpleQueue(), context.SimpleQueue()

    def render() -> None:
        os.nice(5)
        for seed in itertools.count(time.time_ns()):
            try:
                parts = load(seed, real, photos, time.time() < calm_at)
            except Exception as error:  # one odd scene in a million must not end a run
                print(f"seed {seed}: {error!r}", flush=True)
                continue
            for place, part in zip(slots[slot := free.get()], parts, strict=True):
                place.copy_(part)
            ready.put(slot)

    def finished() -> Iterator[list[Tensor]]:
        while not ready.empty():
            yield slots[slot := ready.get()]
            free.put(slot)

    for slot in range(len(slots)):
        free.put(slot)
    for _ in range(workers):
        context.Process(target=render, daemon=True).start()
    return first, finished


def drawn(kept: list[Tensor], count: Tensor) -> tuple[Tensor, Tensor, Tensor, Target]:
    """A batch of the first `count` windows. Each is shown several times, so it is lit anew, and half are mirrored."""
    rows, half = (torch.rand(BATCH, device=DEVICE) * count).long(), BATCH // 2
    images, relief, maps, *parts = (part[rows] for part in kept)
    target = Target(*parts)
    for pixels in (images, relief, maps):
        pixels[:half] = pixels[:half].flip(2)
    relief[:half, ..., 0].neg_()  # bytes wrap around to the other side of RELIEF_ZERO
    for boxes in (target.xyxy[:half], target.incomplete[:half]):
        boxes[..., ::2] = CROP - boxes[..., ::2].flip(2)
    target.known[:half].zero_()
    noise = torch.randn(BATCH, 1, 1, 5, device=DEVICE)
    gain = (0.04 * noise[..., :3] + 0.12 * noise[..., 3:4]).exp()
    return (255 * gain * (images / 255) ** (0.12 * noise[..., 4:]).exp()).clamp(max=255), relief, maps / 255, target


class Learner:
    """One network. On a GPU its step is a CUDA graph, on a stream of its own."""

    def __init__(self, network: Network, kept: list[Tensor], count: Tensor) -> None:
        self.network = network.requires_grad_().to(DEVICE, memory_format=torch.channels_last).train()
        self.average, self.kept, self.count, self.steps = copy.deepcopy(self.network), kept, count, 0
        self.criterion, self.terms = Criterion(network.architecture.wise).to(DEVICE), torch.zeros(6, device=DEVICE)
        self.optimizer = adamw(network, capturable=GPU)
        for group in self.optimizer.param_groups:
            group["lr"] = torch.zeros((), device=DEVICE)
        self.pairs = [[v for v in m.state_dict().values() if v.is_floating_point()] for m in (self.average, network)]
        self.stream, self.run = torch.cuda.Stream() if GPU else None, self.step
        if GPU:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                for _ in range(3):
                    self.step()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=self.stream):
                self.step()
            self.run = graph.replay

    def step(self) -> None:
        images, relief, maps, target = drawn(self.kept, self.count)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=GPU, cache_enabled=False):
            prediction = self.network(images, relief)
        terms = self.criterion(prediction, target, maps)
        terms.sum().backward()
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0, foreach=True)
        self.optimizer.grad_scale, self.optimizer.found_inf = None, (~norm.isfinite()).float()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.terms.lerp_(terms.detach().nan_to_num(), 0.02)
        torch._foreach_lerp_(*self.pairs, 0.002)

    def learn(self, steps: int, rate: float) -> None:
        with torch.cuda.stream(self.stream):
            for group in self.optimizer.param_groups:
                group["lr"].fill_(rate * group["rate"] * min(1, self.steps / 300))
            for _ in range(steps):
                self.run()
        self.steps += steps


def starting(name: str, lead: Checkpoint) -> Network:
    start = open_checkpoint(name)
    if start.design.outlines:
        return start.network()
    shared = {key: value for key, value in lead.groups["model"].items() if not key.startswith(("neck.", "head."))}
    start = replace(start, groups={"model": {**start.groups["model"], **shared}})
    return starting_network(replace(start.design, outlines=True, imgsz=IMGSZ), start, 0)


def main(data: Path, out: Path, seconds: float, names: list[str]) -> None:
    begun, filled = time.time(), 0
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    first, finished = loads(data, begun + 0.8 * seconds)
    kept = [torch.zeros(KEPT_LOADS * LOAD, *part.shape[1:], dtype=part.dtype, device=DEVICE) for part in first]
    count = torch.zeros((), device=DEVICE)

    def take() -> None:
        nonlocal filled
        for parts in finished():
            for place, part in zip(kept, parts, strict=True):
                place[filled % KEPT_LOADS * LOAD :][:LOAD].copy_(part)
            filled += 1
        count.fill_(min(filled, KEPT_LOADS) * LOAD - 0.5)

    networks = [starting(name, open_checkpoint(names[0])) for name in names]
    while filled < FIRST_LOADS:
        take()
    learners, saved = [Learner(network, kept, count) for network in networks], 0.0
    out.mkdir(exist_ok=True)
    for turn in itertools.count():
        elapsed = min(time.time() - begun, seconds)
        for i, learner in enumerate(learners):
            learner.learn(1 if i else 2, RATE * learning_rate(int(1e3 * elapsed), int(1e3 * seconds)))
        take()
        if GPU and turn % 4 == 0:
            torch.cuda.synchronize()
        if elapsed - saved > 30 or elapsed == seconds:
            saved = elapsed
            for name, learner in zip(names, learners, strict=True):
                if GPU:
                    torch.cuda.synchronize()
                save_weights(learner.average, out / f"{Path(name).stem}.safetensors", half=True)
                terms = learner.terms.cpu().numpy().round(3)
                print(f"{elapsed:.0f} s, {filled * FRAMES} frames: {name} step {learner.steps} {terms}", flush=True)
        if elapsed == seconds:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
