"""`boxdet simulate`: write rendered scenes as a frame folder, a YOLO dataset or a bag."""

import itertools
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from rich.progress import track

from boxdet_ros.core.arrays import Array
from boxdet_ros.datasets.labelled import format_labels, load_labelled, read_source
from boxdet_ros.io.files import read_photo, require_new, write_image
from boxdet_ros.sim.closeups import Cutout, closeups, cut_out
from boxdet_ros.sim.layouts import LAYOUTS, make_scene
from boxdet_ros.sim.recordings import write_bag, write_frames, write_rgbd
from boxdet_ros.sim.shots import Shot, pinhole, random_shot, sweep
from boxdet_ros.sim.textures import Photos
from boxdet_ros.sim.variety import training_frame

_MIN_FACE_PX = 56
_FACES_A_PHOTO = 6
_INSPECTORS = {"damage": ["tear", "scratch", "broken"], "foreign-objects": ["foreign_object"]}
_FLAW_VIEW = (960, 720)
_DEFAULT_LAYOUTS = {
    "bag": ["floor"],
    "flaws": ["pallet", "mixed", "wall", "close", "table", "store", "tote", "doorstep", "table"],
    "frames": ["pallet", "mixed", "conveyor", "floor", "close", "wall"],
}


def carton_faces(sources: list[Path]) -> list[Array]:
    """The larger labelled rectangles of these photos."""
    faces = []
    for sample in (sample for source in sources for sample in read_source(source)):
        photo = read_photo(sample.image)
        boxes = (sample.xyxy * (photo.shape[1::-1] * 2)).round().astype(int)
        large = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _MIN_FACE_PX][:_FACES_A_PHOTO]
        faces += [photo[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].copy() for x1, y1, x2, y2 in large]
    return faces


def whole_photos(sources: list[Path]) -> list[Array]:
    """Every photo."""
    return [read_photo(sample.image) for source in sources for sample in read_source(source)]


def write_yolo(shots: Iterable[Shot], out: Path, outlines: bool) -> None:
    """`images/` and `labels/`, with polygons or boxes."""
    for folder in ("images", "labels"):
        (out / folder).mkdir(parents=True)
    for i, shot in enumerate(shots):
        write_image(out / "images" / f"{i:06}.jpg", shot.color)
        shapes = [carton.outline for carton in shot.cartons if carton.labelled] if outlines else list(shot.rois)
        shapes = [shape.reshape(-1, 2) / shot.color.shape[1::-1] for shape in shapes]
        (out / "labels" / f"{i:06}.txt").write_text(format_labels(shapes, [0] * len(shapes)))


def _cutouts(sources: list[Path], rng: np.random.Generator) -> list[Cutout]:
    cuts = []
    for sample in (sample for source in sources for sample in read_source(source)):
        photo, labels = load_labelled(sample, [])
        found = (cut_out(photo, *pair, rng) for pair in zip(labels.xyxy, labels.upright.corners, strict=True))
        cuts += [cut for cut in found if cut is not None][:_FACES_A_PHOTO]
    return cuts


def write_flaws(pictures: Iterable[tuple[Array, dict[str, list[Array]]]], out: Path) -> None:
    """The same pictures as two datasets, so that each inspector learns to pass over what the other looks for."""
    for name, classes in _INSPECTORS.items():
        for folder in ("images", "labels"):
            (out / name / folder).mkdir(parents=True)
        (out / name / "classes.txt").write_text("\n".join(classes) + "\n")
    for i, (image, found) in enumerate(pictures):
        for name, classes in _INSPECTORS.items():
            shapes = [box.reshape(2, 2) / image.shape[1::-1] for kind in classes for box in found[kind]]
            numbers = [number for number, kind in enumerate(classes) for _ in found[kind]]
            write_image(out / name / "images" / f"{i:06}.jpg", image)
            (out / name / "labels" / f"{i:06}.txt").write_text(format_labels(shapes, numbers))


def run(args: Namespace) -> None:
    """Render `args.count` scenes, or for a bag that many views of one scene."""
    cv2.setNumThreads(1)
    out, camera = require_new(args.out), pinhole(*args.size)
    photos = Photos(carton_faces(args.faces), whole_photos(args.card), whole_photos(args.backgrounds))
    layouts = args.layout or _DEFAULT_LAYOUTS.get(args.format, list(LAYOUTS))
    if args.format == "bag":
        scene = make_scene(layouts[0], np.random.default_rng((args.seed, 0)), camera)
        write_bag(track(sweep(scene, camera, args.sensor, args.count, photos), "Rendering", args.count), camera, out)
    elif args.format == "frames":
        indices = track(range(args.count), "Rendering")
        write_frames(
            (random_shot(layouts[i % len(layouts)], camera, args.sensor, (args.seed, i), photos) for i in indices), out
        )
    elif args.format == "rgbd":
        lens = pinhole(camera.width, camera.height, np.random.default_rng(args.seed).uniform(0.5, 1.25))
        indices = track(range(args.count), "Rendering")
        write_rgbd((training_frame(layouts[i % len(layouts)], lens, (args.seed, i), photos) for i in indices), out)
    elif args.format == "flaws":
        rng, lens = np.random.default_rng(args.seed), pinhole(*_FLAW_VIEW)
        shots = (random_shot(layouts[i % len(layouts)], lens, None, (args.seed, i), photos) for i in itertools.count())
        pictures = itertools.islice(closeups(shots, _cutouts(args.faces, rng), photos, rng), args.count)
        write_flaws(track(pictures, "Rendering", args.count), out)
    else:
        # Labels need no calibration, so each picture gets a lens of its own.
        lenses = enumerate(track(np.random.default_rng(args.seed).uniform(0.55, 1.3, args.count), "Rendering"))
        write_yolo(
            (
                random_shot(
                    layouts[i % len(layouts)], pinhole(camera.width, camera.height, lens), None, (args.seed, i), photos
                )
                for i, lens in lenses
            ),
            out,
            args.format == "yolo-seg",
        )
    print(f"Wrote {args.count} frames to {out}")
