"""`boxdet export`."""

from argparse import Namespace
from dataclasses import replace

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.detection.session import int8_twin
from boxdet_ros.io.files import require_new
from boxdet_ros.training.checkpoint import open_checkpoint, save_weights
from boxdet_ros.training.export.files import export


def run(args: Namespace) -> None:
    """Write the model, and its INT8 twin if there is data; or a checkpoint with the weights alone."""
    if args.out.suffix not in (".onnx", ".safetensors"):
        raise BoxdetError(f"--out must name a .onnx or .safetensors file, got {args.out}")
    twin = args.data and args.out.suffix == ".onnx"
    outputs = [require_new(path) for path in ([args.out, int8_twin(args.out)] if twin else [args.out])]
    network = open_checkpoint(args.checkpoint).network()
    network.design = replace(network.design, imgsz=args.imgsz or network.design.imgsz)
    if args.out.suffix == ".safetensors":
        save_weights(network, args.out, args.half)
    else:
        export(network, args.out, read_dataset(args.data, ("train",)).samples("train") if twin else [], args.half)
    print("Wrote", *outputs)
