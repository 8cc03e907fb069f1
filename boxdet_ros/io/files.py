"""Reading and writing single files, with errors that name the file."""

import io
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import yaml

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import MAX_SIDE_PX
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.parsing import describe_fault, parse_json, parse_yaml

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAX_TEXT_BYTES = 64 << 20
MAX_IMAGE_BYTES = 512 << 20
_TOO_LARGE = f"an image may have at most {MAX_SIDE_PX**2 / 1e6:.0f} megapixels; scale it down"


def read_text(path: Path) -> str:
    """UTF-8 text, with or without a byte-order mark."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise BoxdetError(f"{path}: text files may be at most {MAX_TEXT_BYTES >> 20} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BoxdetError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_mapping(path: Path, as_text: bool = False, echoed: bool = False) -> dict[Any, Any]:
    """A JSON or YAML file that holds one mapping. With `as_text`, YAML values are left as they were typed.

    Of the messages of an `echoed` topic, the first is taken.
    """
    text = read_text(path)
    try:
        documents = iter([parse_json(text)]) if path.suffix.lower() == ".json" else parse_yaml(text, as_text)
        content = next(documents, None)
        if not echoed and any(documents):
            raise ValueError("more follows after `---`, and would be left out; make it one document")
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise BoxdetError(f"{path}: cannot be parsed: {describe_fault(error, text)}") from error
    if not isinstance(content, dict):
        found = "nothing" if content is None else type(content).__name__
        raise BoxdetError(f"{path}: expected a mapping of names to values, got {found}")
    return content


def list_files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """A folder's files of some kinds, sorted. Hidden files, such as macOS's `._` companions, are left out."""
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith("."))


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, sorted."""
    return list_files(folder, IMAGE_SUFFIXES)


def by_name(files: Sequence[Path]) -> dict[str, Path]:
    """Files by their stems; by whole names if stems repeat."""
    by_stem = {file.stem: file for file in files}
    return by_stem if len(by_stem) == len(files) else {file.name: file for file in files}


def list_photos(path: Path) -> dict[str, Path]:
    """One photo, or those of a folder or of its `images/`, by name."""
    if not path.exists():
        raise BoxdetError(f"{path} does not exist")
    photos = list_images(path / "images" if (path / "images").is_dir() else path) if path.is_dir() else [path]
    if not photos or photos[0].suffix.lower() not in IMAGE_SUFFIXES:
        raise BoxdetError(f"{path}: expected photos ({', '.join(IMAGE_SUFFIXES)})")
    return by_name(photos)


def decode_image(data: bytes, name: object, flags: int = cv2.IMREAD_UNCHANGED, max_side: int | None = None) -> Array:
    """An image as OpenCV decodes it. The size is checked first, from the header."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            width, height = PIL.Image.open(io.BytesIO(data)).size
        if max_side and max(width, height) > max_side:
            raise BoxdetError(f"{name}: expected image sides of 1 to {max_side} px, got {width}x{height}")
        if width * height > MAX_SIDE_PX**2:
            raise BoxdetError(f"{name} is {width}x{height}, and {_TOO_LARGE}")
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except PIL.Image.DecompressionBombError:
        raise BoxdetError(f"{name}: {_TOO_LARGE}") from None
    except (OSError, ValueError, cv2.error):
        image = None
    if image is None:
        raise BoxdetError(f"{name} is truncated, damaged or not an image")
    return image


def read_image(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> Array:
    """`decode_image` of a file."""
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise BoxdetError(f"{path}: an image file may be at most {MAX_IMAGE_BYTES >> 20} MiB")
    return decode_image(path.read_bytes(), path, flags)


def read_photo(path: Path) -> Array:
    """(H, W, 3) RGB, turned upright by its EXIF tag."""
    return cv2.cvtColor(read_image(path, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def write_image(path: Path, image: Array) -> None:
    """Save (H, W, 3) RGB or a (H, W) image in the format that the suffix names."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all: what was there survives a kill or a full disk."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def require_new(path: Path) -> Path:
    """Refuse an output that would overwrite something, and make its parent folder."""
    if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        raise BoxdetError(f"{path} already exists; remove it or name another output")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def spare_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that is an input, under whatever name or link."""

    def identities(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
        return {(path.stat().st_dev, path.stat().st_ino): path for path in paths if path.is_file()}

    read = identities(inputs)
    for identity, output in identities(outputs).items():
        if identity in read:
            raise BoxdetError(f"writing {output} would destroy the input {read[identity]}; name another output")
