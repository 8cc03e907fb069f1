"""Time commands from start to exit, with Numba's cache warm, and the trainer beside its peer. Part of all.sh."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from frames import pallets

from boxdet_ros.io.outputs.camera_bag import write_camera_bag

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


def commands(folder: Path) -> None:
    """Leaves a rendered dataset in `folder`."""

    def row(name: str, *arguments: object) -> None:
        print("| {} | {:.2f} | {:.0f} |".format(name, *boxdet(*arguments)))

    boxdet("simulate", folder / "one", "--count", 1)
    boxdet("detect", folder / "one")
    print("\n| Command | Seconds | Peak MB |\n|---|---|---|")
    row("`--help`", "--help")
    row("`detect`, one frame", "detect", folder / "one")
    for (width, height), seconds in (((640, 480), 10), ((1280, 720), 10), ((1280, 720), 40)):
        shots = pallets(width, height, 4)
        views = [(shot.color, shot.depth_mm, shot.scene.world_from_camera) for shot in shots for _ in range(30)]
        with tempfile.TemporaryDirectory() as scratch:
            write_camera_bag(bag := Path(scratch, "bag"), shots[0].camera, islice(cycle(views), 30 * seconds), 30.0)
            name = f"`detect --json`, {seconds} s of {width}x{height} at 30 Hz"
            row(name, "detect", bag, "--json", Path(scratch, "out.jsonl"))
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
