"""Arguments of every subcommand. A subcommand's module is imported only when it runs, so `--help` is instant."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from boxdet_ros import __version__
from boxdet_ros.core.errors import BoxdetError

_REMEDIES = {
    "pydantic": "requirements/install.sh with ROS, else pip install .",  # ROS has version 1, or none
    "open3d": "pip install '.[view]'",
} | dict.fromkeys(("torch", "timm", "onnx", "safetensors", "matplotlib", "scikit_posthocs"), "pip install '.[train]'")
_DATA = "a dataset YAML, a YOLO, COCO or CVAT export, or a labelled frame folder"
_LAYOUTS = ["pallet", "mixed", "conveyor", "floor", "close", "wall", "store", "doorstep", "room"]
_LAYOUTS += ["tote", "heap", "table", "belt"]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _natural(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    if min(_count(width), _count(height)) < 64:
        raise argparse.ArgumentTypeError(f"expected at least 64x64, got {text!r}")
    return int(width), int(height)


def _side(text: str) -> int:
    if _count(text) % 32 or not 64 <= int(text) <= 2048:
        raise argparse.ArgumentTypeError(f"expected a multiple of 32 from 64 to 2048, got {text!r}")
    return int(text)


def _add_model_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", metavar="NAME|FILE", help="a shipped model or an ONNX file (default: yolo-refb)")
    command.add_argument("--device", help="auto (default), cpu, cuda or tensorrt")
    command.add_argument("--min-score", type=float, metavar="S", help="lowest detection score kept")
    command.add_argument("--threads", type=int, metavar="N", help="CPU threads for the network")


def _add_topic_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--color-topic", metavar="TOPIC", help="for a bag with several cameras")
    command.add_argument("--depth-topic", metavar="TOPIC", help="for a bag with several cameras")


def _add_input_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "input", type=Path, metavar="INPUT", help="a bag, a frame folder, an organized cloud or photos"
    )
    command.add_argument(
        "--rois", type=Path, metavar="FILE", help='{"NAME": [[x1,y1,x2,y2], ...]}, in place of the network'
    )
    command.add_argument("--config", type=Path, metavar="YAML", help="the node's parameter file")
    _add_topic_options(command)
    _add_model_options(command)


def build_parser() -> argparse.ArgumentParser:
    """The whole command line."""
    parser = argparse.ArgumentParser(prog="boxdet", description="Find cardboard boxes in RGB-D frames.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    command = add("demo", "Find the boxes in a rendered scene and print them; then empty a rendered pallet.")
    command.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="also write the input bag, JSON, pictures, a result bag and an animation",
    )

    command = add("detect", "Find boxes in a bag, a frame folder, an organized cloud or photos.")
    _add_input_options(command)
    command.add_argument("--json", type=Path, metavar="FILE", help="write one JSON record a frame")
    command.add_argument("--out", type=Path, metavar="DIR", help="write one picture a frame, and report.html")
    command.add_argument("--bag", type=Path, metavar="OUT", help="write the node's output topics as a rosbag2 (MCAP)")
    command.add_argument("--overwrite", action="store_true", help="replace the results of an earlier run")

    command = add("setup", "Learn an empty station and write DIR/params.yaml; or calibrate the camera to the arm.")
    command.add_argument("input", type=Path, nargs="?", metavar="INPUT", help="a short bag or a frame folder")
    command.add_argument("--out", type=Path, metavar="DIR", help="a new folder")
    command.add_argument("--camera", metavar="PRESET", help="look through a live camera, named as for `camera:=`")
    command.add_argument("--config", type=Path, metavar="YAML", help="parameters to start from, such as the gripper's")
    command.add_argument("--hand-eye", action="store_true", help="find the camera's transform from a bag of one carton")
    command.add_argument("--base-frame", default="base_link", metavar="FRAME", help="hand-eye: default base_link")
    command.add_argument("--hand-frame", default="tool0", metavar="FRAME", help="hand-eye: default tool0")
    _add_topic_options(command)
    _add_model_options(command)

    command = add("view", "Show one frame's cloud, cuboids and grasps in 3D, or save them as PLY.")
    _add_input_options(command)
    command.add_argument("--frame", metavar="NAME", help="the frame to show (default: the first)")
    command.add_argument("--ply", type=Path, metavar="FILE", help="save in place of opening a window")

    command = add("simulate", "Render scenes with exact truth.")
    command.add_argument("out", type=Path, metavar="OUT", help="a new folder")
    command.add_argument(
        "--format",
        choices=["frames", "rgbd", "yolo", "yolo-seg", "flaws", "bag"],
        default="frames",
        help="default: frames",
    )
    command.add_argument(
        "--layout",
        nargs="+",
        choices=_LAYOUTS,
        help="default: each in turn",
    )
    command.add_argument("--sensor", choices=["stereo", "tof", "scanner"], default="stereo", help="default: stereo")
    command.add_argument("--count", type=_count, default=30, metavar="N", help="frames to render (default: 30)")
    command.add_argument("--size", type=_size, default=(640, 480), metavar="WxH", help="default: 640x480")
    command.add_argument("--seed", type=_natural, default=0, help="default: 0")
    for name, summary in (
        ("faces", "labelled photos to cut carton faces from"),
        ("card", "photos of plain cardboard"),
        ("backgrounds", "carton-free photos"),
    ):
        command.add_argument(f"--{name}", type=Path, nargs="+", default=[], metavar="PHOTOS", help=summary)

    command = add("train", "Train a detector. Leaves DIR/model.onnx.")
    command.add_argument("data", type=Path, metavar="DATA", help=_DATA)
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument(
        "--arch", help="yolo-refb (default), rew-yolo, yolo11n, efficientdet-d0, merge-yolo or yolo11n-fod"
    )
    command.add_argument("--rotated", action="store_true", help="also learn rotated boxes, from polygon labels")
    command.add_argument(
        "--backbone", metavar="TIMM_NAME", help="an ImageNet-pretrained backbone in place of the paper's"
    )
    command.add_argument(
        "--init",
        metavar="NAME|FILE",
        help="start from a shipped model or a checkpoint, and by default take its network",
    )
    command.add_argument("--epochs", type=_count, default=100, metavar="N", help="default: 100")
    command.add_argument("--steps", type=_count, metavar="N", help="train this many batches, in place of --epochs")
    command.add_argument("--freeze", action="store_true", help="keep the backbone as it starts")
    command.add_argument(
        "--imgsz", type=_side, default=512, metavar="S", help="longer side of the network's input (default: 512)"
    )
    command.add_argument("--crop", type=_side, metavar="S", help="side of the training window (default: --imgsz)")
    command.add_argument("--batch", type=_count, default=8, metavar="N", help="default: 8")
    command.add_argument("--lr", type=float, default=0.002, help="peak learning rate (default: 0.002)")
    command.add_argument("--seed", type=_natural, default=0, help="default: 0")
    command.add_argument("--resume", action="store_true", help="go on from DIR's checkpoint")

    command = add("export", "Write a checkpoint as ONNX, and with --data as INT8 ONNX too.")
    command.add_argument(
        "checkpoint", metavar="CHECKPOINT", help="a .safetensors file, a training folder or a shipped model"
    )
    command.add_argument("--out", type=Path, required=True, metavar="FILE", help="NAME.onnx, or NAME.safetensors")
    command.add_argument("--half", action="store_true", help="store the weights in 16 bits, for half the file size")
    command.add_argument("--data", type=Path, metavar="DATA", help="photos or frames that calibrate INT8")
    command.add_argument("--imgsz", type=_side, metavar="S", help="default: as trained")

    command = add("eval", "Score a model on labelled photos, or the whole pipeline on labelled RGB-D frames.")
    command.add_argument("data", type=Path, metavar="DATA", help=f"{_DATA}; or a folder of frame folders")
    command.add_argument("--config", type=Path, metavar="YAML", help="the node's parameter file")
    command.add_argument(
        "--split", choices=["train", "val", "test"], default="val", help="of a dataset YAML (default: val)"
    )
    command.add_argument("--fp32", action="store_true", help="do not use the model's INT8 twin")
    command.add_argument("--json", type=Path, metavar="FILE", help="also write the figures")
    command.add_argument("--out", type=Path, metavar="DIR", help="draw precision-recall curves and the worst errors")
    _add_model_options(command)

    command = add("explain", "Draw Grad-CAM heat maps of what a model's detections rest on.")
    command.add_argument("photos", type=Path, metavar="PHOTOS", help="a photo, a folder of them, or a frame folder")
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--model", metavar="NAME|FILE", help="a shipped model, a training folder or a checkpoint")
    command.add_argument("--min-score", type=float, metavar="S", help="lowest score that is explained")

    command = add(
        "commission",
        "Fit the model to a site from about 15 labelled photos, or a recording of picks. Leaves DIR/model.onnx.",
    )
    command.add_argument(
        "site", type=Path, metavar="SITE", help=f"{_DATA}; or an RGB-D recording of a load being emptied"
    )
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.add_argument("--classes", nargs="+", default=[], metavar="NAME", help="the labels that are cartons")
    command.add_argument("--steps", type=_count, default=600, metavar="N", help="batches to train (default: 600)")
    command.add_argument("--imgsz", type=_side, metavar="S", help="default: the model's")
    command.add_argument("--resume", action="store_true", help="go on from DIR's checkpoint")
    command.add_argument("--study", action="store_true", help="compare five ways of training; repeat it to resume")
    command.add_argument("--sizes", type=_count, nargs="+", metavar="N", help="study: numbers of training photos")
    command.add_argument("--folds", type=_count, default=5, metavar="K", help="study: default 5")
    command.add_argument(
        "--labels-only", action="store_true", help="recording: write labels and sizes, and do not train"
    )
    command.add_argument("--config", type=Path, metavar="YAML", help="the node's parameter file")
    command.add_argument(
        "--frames", type=_count, default=15, metavar="N", help="recording with no picks: frames to label (default: 15)"
    )
    _add_topic_options(command)
    _add_model_options(command)

    command = add("doctor", "Check the install, and a bag, a frame folder or a live camera; give each fault's remedy.")
    command.add_argument("input", type=Path, nargs="?", metavar="INPUT", help="a bag or a frame folder")
    command.add_argument("--camera", metavar="PRESET", help="listen to a live camera, named as for `camera:=`")
    command.add_argument("--config", type=Path, metavar="YAML", help="the node's parameter file")
    _add_topic_options(command)
    _add_model_options(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. A fault that the user can put right gives one message and exit status 1."""
    args = build_parser().parse_args(argv)
    try:
        importlib.import_module(f"boxdet_ros.cli.{args.command}").run(args)
    except (BoxdetError, OSError) as error:
        print(f"boxdet: {error}", file=sys.stderr)
        return 1
    except ImportError as error:
        if error.name not in _REMEDIES:
            raise
        remedy = _REMEDIES[error.name]
        print(f"boxdet: {args.command} needs {error.name} ({error}); in the checkout, run: {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
