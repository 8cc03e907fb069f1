"""What `boxdet commission` gains on photos that it never saw. Prints Markdown rows.

python benchmarks/commissioning.py OUT [SITE ...] [--products SEED ...]

Each SITE is a YOLO folder: 15 of its photos, spread evenly, are given and the others scored. A product is a
rendered print, which is learned from one unlabelled recording of a pallet being emptied.
"""

import argparse
import itertools
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from boxdet_ros.cli.main import main as boxdet
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import Sample, read_source
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.evaluation.poses import Tally
from boxdet_ros.evaluation.scoring import examine
from boxdet_ros.evaluation.trials import look, truths
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim import props
from boxdet_ros.sim.arranging import overhead, packed_layer
from boxdet_ros.sim.loads import without
from boxdet_ros.sim.recordings import write_frames
from boxdet_ros.sim.scene import Scene, Solid, standing
from boxdet_ros.sim.shots import Shot, pinhole, shoot

_GIVEN = 15
_PRODUCT = np.array([0.3, 0.2, 0.18])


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


def emptying(product: int, seed: int) -> Iterator[Shot]:
    """A pallet of one printed product, as it is taken apart from the top in any order."""
    rng, camera = np.random.default_rng((product, seed)), pinhole(640, 480)
    places, solids = packed_layer(rng, _PRODUCT, np.array([1.2, 0.8]), 0.002, True), props.pallet(rng, 1.2, 0.8)
    for layer, (x, y, yaw) in itertools.product(range(2), places):
        pose = standing(x, y * (-1) ** layer, 0.144 + layer * _PRODUCT[2], _PRODUCT, yaw + np.pi * rng.integers(2))
        solids.append(Solid(pose, _PRODUCT, "retail", product))
    scene = Scene([*solids, props.floor(rng)], overhead(rng, camera, 0.5, 1.5, 0.15), seed)
    while True:
        yield shoot(scene, camera, "stereo", rng, rough=True)
        if not scene.cartons:
            return
        scene = without(scene, [max(scene.cartons, key=lambda carton: carton.top + 0.01 * rng.random())], rng)


def misses(model: str, shots: list[Shot]) -> str:
    """Cartons in full view with no good box, in single looks."""
    pipeline, tally = Pipeline(Settings(model=model)), Tally()
    for shot in shots:
        pipeline.tracker.reset()
        tally.add(look(pipeline, shot, None).boxes, truths(shot))
    return f"{tally.cartons - sum(error.good for error in tally.errors)} of {tally.cartons}"


def recording(product: int, out: Path) -> None:
    """One pallet is recorded; three others, in other light and from other places, are scored."""
    out.mkdir(parents=True)
    write_frames(emptying(product, 0), out / "frames")
    boxdet(["commission", str(out / "frames"), "--out", str(out / "model")])
    others = [shot for seed in (1, 2, 3) for shot in itertools.islice(emptying(product, seed), 0, None, 3)]
    print(f"Product {product}: misses went from {misses('yolo-refb', others)} to {misses(str(out / 'model'), others)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("sites", type=Path, nargs="*")
    parser.add_argument("--products", type=int, nargs="*", default=[])
    args = parser.parse_args()
    print("| Site | Photos scored | Shipped, INT8 | Commissioned, INT8 | Commissioned, fp32 | Minutes |")
    for folder in args.sites:
        photos(folder, args.out / folder.name)
    for seed in args.products:
        recording(seed, args.out / f"rendered-{seed}")
