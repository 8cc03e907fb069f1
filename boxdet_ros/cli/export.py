"""`boxdet export`."""

from argparse import Namespace
from dataclasses import replace

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.session import find_model, int8_twin
from boxdet_ros.io.dataset import read_dataset
from boxdet_ros.io.files import require_new
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.export import export


def run(args: Namespace) -> None:
    """Write the model, and its INT8 twin if there is data."""
    if args.out.suffix != ".onnx":
        raise BoxdetError(f"--out must name a .onnx file, got {args.out}")
    outputs = [require_new(path) for path in ([args.out, int8_twin(args.out)] if args.data else [args.out])]
    network = Checkpoint.load(find_model(args.checkpoint, ".safetensors")).network()
    network.design = replace(network.design, imgsz=args.imgsz or network.design.imgsz)
    export(network, args.out, read_dataset(args.data, ("train",)).samples("train") if args.data else [])
    print("Wrote", *outputs)
