"""Time commands from start to exit, and the trainer beside its peer. Part of all.sh."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from commissioning import emptying
from frames import flickering, pallets

from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.sim.recordings import write_frames
from boxdet_ros.sim.shots import Shot

_IMGSZ, _BATCH, _STEPS = 416, 16, 10


def boxdet(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "boxdet_ros", *map(str, arguments)]
    # A child's peak starts at its parent's, so a small process stands between.
    count = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
    count += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    peak = subprocess.run([sys.executable, "-Sc", count, *command], check=True, capture_output=True).stdout
    return time.perf_counter() - start, int(peak) / 1000


@contextmanager
def _bag(shots: list[Shot], count: int) -> Iterator[Path]:
    """These, round and round, at 30 Hz."""
    with tempfile.TemporaryDirectory() as scratch:
        views = ((shot.color, shot.depth_mm, shot.scene.world_from_camera) for shot in islice(cycle(shots), count))
        write_camera_bag(bag := Path(scratch, "bag"), shots[0].camera, views, 30.0)
        yield bag


def commands(folder: Path) -> None:
    """Leaves a rendered dataset in `folder`."""

    def row(name: str, *arguments: object) -> None:
        print("| {} | {:.2f} | {:.0f} |".format(name, *boxdet(*arguments)))

    boxdet("simulate", folder / "one", "--count", 1)
    boxdet("detect", folder / "one")
    print("\n| Command | Seconds | Peak MB |\n|---|---|---|")
    row("`--help`", "--help")
    row("`detect`, one frame", "detect", folder / "one")
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "cache")):
        row("The same, with nothing compiled yet", "detect", folder / "one")
    small, large = pallets(640, 480, 4), pallets(1280, 720, 4)
    for shots, seconds, still in ((small, 10, False), (large, 10, False), (large, 10, True), (large, 40, False)):
        views = [each for shot in shots for each in ([shot] * 2 if still else flickering(shot)) * 15]
        name = f"`detect --json`, {seconds} s of {shots[0].camera.width}x{shots[0].camera.height}{', still' * still}"
        with _bag(views, 30 * seconds) as bag:
            row(name, "detect", bag, "--json", bag.with_suffix(".jsonl"))
    *picks, empty = emptying(0, 0)
    for times in (1, 10):
        with _bag([empty], 30 * times) as bag:
            row(f"`setup`, {times} s of 640x480", "setup", bag, "--out", bag.with_name("out"))
        with _bag([shot for shot in picks for _ in range(3 * times)], count := 3 * times * len(picks)) as bag:
            name = f"`commission --labels-only`, {len(picks) - 1} picks in {count} frames"
            row(name, "commission", bag, "--labels-only", "--out", bag.with_name("out"))
        write_frames(islice(cycle(picks), 10 * times), frames := folder / f"page{times}")
        row(
            f"`detect --out`, {10 * times} frames with their page",
            "detect",
            frames,
            "--out",
            frames.with_suffix(".out"),
        )
    count = _BATCH * _STEPS
    row("`simulate`, 50 RGB-D frames of 640x480", "simulate", folder / "frames", "--count", 50)
    row(f"`simulate --format yolo`, {count} pictures", "simulate", folder / "set", "--format", "yolo", "--count", count)
    row("`eval` of those", "eval", folder / "set")


def training(folder: Path) -> None:
    """YOLO11n on one core, from files, with augmentation."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    import torch
    from peers import yolo_training

    from boxdet_ros.datasets.labelled import read_source
    from boxdet_ros.training.networks.network import Design, Network
    from boxdet_ros.training.trainer import Recipe, Trainer

    torch.set_num_threads(1)
    samples, network = read_source(folder / "set"), Network(Design("yolo11n", None, ["box"], _IMGSZ))
    for steps in (2, _STEPS):  # the first is a warm-up
        trainer = Trainer(network, Recipe(1, _IMGSZ, _BATCH, 0.002, 0, steps=steps), folder)
        start = time.perf_counter()
        trainer.fit(samples, [])
    ours = _BATCH * _STEPS / (time.perf_counter() - start)
    (folder / "data.yaml").write_text(f"{{path: {folder}, names: [box], train: set/images, val: set/images}}")
    theirs = yolo_training(folder / "data.yaml", _IMGSZ, _BATCH)
    print(f"\n| Training YOLO11n at {_IMGSZ} px, batch {_BATCH}, one core | Images/s |\n|---|---|")
    print(f"| Ultralytics | {theirs:.1f} |\n| boxdet | {ours:.1f} ({ours / theirs:.1f}x) |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        commands(Path(work))
        training(Path(work))
