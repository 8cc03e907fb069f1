"""`boxdet train`."""

from argparse import Namespace
from dataclasses import replace

import cv2
import torch

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.session import find_model
from boxdet_ros.io.dataset import read_dataset
from boxdet_ros.io.files import require_new
from boxdet_ros.training.checkpoint import Checkpoint
from boxdet_ros.training.export import export
from boxdet_ros.training.network import Design, Network
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer


def _starting_network(design: Design, init: str | None) -> Network:
    if init is None:
        return Network(design, download=True)
    start = Checkpoint.load(find_model(init, ".safetensors"))
    network = Network(replace(start.design, names=design.names, imgsz=design.imgsz))
    fresh = network.state_dict()
    # Only the class outputs can differ in shape.
    network.load_state_dict({name: value if value.shape == fresh[name].shape else fresh[name] for name, value in start.groups["model"].items()})
    return network


def run(args: Namespace) -> None:
    """Train or resume, then export."""
    state = args.out / STATE_FILE
    if state.exists() and not args.resume:
        raise BoxdetError(f"{args.out} holds an earlier run; add --resume to go on with it, or name another folder")
    if args.resume and not state.exists():
        raise BoxdetError(f"{state} does not exist, so there is nothing to resume")
    if not 0 < args.lr <= 1:
        raise BoxdetError(f"--lr must be above 0 and at most 1, got {args.lr}")
    dataset = read_dataset(args.data)
    train, val = dataset.for_training()
    cv2.setNumThreads(0)
    torch.manual_seed(args.seed)
    recipe = Recipe(args.epochs, args.crop or args.imgsz, args.batch, args.lr, args.seed)
    if args.resume:
        checkpoint = Checkpoint.load(state)
        if checkpoint.design.names != dataset.names:
            raise BoxdetError(f"{state} was trained on {checkpoint.design.names}, but the dataset has {dataset.names}")
        trainer = Trainer(Network(replace(checkpoint.design, imgsz=args.imgsz)), recipe, args.out)
        trainer.resume(checkpoint)
    else:
        require_new(args.out)
        trainer = Trainer(_starting_network(Design(args.arch, args.backbone, dataset.names, args.imgsz), args.init), recipe, args.out)
        args.out.mkdir(exist_ok=True)
    network = trainer.fit(train, val)
    Checkpoint(network.design, {"model": network.state_dict()}).save(args.out / "model.safetensors")
    export(network, args.out / "model.onnx", train)
    print(f"Wrote {args.out / 'model.onnx'}")
