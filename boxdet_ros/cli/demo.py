"""`boxdet demo`."""

import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from boxdet_ros.cli import detect
from boxdet_ros.cli.main import build_parser
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.evaluation.unloading import steps
from boxdet_ros.io.files import require_new
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.demo import write_demo_bag
from boxdet_ros.sim.loads import in_view, with_sheets
from boxdet_ros.sim.shots import pinhole

_FRAMES = 10
_PALLET_SEED = 1
_CONFIG = "/**:\n  ros__parameters: {target_frame: base_link, fixed_frame: odom}\n"


def _empty_a_pallet(out: Path | None) -> None:
    camera, rng, pictures = pinhole(640, 480), np.random.default_rng(_PALLET_SEED), []
    print("\nA pallet, pick by pick:")
    for shot, result, took, unsafe in steps(
        Pipeline(), with_sheets(in_view("pallet", camera, rng), rng), camera, "stereo", rng
    ):
        words = f"scene: {result.scene}"
        if took and took.is_carton:
            box = result.boxes[0]
            size = " x ".join(f"{1e3 * edge:.0f}" for edge in box.size)
            words = f"pick {box.id}: {size} mm, height {box.size_source[2]}"
        print(" ", words + ", which is UNSAFE" * unsafe)
        if out:
            picture = draw_overlay(shot.color, result, camera)
            cv2.putText(picture, words, (12, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2, cv2.LINE_AA)
            pictures.append(PIL.Image.fromarray(picture).quantize(64, dither=PIL.Image.Dither.NONE))
    if out:
        pictures[0].save(out / "pallet.gif", save_all=True, append_images=pictures[1:], duration=700, loop=0)


def run(args: Namespace) -> None:
    """Render a bag, and replay it as `boxdet detect` would; then run the closed loop."""
    announce_compiling(lambda notice: print(notice, file=sys.stderr))
    with tempfile.TemporaryDirectory() as scratch:
        folder = require_new(args.out) if args.out else Path(scratch)
        folder.mkdir(exist_ok=True)
        write_demo_bag(folder / "input_bag", "floor", _FRAMES)
        (folder / "params.yaml").write_text(_CONFIG)
        outputs = {
            "config": "params.yaml",
            **({"json": "boxes.jsonl", "out": "pictures", "bag": "boxes_bag"} if args.out else {}),
        }
        replay = build_parser().parse_args(
            ["detect", *(f"--{key}={folder / name}" for key, name in outputs.items()), "--", str(folder / "input_bag")]
        )
        replay.command = "demo"
        detect.run(replay)
    _empty_a_pallet(args.out)
    if args.out:
        print(f"Wrote the input bag, JSON, pictures, a bag of results and pallet.gif to {args.out}")
