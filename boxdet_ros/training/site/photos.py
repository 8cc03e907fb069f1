"""A site's labelled photos, made ready to train on."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.overlap import box_overlaps
from boxdet_ros.datasets.labelled import SPLITS, Dataset, Sample, load_labelled, read_dataset
from boxdet_ros.detection.detector import Detector
from boxdet_ros.detection.letterbox import resize
from boxdet_ros.evaluation.pictures import matches
from boxdet_ros.io.files import write_image

MAX_ZIP_BYTES = 8 << 30
_KEPT_SIDE = 1.5  # of the network's input: enough for the largest scale that training draws
_SURE = 0.6  # a detection score
_SAME = 0.8  # overlap of bounds, from which a region is the whole of a labelled carton


def open_site(path: Path, work: Path) -> Dataset:
    """A dataset, or a zip of one, which is unpacked into `work`."""
    if path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_ZIP_BYTES:
                    raise BoxdetError(f"{path}: a zip may unpack to at most {MAX_ZIP_BYTES >> 30} GiB")
                archive.extractall(path := work / "unpacked")
        except zipfile.BadZipFile as error:
            raise BoxdetError(f"{path}: not a zip file, or cut short") from error
        inside = [entry for entry in path.iterdir() if entry.name != "__MACOSX" and entry.name[0] != "."]
        path = inside[0] if len(inside) == 1 and inside[0].is_dir() else path
    return read_dataset(path, SPLITS)


def _carton_classes(dataset: Dataset, samples: Sequence[Sample], chosen: Sequence[str]) -> list[int]:
    used = Counter(dataset.names[label] for sample in samples for label in sample.classes.tolist())
    if not used:
        raise BoxdetError("no photo has a label; expected a YOLO, COCO or CVAT export")
    if not set(chosen) <= set(used) or (len(used) > 1 and not chosen):
        listing = ", ".join(f"{name!r} ({count})" for name, count in used.items())
        raise BoxdetError(f"the labels are {listing}; say which of them are cartons with --classes")
    return [i for i, name in enumerate(dataset.names) if name in (chosen or used)]


def _drawn(found: Detections, truth: Detections) -> Iterator[tuple[int, Array]]:
    """Rows of the truth, each with the (K, 2) hull of the region or rotated box that was found there."""
    outlines = found.outlines
    for i, row in zip(*matches(found, truth), strict=True):
        if outlines[i] and box_overlaps(found.xyxy[[i]], truth.xyxy[[row]])[0, 0] > _SAME:
            yield int(row), cv2.convexHull(np.concatenate(outlines[i], dtype=np.float32))[:, 0]
        elif found.rotated is not None:
            yield int(row), found.corners[i]


def prepare(dataset: Dataset, classes: Sequence[str], start: Detector, work: Path) -> tuple[list[Sample], list[Path]]:
    """Small copies of the photos in `work`, with the carton `classes` as one; and the photos that seem unlabelled.

    A label that is a plain box takes its outline from the `start` model's matching region or rotated box, so that the
    new model does not unlearn those. RGB-D frames are used as they are.
    """
    every = list({sample.image: sample for split in dataset.splits for sample in dataset.samples(split)}.values())
    wanted, ready, skipped = _carton_classes(dataset, every, classes), [], []
    for number, sample in enumerate(every):
        if sample.rgbd:
            ready.append(sample)
            continue
        rows = np.flatnonzero(np.isin(sample.classes, wanted)).tolist()
        outlines = {new: sample.outlines[old] for new, old in enumerate(rows) if old in sample.outlines}
        copy = Sample(
            work / f"{number:04}_{sample.image.stem}.png", sample.xyxy[rows], np.zeros(len(rows), int), outlines
        )
        photo, truth = load_labelled(replace(copy, image=sample.image), ["box"])
        if not len(sample.classes) and len(start(photo, _SURE)):
            skipped.append(sample.image)
            continue
        for row, drawn in _drawn(start.look(photo, None, 0.2), truth):
            shape = (drawn - drawn.min(axis=0)) / np.ptp(drawn, axis=0)
            outlines.setdefault(row, copy.xyxy[row, :2] + shape * (copy.xyxy[row, 2:] - copy.xyxy[row, :2]))
        scale = min(1.0, _KEPT_SIDE * max(start.limit_hw) / max(photo.shape))
        write_image(copy.image, resize(photo, *(max(1, round(side * scale)) for side in photo.shape[1::-1])))
        ready.append(copy)
    return ready, skipped
