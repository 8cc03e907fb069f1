"""Labelled photos: a dataset YAML, a YOLO folder, a COCO or CVAT export, or a frame folder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.detections import Detections, enclosing_rectangles
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.datasets.annotations import find_annotations, read_annotations
from boxdet_ros.datasets.outlined import LABELS_FILE, FrameLabels, read_frame_labels
from boxdet_ros.detection.inputs import Depth
from boxdet_ros.io.files import list_images, read_image, read_mapping, read_photo, read_text
from boxdet_ros.io.sources.folders import folder_calibration, is_frame_folder, named_images

SPLITS = ("train", "val", "test")
_CLASS_LISTS = ("obj.names", "labels/classes.txt", "classes.txt")
_HELD_OUT_EVERY = 10
_MAX_CLASSES = 10_000
_MAX_COORDINATE = 1.5  # tools let a box run a little over the border; far more means pixels


@dataclass(frozen=True, eq=False)
class Rgbd:
    """What a frame has beyond a photo. `regions` is the simulator's exact map of cartons and faces."""

    depth: Path
    focal_px: float
    labels: FrameLabels
    regions: Path | None


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo and its labels: `xyxy` (N, 4) as shares of the image's sides, and `classes` (N,).

    `outlines` has the (K, 2) convex hull of each label that is a polygon, by its row. `weight` is how often an epoch
    shows the photo. In an `incomplete` photo, unlabelled objects are expected; with `faces`, labels mark front faces.
    """

    image: Path
    xyxy: Array
    classes: Array
    outlines: dict[int, Array] = field(default_factory=dict)
    weight: float = 1.0
    incomplete: bool = False
    faces: bool = False
    rgbd: Rgbd | None = None

    @property
    def shapes(self) -> list[Array]:
        """Each label's outline, or the corners of its box."""
        corners = self.xyxy[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        return [self.outlines.get(row, box) for row, box in enumerate(corners)]


@dataclass(frozen=True)
class Dataset:
    """Class names, and for each split its sources (such as sites) with their samples."""

    names: list[str]
    splits: dict[str, dict[str, list[Sample]]]

    def samples(self, split: str) -> list[Sample]:
        """All sources of a split together."""
        return [sample for source in self.splits.get(split, {}).values() for sample in source]

    def for_training(self) -> tuple[list[Sample], list[Sample]]:
        """Training and validation samples. With no validation split, every tenth photo is held out."""
        train, val = self.samples("train"), self.samples("val")
        if not val:
            val = train[::_HELD_OUT_EVERY]
            train = [sample for i, sample in enumerate(train) if i % _HELD_OUT_EVERY]
        if not any(len(sample.classes) for sample in train):
            raise BoxdetError("the training split has no labelled object; expected labels/NAME.txt for images/NAME.jpg")
        return train, val


def _labels(rows: Iterable[tuple[int, list[float]]]) -> tuple[Array, Array, dict[int, Array]]:
    """`xyxy`, classes and outlines from each label's class and x y pairs. What has no area in the image is dropped."""
    boxes: list[tuple[float, ...]] = []
    classes, outlines = [], {}
    for label, pairs in rows:
        values = [min(max(value, 0.0), 1.0) for value in pairs]
        box = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        if box[2] > box[0] and box[3] > box[1]:
            if len(values) > 4:
                outlines[len(boxes)] = cv2.convexHull(np.array(values, np.float32).reshape(-1, 2))[:, 0]
            boxes.append(box)
            classes.append(label)
    return np.array(boxes, np.float32).reshape(-1, 4), np.array(classes, np.int64), outlines


def parse_labels(text: str, origin: str) -> tuple[Array, Array, dict[int, Array]]:
    """Rows of `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...` (a polygon) to `xyxy`, classes and outlines."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            label, *values = map(float, words)
        except ValueError:
            raise BoxdetError(
                f"{origin}:{number}: expected numbers split by spaces, got {line.strip()[:60]!r}"
            ) from None
        if not (0 <= label < _MAX_CLASSES and label.is_integer()) or len(values) < 4 or len(values) % 2:
            raise BoxdetError(f"{origin}:{number}: expected a class number, then cx cy w h or a polygon's x y pairs")
        if not all(abs(value) <= _MAX_COORDINATE for value in values):
            raise BoxdetError(f"{origin}:{number}: coordinates must be shares of the image (0 to 1), not pixels")
        if len(values) == 4:
            x, y, width, height = values
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        rows.append((int(label), values))
    return _labels(rows)


def format_labels(shapes: Iterable[Array], classes: Iterable[int]) -> str:
    """A label file. Each shape is a polygon (K, 2) or a box's two corners (2, 2), as shares of the image."""
    rows = (shape if len(shape) > 2 else np.array([shape.mean(axis=0), shape[1] - shape[0]]) for shape in shapes)
    return "".join(
        f"{label} {' '.join(f'{value:.5f}' for value in row.ravel().tolist())}\n"
        for label, row in zip(classes, rows, strict=True)
    )


def _sample(image: Path) -> Sample:
    folders = list(image.parent.parts)
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
    for labels in (Path(*folders, image.stem + ".txt"), image.with_suffix(".txt")):
        if labels.exists():
            return Sample(image, *parse_labels(read_text(labels), str(labels)))
    return Sample(image, *_labels([]))


def _listed_image(listing: Path, line: str) -> Path:
    # CVAT starts each line with a folder `data/` that its export lacks.
    line = line.replace("\\", "/")
    return path if (path := listing.parent / line).exists() else listing.parent / line.removeprefix("data/")


def _images_below(folder: Path) -> Iterator[Path]:
    yield from list_images(folder)
    for part in sorted(folder.iterdir()):
        if part.is_dir() and not part.name.startswith("."):
            yield from _images_below(part)


def _lens(folder: Path) -> tuple[Array, float]:
    """The image's size (2,) and the focal length. The simulator's own file needs no checks, and so no pydantic."""
    if named_images(folder, "_regions"):
        camera = Camera(**read_mapping(folder / "camera.json"))
    elif any((camera := folder_calibration(folder).camera).distortion):
        raise BoxdetError(f"{folder}: labelled frames must be rectified, but its calibration has distortion")
    return np.array([camera.width, camera.height]), camera.fx


def _read_frames(folder: Path) -> list[Sample]:
    samples = []
    size, focal_px = _lens(folder)
    colors, depths, regions = (named_images(folder, ending) for ending in ("_color", "_depth", "_regions"))
    for name, labels in read_frame_labels(folder).items():
        if name not in colors or name not in depths:
            raise BoxdetError(f"{folder / LABELS_FILE} lists {name!r}, but {name}_color or {name}_depth is missing")
        shapes = (np.concatenate(c.outlines) / size for c in labels.cartons if c.state != "sliver" and c.outlines)
        rgbd = Rgbd(depths[name], focal_px, labels, regions.get(name))
        rows = _labels((0, shape.ravel().tolist()) for shape in shapes)
        samples.append(Sample(colors[name], *rows, incomplete=not labels.complete, rgbd=rgbd))
    if not samples:
        raise BoxdetError(f"{folder / LABELS_FILE} lists no frame")
    return samples


def is_labelled_frames(path: Path) -> bool:
    """Whether it is a frame folder with a `labels.json`."""
    return (path / LABELS_FILE).exists() and is_frame_folder(path)


def read_source(path: Path) -> list[Sample]:
    """A folder with images at any depth (or its `images/`), a labelled frame folder, or a file that lists images."""
    if is_labelled_frames(path):
        return _read_frames(path)
    if path.is_file():
        images = [_listed_image(path, line.strip()) for line in read_text(path).splitlines() if line.strip()]
    else:
        folder = path / "images" if (path / "images").is_dir() else path
        images = list(_images_below(folder))
    if not images:
        raise BoxdetError(f"{path}: no images found")
    return [_sample(image) for image in images]


def _read_annotated(files: list[Path]) -> Dataset:
    """Each COCO or CVAT file is a source, in the split that its name or folder says. Unused classes are left out."""
    contents = {file: read_annotations(file) for file in files}
    used = {name for _, pages in contents.values() for page in pages.values() for name, _ in page.labels}
    names = list(dict.fromkeys(name for listed, _ in contents.values() for name in listed if name in used))
    splits: dict[str, dict[str, list[Sample]]] = {}
    for file, (_, pages) in contents.items():
        words = re.findall("[a-z]+", f"{file.parent.name} {file.stem}".lower()) if len(files) > 1 else []
        split = "val" if {"val", "valid", "validation"} & {*words} else "test" if "test" in words else "train"
        splits.setdefault(split, {})[f"{file.parent.name}/{file.name}"] = [
            Sample(
                photo,
                *_labels((names.index(name), (shape / page.size).ravel().tolist()) for name, shape in page.labels),
            )
            for photo, page in pages.items()
        ]
    return Dataset(names or ["box"], splits)


def _read_folder(path: Path) -> Dataset:
    samples = read_source(path)
    count = max(int(sample.classes.max(initial=0)) for sample in samples) + 1
    names = ["box"] if count == 1 else [f"class{i}" for i in range(count)]
    for listing in (path / name for name in _CLASS_LISTS if (path / name).exists()):
        if not (names := [line.strip() for line in read_text(listing).splitlines() if line.strip()]):
            raise BoxdetError(f"{listing} is empty; list one class name a line, or remove it")
    return Dataset(names, {"train": {path.resolve().name: samples}})


def _locate(root: Path, entry: str) -> Path:
    # Roboflow writes ../train/images for a folder that lies beside the YAML.
    entry = entry.replace("\\", "/")
    for path in (root / entry, root / entry.removeprefix("../")):
        if path.exists():
            return path
    raise BoxdetError(f"{root / entry} is listed in the dataset but does not exist")


def _listed(value: Any) -> list[str]:
    return [str(entry) for entry in (value if isinstance(value, list) else [value]) if entry is not None]


def _read_yaml(path: Path, wanted: tuple[str, ...]) -> Dataset:
    # CVAT names its splits Train, Validation and Test.
    config = {str(key).lower().replace("validation", "val"): value for key, value in read_mapping(path).items()}
    names = config.get("names")
    if not names or not isinstance(names, list | dict):
        raise BoxdetError(f"{path}: expected `names`, a list of class names")
    root = path.parent / str(config.get("path") or "")
    weights = config.get("weights") or {}
    incomplete, faces = _listed(config.get("incomplete")), _listed(config.get("faces"))
    if not isinstance(weights, dict) or not all(isinstance(w, int | float) and 0 < w <= 100 for w in weights.values()):
        raise BoxdetError(f"{path}: `weights` must map entries of `train` to numbers above 0 and up to 100")
    if unknown := {*weights, *incomplete, *faces} - set(_listed(config.get("train"))):
        raise BoxdetError(
            f"{path}: `weights`, `incomplete` or `faces` names {sorted(unknown)}, which `train` does not list"
        )
    splits = {
        split: {
            entry: [
                replace(
                    sample,
                    weight=weights.get(entry, 1.0),
                    incomplete=sample.incomplete or entry in incomplete,
                    faces=entry in faces,
                )
                for sample in read_source(_locate(root, entry))
            ]
            for entry in _listed(config.get(split))
        }
        for split in wanted
    }
    if isinstance(names, dict):  # the numbers may be quoted, and may have gaps
        numbered = {int(key): name for key, name in names.items() if re.fullmatch(r"\d{1,4}", str(key))}
        if len(numbered) < len(names):
            raise BoxdetError(f"{path}: the keys of `names` must be class numbers, got {list(names)}")
        names = [numbered.get(number, f"class{number}") for number in range(max(numbered) + 1)]
    return Dataset([str(name) for name in names], splits)


def read_dataset(path: Path, wanted: tuple[str, ...] = ("train", "val")) -> Dataset:
    """Read the `wanted` splits. A bare YOLO folder is one training source."""
    if path.is_dir() and (path / "data.yaml").exists():
        path = path / "data.yaml"
    if not ((path / "labels").is_dir() or is_labelled_frames(path)) and (files := find_annotations(path)):
        dataset = _read_annotated(files)
    else:
        dataset = _read_folder(path) if path.is_dir() else _read_yaml(path, wanted)
    for sample in (sample for split in dataset.splits for sample in dataset.samples(split)):
        if sample.classes.max(initial=0) >= len(dataset.names):
            raise BoxdetError(
                f"{sample.image}: labelled with class {sample.classes.max()}, but the names are {dataset.names}"
            )
    return dataset


def depth_of(sample: Sample, shape: tuple[int, ...]) -> Depth | None:
    """In the file's own unit, for a colour image of this shape; None for a photo."""
    if (rgbd := sample.rgbd) is None:
        return None
    depth = read_image(rgbd.depth)
    if depth.shape != shape[:2] or depth.dtype != np.uint16:
        raise BoxdetError(
            f"{rgbd.depth}: expected uint16 {shape[:2]}, as its colour is, got {depth.dtype} {depth.shape}"
        )
    return Depth(depth.astype(np.float32), rgbd.focal_px)


def load_labelled(sample: Sample, names: list[str]) -> tuple[Array, Detections]:
    """A sample's RGB photo, and its labels in pixels."""
    photo = read_photo(sample.image)
    size = photo.shape[1::-1]
    rotated = enclosing_rectangles([shape * size for shape in sample.shapes]) if sample.outlines else None
    return photo, Detections(sample.xyxy * (size * 2), np.ones(len(sample.xyxy)), sample.classes, tuple(names), rotated)
