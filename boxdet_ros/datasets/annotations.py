"""Labels in one file: COCO JSON, and CVAT's XML for images."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.detections import rectangle_corners
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.files import IMAGE_SUFFIXES, read_mapping, read_photo, read_text

# An export that is empty or cut short counts too, so that it is refused and its photos do not pass as unlabelled.
_MARKS = {".json": r'"categories"|"annotations"|\A\s*\Z', ".xml": r"<annotations|\A\s*\Z"}


@dataclass
class Page:
    """A photo as a label file names it, the size (2,) it was labelled at, and each label's class name and shape.

    A shape is a polygon (K, 2), or two opposite corners (2, 2) of a box, in pixels.
    """

    name: str
    size: Array
    labels: list[tuple[str, Array]] = field(default_factory=list)


def _coco(path: Path) -> tuple[list[str], list[Page]]:
    content = read_mapping(path)
    names = {str(category["id"]): category["name"] for category in content["categories"]}
    names = {key: "" if name is None else str(name).strip() for key, name in names.items()}
    pages = {
        str(image["id"]): Page(image["file_name"], np.array([image["width"], image["height"]], float))
        for image in content["images"]
    }
    for row in content["annotations"]:
        parts = row.get("segmentation")
        if parts and isinstance(parts, list) and sum(map(len, parts)) > 4:
            shape = np.concatenate(parts).astype(float).reshape(-1, 2)
        else:
            shape = _box(
                np.array(row["bbox"], float).reshape(2, 2).cumsum(axis=0), (row.get("attributes") or {}).get("rotation")
            )
        # CVAT marks every mask as a crowd, so crowds are objects too.
        pages[str(row["image_id"])].labels.append((names[str(row["category_id"])], shape))
    return list(names.values()), list(pages.values())


def _box(corners: Array, degrees: float | str | None) -> Array:
    """CVAT turns a box about its middle, clockwise."""
    angle = np.radians(float(degrees or 0))
    return rectangle_corners(np.r_[corners.mean(axis=0), np.ptp(corners, axis=0), angle][None])[0] if angle else corners


def _cvat_shapes(image: ET.Element) -> Iterator[tuple[str, Array]]:
    for shape in image:
        values = shape.attrib
        if shape.tag == "box":
            corners = np.array([values[key] for key in ("xtl", "ytl", "xbr", "ybr")], float).reshape(2, 2)
            yield values["label"], _box(corners, values.get("rotation"))
        elif shape.tag == "polygon":
            yield values["label"], np.array([pair.split(",") for pair in values["points"].split(";")], float)
        elif shape.tag == "mask":
            sides = np.array([values[key] for key in ("left", "top", "width", "height")], float)
            yield values["label"], sides.reshape(2, 2).cumsum(axis=0)
        elif shape.tag == "cuboid":
            points = [
                [values[axis + corner + end] for axis in "xy"] for corner in ("tl", "bl", "tr", "br") for end in "12"
            ]
            yield values["label"], np.array(points, float)
        elif shape.tag != "tag":
            raise ValueError(
                f"{image.get('name')} has a {shape.tag}, which outlines no object; draw a box or a polygon"
            )


def _cvat(path: Path) -> tuple[list[str], list[Page]]:
    root = ET.fromstring(read_text(path).lstrip())
    if root.find("track") is not None:
        raise ValueError("it holds tracks; export it as 'CVAT for images'")
    pages = [
        Page(
            image.attrib["name"],
            np.array([image.attrib["width"], image.attrib["height"]], float),
            list(_cvat_shapes(image)),
        )
        for image in root.iter("image")
    ]
    listed = [name.text or "" for name in root.findall(".//labels/label/name")]
    return list(dict.fromkeys(listed + [name for page in pages for name, _ in page.labels])), pages


def find_annotations(path: Path) -> list[Path]:
    """The COCO or CVAT files that a path is or holds."""
    if path.is_file():
        return [path] if path.suffix.lower() in (".json", ".xml") else []
    files = sorted(file for depth in ("", "*/", "*/*/") for file in path.glob(f"{depth}*.*") if file.name[0] != ".")
    return [file for file in files if (mark := _MARKS.get(file.suffix.lower())) and re.search(mark, read_text(file))]


def _photo(name: str, label_file: Path, known: dict[str, list[Path]]) -> Path:
    """Exports name photos with any folders, and at times no suffix. The longest match of folders wins."""
    wanted = PureWindowsPath(name)

    def closeness(photo: Path) -> tuple[bool, int, bool, bool]:
        tail = max(
            n for n in range(len(wanted.parts)) if n == 0 or photo.parts[-1 - n : -1] == wanted.parts[-1 - n : -1]
        )
        subset = label_file.stem.endswith(photo.parent.name)
        return photo.name == wanted.name, tail, photo.is_relative_to(label_file.parent), subset

    stem = wanted.stem if wanted.suffix.lower() in IMAGE_SUFFIXES else wanted.name
    found = sorted(known.get(stem.lower(), []), key=closeness, reverse=True)
    if not found:
        raise BoxdetError(f"{label_file} names the photo {name!r}, which is not with it; export with the images")
    if len(found) > 1 and closeness(found[0]) == closeness(found[1]):
        raise BoxdetError(f"{label_file} names the photo {name!r}, which may be {found[0]} or {found[1]}")
    return found[0]


def read_annotations(path: Path) -> tuple[list[str], dict[Path, Page]]:
    """Class names, and the page of each photo. Photos are looked for in and below the file's folder, or the one
    above if that is `annotations`.
    """
    try:
        names, pages = _cvat(path) if path.suffix.lower() == ".xml" else _coco(path)
        if not all(np.isfinite(shape).all() for page in pages for _, shape in page.labels):
            raise ValueError("some coordinates are not numbers")
        if not all(name for page in pages for name, _ in page.labels):
            raise ValueError("a class has no name")
    except KeyError as error:
        raise BoxdetError(f"{path}: expected COCO or CVAT labels, but {error} is missing") from error
    except (ValueError, TypeError, AttributeError, ET.ParseError) as error:
        raise BoxdetError(f"{path}: cannot be read as COCO or CVAT labels: {error}") from error
    known: dict[str, list[Path]] = {}
    for photo in (path.parent.parent if path.parent.name == "annotations" else path.parent).rglob("*"):
        if photo.suffix.lower() in IMAGE_SUFFIXES:
            known.setdefault(photo.stem.lower(), []).append(photo)
    found = {_photo(str(page.name), path, known): page for page in pages}
    for photo, page in found.items():
        size = np.array(read_photo(photo).shape[1::-1])
        if not (page.size > 0).all() or abs(size[0] * page.size[1] / (size[1] * page.size[0]) - 1) > 0.02:
            raise BoxdetError(
                f"{photo} is {size[0]}x{size[1]} when upright, but was labelled at "
                f"{page.size[0]:.0f}x{page.size[1]:.0f}. If the tool ignored its EXIF rotation, remove that tag"
            )
    return names, found


def format_cvat(pages: Iterable[Page]) -> bytes:
    """A 'CVAT for images 1.1' file of boxes, marked as drawn by a model."""
    root = ET.Element("annotations")
    ET.SubElement(root, "version").text = "1.1"
    for number, page in enumerate(pages):
        width, height = (f"{side:.0f}" for side in page.size)
        image = ET.SubElement(root, "image", id=str(number), name=page.name, width=width, height=height)
        for label, shape in page.labels:
            corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), (f"{value:.2f}" for value in shape.ravel()), strict=True))
            ET.SubElement(image, "box", corners, label=label, source="auto", occluded="0", z_order="0")
    ET.indent(root)
    return bytes(ET.tostring(root, "utf-8", xml_declaration=True))
