"""YOLO datasets: a dataset YAML, or a folder with `images/` and `labels/`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.files import list_images, read_mapping, read_photo, read_text

SPLITS = ("train", "val", "test")
_HELD_OUT_EVERY = 10
_MAX_COORDINATE = 1.5  # tools let a box run a little over the border; far more means pixels


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo and its labels: `xyxy` (N, 4) as shares of the image's sides, and `classes` (N,).

    `weight` is how often an epoch shows it. In an `incomplete` photo, unlabelled objects are expected.
    """

    image: Path
    xyxy: Array
    classes: Array
    weight: float = 1.0
    incomplete: bool = False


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


def parse_labels(text: str, origin: str) -> tuple[Array, Array]:
    """Rows of `class cx cy w h` or `class x1 y1 x2 y2 x3 y3 ...` (a polygon) to `xyxy` and classes."""
    boxes, classes = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            label, *values = map(float, words)
        except ValueError:
            raise BoxdetError(
                f"{origin}:{number}: expected numbers split by spaces, got {line.strip()[:60]!r}"
            ) from None
        if not (label >= 0 and label.is_integer()) or len(values) < 4 or len(values) % 2:
            raise BoxdetError(f"{origin}:{number}: expected a class number, then cx cy w h or a polygon's x y pairs")
        if not all(abs(value) <= _MAX_COORDINATE for value in values):
            raise BoxdetError(f"{origin}:{number}: coordinates must be shares of the image (0 to 1), not pixels")
        if len(values) == 4:
            x, y, width, height = values
            boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        else:
            boxes.append((min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])))
        classes.append(int(label))
    xyxy = np.array(boxes, np.float32).reshape(-1, 4).clip(0, 1)
    kept = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)
    return xyxy[kept], np.array(classes, np.int64)[kept]


def format_labels(xyxy: Array) -> str:
    """The label file of class-0 boxes given as shares of the image."""
    return "".join(
        f"0 {(x1 + x2) / 2:.5f} {(y1 + y2) / 2:.5f} {x2 - x1:.5f} {y2 - y1:.5f}\n" for x1, y1, x2, y2 in xyxy
    )


def _sample(image: Path) -> Sample:
    folders = list(image.parent.parts)
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
    labels = Path(*folders, image.stem + ".txt")
    return Sample(image, *parse_labels(read_text(labels) if labels.exists() else "", str(labels)))


def read_source(path: Path) -> list[Sample]:
    """A folder of images (or one that holds `images/`), or a text file that lists images."""
    if path.is_file():
        images = [path.parent / line.strip() for line in read_text(path).splitlines() if line.strip()]
    else:
        folder = path / "images" if (path / "images").is_dir() else path
        images = [
            image for part in (folder, *sorted(folder.glob("*/"))) if part.is_dir() for image in list_images(part)
        ]
    if not images:
        raise BoxdetError(f"{path}: no images found")
    return [_sample(image) for image in images]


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
    config = read_mapping(path)
    names = config.get("names")
    if not names or not isinstance(names, list | dict):
        raise BoxdetError(f"{path}: expected `names`, a list of class names")
    root = path.parent / str(config.get("path") or "")
    weights, incomplete = config.get("weights") or {}, _listed(config.get("incomplete"))
    if not isinstance(weights, dict) or not all(isinstance(w, int | float) and 0 < w <= 100 for w in weights.values()):
        raise BoxdetError(f"{path}: `weights` must map entries of `train` to numbers above 0 and up to 100")
    if unknown := {*weights, *incomplete} - set(_listed(config.get("train"))):
        raise BoxdetError(f"{path}: `weights` or `incomplete` names {sorted(unknown)}, which `train` does not list")
    splits = {
        split: {
            entry: [
                replace(sample, weight=weights.get(entry, 1.0), incomplete=entry in incomplete)
                for sample in read_source(_locate(root, entry))
            ]
            for entry in _listed(config.get(split))
        }
        for split in wanted
    }
    ordered = [names[key] for key in sorted(names)] if isinstance(names, dict) else names
    return Dataset([str(name) for name in ordered], splits)


def read_dataset(path: Path, wanted: tuple[str, ...] = ("train", "val")) -> Dataset:
    """Read the `wanted` splits. A bare folder is one training source; `classes.txt` in it names the classes."""
    if path.is_dir() and (path / "data.yaml").exists():
        path = path / "data.yaml"
    if path.is_dir():
        samples = read_source(path)
        count = max(int(sample.classes.max(initial=0)) for sample in samples) + 1
        names = ["box"] if count == 1 else [f"class{i}" for i in range(count)]
        if (path / "classes.txt").exists():
            names = [line.strip() for line in read_text(path / "classes.txt").splitlines() if line.strip()]
        dataset = Dataset(names, {"train": {path.resolve().name: samples}})
    else:
        dataset = _read_yaml(path, wanted)
    for sample in (sample for split in dataset.splits for sample in dataset.samples(split)):
        if sample.classes.max(initial=0) >= len(dataset.names):
            raise BoxdetError(
                f"{sample.image}: labelled with class {sample.classes.max()}, but the names are {dataset.names}"
            )
    return dataset


def load_labelled(sample: Sample, names: list[str]) -> tuple[Array, Detections]:
    """A sample's RGB photo, and its labels in pixels."""
    photo = read_photo(sample.image)
    return photo, Detections(
        sample.xyxy * (photo.shape[1::-1] * 2), np.ones(len(sample.xyxy)), sample.classes, tuple(names)
    )
