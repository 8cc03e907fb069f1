"""`boxdet train`."""

from argparse import Namespace
from dataclasses import replace

import cv2

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.dataset import read_dataset
from boxdet_ros.io.files import require_new
from boxdet_ros.training.checkpoint import Checkpoint, starting_network
from boxdet_ros.training.export import export
from boxdet_ros.training.network import Design, Network
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer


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
    recipe = Recipe(args.epochs, args.crop or args.imgsz, args.batch, args.lr, args.seed)
    if args.resume:
        checkpoint = Checkpoint.load(state)
        if checkpoint.design.names != dataset.names:
            raise BoxdetError(f"{state} was trained on {checkpoint.design.names}, but the dataset has {dataset.names}")
        trainer = Trainer(Network(replace(checkpoint.design, imgsz=args.imgsz)), recipe, args.out)
        trainer.resume(checkpoint)
    else:
        require_new(args.out)
        trainer = Trainer(
            starting_network(Design(args.arch, args.backbone, dataset.names, args.imgsz), args.init, args.seed),
            recipe,
            args.out,
        )
        args.out.mkdir(exist_ok=True)
    network = trainer.fit(train, val)
    Checkpoint(network.design, {"model": network.state_dict()}).save(args.out / "model.safetensors")
    export(network, args.out / "model.onnx", train)
    print(f"Wrote {args.out / 'model.onnx'}")
