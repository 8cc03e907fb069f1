"""`boxdet train`."""

from argparse import Namespace

import cv2

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.io.files import require_new
from boxdet_ros.training.checkpoint import open_checkpoint, save_weights, starting_network
from boxdet_ros.training.export.files import export
from boxdet_ros.training.networks.network import Design
from boxdet_ros.training.ranks import joined, rank
from boxdet_ros.training.trainer import STATE_FILE, Recipe, Trainer


@joined()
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
    recipe = Recipe(args.epochs, args.crop or args.imgsz, args.batch, args.lr, args.seed, True, args.freeze, args.steps)
    if args.resume:
        trainer = Trainer.resumed(recipe, args.out, dataset.names, args.imgsz)
    else:
        require_new(args.out)
        if args.freeze and not (args.init or args.backbone):
            raise BoxdetError("--freeze would keep a backbone that has learned nothing; add --init or --backbone")
        start = open_checkpoint(args.init) if args.init else None
        base = start.design if start else Design("yolo-refb", None, [], 0)
        # With no polygons to learn from, inherited rotated boxes would drift.
        rotated = args.rotated or (base.rotated and any(sample.outlines for sample in train))
        # Outlines are those of cartons, so other classes do not inherit them.
        outlines = (base.outlines or any(sample.rgbd for sample in train)) and len(dataset.names) == 1
        arch, backbone = args.arch or base.arch, args.backbone or base.backbone
        if outlines and not backbone:
            print("Training on colour alone. To read depth and draw outlines, add --backbone or --init yolo-refb.")
            outlines = False
        design = Design(arch, backbone, dataset.names, args.imgsz, rotated, outlines)
        trainer = Trainer(starting_network(design, start, args.seed), recipe, args.out)
        args.out.mkdir(exist_ok=True)
    network = trainer.fit(train, val)
    if rank():
        return
    save_weights(network, args.out / "model.safetensors")
    export(network, args.out / "model.onnx", train)
    print(f"Wrote {args.out / 'model.onnx'}")
