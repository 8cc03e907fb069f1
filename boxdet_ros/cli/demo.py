"""`boxdet demo`."""

import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from boxdet_ros.cli import detect
from boxdet_ros.cli.main import build_parser
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.io.files import require_new
from boxdet_ros.sim.demo import write_demo_bag

_FRAMES = 10
_CONFIG = "/**:\n  ros__parameters: {target_frame: base_link, fixed_frame: odom}\n"


def run(args: Namespace) -> None:
    """Render a bag, and replay it as `boxdet detect` would."""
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
    if args.out:
        print(f"Wrote the input bag, JSON, pictures and a bag of results to {args.out}")
