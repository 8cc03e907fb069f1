"""What `boxdet commission` gains on photos that it never saw. Prints Markdown rows.

python benchmarks/commissioning.py OUT [SITE ...] [--recordings N]

Each SITE is a YOLO folder: 15 of its photos, spread evenly, are given and the others scored. A recording is 30
unlabelled frames of a rendered site with six products, whose model-made labels are trained on uncorrected.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from boxdet_ros.cli.main import main as boxdet
from boxdet_ros.cli.simulate import write_yolo
from boxdet_ros.datasets.labelled import Sample, read_source
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.scoring import examine
from boxdet_ros.sim.layouts import make_scene
from boxdet_ros.sim.recordings import write_frames
from boxdet_ros.sim.shots import Shot, pinhole, shoot

_GIVEN = 15


def compare(name: str, site: Path, out: Path, others: list[Sample], *options: str) -> None:
    """Commission, then score the shipped model and the new one."""
    start = time.perf_counter()
    if boxdet(["commission", str(site), "--out", str(out), *options]):
        raise SystemExit(1)
    minutes = (time.perf_counter() - start) / 60
    models = (load_detector(), load_detector(str(out)), load_detector(str(out), int8=False))
    scores = [examine(model, others, ["box"], 0.5).scores for model in models]
    cells = " | ".join(f"{100 * each.map50:.1f} / {100 * each.map50_95:.1f}" for each in scores)
    print(f"| {name} | {len(others)} | {cells} | {minutes:.1f} |")


def photos(site: Path, out: Path) -> None:
    """A site with labels."""
    samples = read_source(site)
    given = [samples[i] for i in np.linspace(0, len(samples) - 1, _GIVEN).round().astype(int)]
    (out / "given").mkdir(parents=True)
    for sample in given:
        shutil.copy(sample.image, out / "given")
        shutil.copy(site / "labels" / f"{sample.image.stem}.txt", out / "given")
    compare(site.name, out / "given", out / "model", [sample for sample in samples if sample not in given])


def site_shot(site: int, number: int) -> Shot:
    """A pallet of the site's products, in the site's light."""
    rng, camera = np.random.default_rng((site, number)), pinhole(640, 480)
    scene = make_scene(("pallet", "mixed")[number % 2], rng, camera)
    solids = [replace(solid, look=6 * site + solid.look % 6) for solid in scene.solids]
    return shoot(replace(scene, solids=solids, seed=site), camera, "tof", rng)


def recording(site: int, out: Path) -> None:
    """A site without."""
    out.mkdir(parents=True)
    write_frames((site_shot(site, number) for number in range(30)), out / "frames")
    write_yolo((site_shot(site, number) for number in range(30, 90)), out / "others", outlines=True)
    boxdet(["commission", str(out / "frames"), "--out", str(out / "labelled")])
    compare(out.name, out / "labelled/dataset", out / "model", read_source(out / "others"), "--steps", "200")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("sites", type=Path, nargs="*")
    parser.add_argument("--recordings", type=int, default=0)
    args = parser.parse_args()
    print("| Site | Photos scored | Shipped, INT8 | Commissioned, INT8 | Commissioned, fp32 | Minutes |")
    for folder in args.sites:
        photos(folder, args.out / folder.name)
    for seed in range(1, args.recordings + 1):
        recording(seed, args.out / f"rendered-{seed}")
