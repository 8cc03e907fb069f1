"""A parser reads a mutated input or raises an error that the user is shown. BOXDET_FUZZ_ROUNDS adds rounds."""

import json
import os
import re
import struct
from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scenes import AHEAD, carton, snap

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.io.config import read_camera_preset, read_catalogue
from boxdet_ros.io.files import read_photo
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.parameters import read_parameters
from boxdet_ros.io.sources.calibration import read_calibration
from boxdet_ros.io.sources.folders import read_rois
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import make_message
from boxdet_ros.io.sources.streams import Pair, Stream
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.shots import pinhole

ROUNDS = int(os.environ.get("BOXDET_FUZZ_ROUNDS", 150))
MESSAGES, SMALL = Messages(make_message), pinhole(96, 72)
WORDS = ["", "null", "[]", "{}", "[[1]]", '{"a": 1}', "-1", "0", "1e400", "9" * 400, ".nan", "true", '"x"', "[" * 500]
WORDS += ["2027-13-45", "*a", "\0", '"\\u0000"', "~nobody", "é"]


@pytest.fixture(scope="module")
def shot():
    return snap([carton((0.5, 0.4, 0.4), yaw=0.4)], AHEAD, camera=SMALL)


def flipped(data, rng):
    data = np.frombuffer(data, np.uint8).copy()
    places = (rng.random(3) ** rng.choice([1, 6]) * len(data)).astype(int)
    data[places] = rng.choice([0, 1, 127, 255, rng.integers(256)], 3)
    return data[: rng.integers(len(data)) if rng.random() < 0.2 else None].tobytes()


def accepted(attempt, rounds=ROUNDS):
    """How many of the attempts were not refused."""
    count = 0
    for seed in range(rounds):
        with suppress(BoxdetError, OSError):
            attempt(np.random.default_rng(seed))
            count += 1
    return count


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("c.json", {"width": 64, "height": 48, "fx": 5, "fy": 5, "cx": 3, "cy": 2, "up": [0, 1, 0]}, read_calibration),
        (
            "c.yaml",
            {"width": 64, "height": 48, "K": [5, 0, 3, 0, 5, 2, 0, 0, 1], "D": [0.1, 0, 0, 0]},
            read_calibration,
        ),
        ("rois.json", {"a": [[1, 2, 30, 40]], "b": []}, read_rois),
        ("k.yaml", {"tolerance": 0.01, "skus": [{"name": "a", "size": [1, 1, 1]}]}, lambda p: read_catalogue(str(p))),
        ("t.yaml", {"color/image": "/a", "depth/image": "/b"}, lambda p: read_camera_preset(str(p), p.parent)),
        (
            "p.yaml",
            {"/**": {"ros__parameters": {"up": [0, 0, 1], "threads": 2, "order": "nearest", "inspectors": ["a"]}}},
            lambda p: Settings.from_mapping(read_parameters(p)),
        ),
        (
            "d.yaml",
            {"path": ".", "names": ["box"], "train": ["set"], "weights": {"set": 2}, "incomplete": ["set"]},
            lambda p: read_dataset(p).for_training(),
        ),
    ],
)
def test_text_files(squares, name, content, read):
    path, text = squares.parent / name, json.dumps(content)
    spans = [
        m.span() for pattern in (r'"[^"]*"|[\d.]+', r"\[[^][]*\]", r"\{[^{}]*\}") for m in re.finditer(pattern, text)
    ]

    def attempt(rng):
        start, end = spans[rng.integers(len(spans))]
        path.write_text(text[:start] + rng.choice([*WORDS, text[start:end]]) + text[end:], encoding="utf-8")
        read(path)

    assert 0 < accepted(attempt) < ROUNDS


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif"])
def test_photos(shot, tmp_path, suffix):
    path, data = tmp_path / f"a{suffix}", cv2.imencode(suffix, shot.color)[1].tobytes()

    def attempt(rng):
        path.write_bytes(flipped(data, rng))
        assert read_photo(path).shape[2] == 3

    assert accepted(attempt) < ROUNDS


def test_messages(shot):
    pipeline, numbers = Pipeline(), [0, 1, 2, 3, 95, 192, 288, 2**32 - 1]
    coded = [
        ("rgb8; jpeg compressed bgr8", cv2.imencode(".jpg", shot.color)[1].tobytes()),
        ("16UC1; compressedDepth", struct.pack("<iff", 0, 1, 1) + cv2.imencode(".png", shot.depth_mm)[1].tobytes()),
    ]
    formats = ["", "png", "32FC1; compressedDepth", "16UC1; compressedDepth rvl", "bayer_rggb8; png", "rgb8"]
    encodings = ["", "rgb16", "32FC1", "mono16", "mono8", "bayer_rggb8", "yuyv", "nv21", "8UC4", "16SC1"]

    def attempt(rng):
        images = [MESSAGES.image(pixels, 0, "camera") for pixels in (shot.color, shot.depth_mm)]
        infos, which = [MESSAGES.camera_info(SMALL, 0, "camera") for _ in images], rng.integers(2)
        image, info = images[which], infos[which]
        for kind in rng.integers(6, size=rng.integers(1, 3)):
            if kind == 0:
                setattr(image, rng.choice(["width", "height", "step", "is_bigendian"]), int(rng.choice(numbers)))
            elif kind == 1:
                image.encoding = str(rng.choice(encodings))
            elif kind == 2:
                form, data = coded[rng.integers(2)]
                form, data = (str(rng.choice(formats)), data) if rng.random() < 0.5 else (form, flipped(data, rng))
                images[which] = SimpleNamespace(header=image.header, format=form, data=data)
            elif kind == 3:
                setattr(info, rng.choice(["width", "height", "binning_x", "binning_y"]), int(rng.choice(numbers)))
            elif kind == 4:
                setattr(info.roi, rng.choice(["width", "x_offset", "y_offset"]), int(rng.choice(numbers)))
            else:
                values = getattr(info, rng.choice(["k", "d", "p"]))
                values[rng.integers(len(values))] = rng.choice([0, 1, -1, 1e-30, 1e30, np.nan, np.inf])
        pair = Pair(*(Stream(image, "image", info) for image, info in zip(images, infos, strict=True)))
        result = pipeline(pair.to_frame(Settings(), None))
        assert all(np.isfinite(box.corners).all() for box in result.boxes)

    assert 0 < accepted(attempt) < ROUNDS


def test_bags(shot, tmp_path):
    tiny = pinhole(8, 6)
    write_camera_bag(tmp_path / "bag", tiny, [(shot.color[::12, ::12], shot.depth_mm[::12, ::12], AHEAD)] * 3, 30.0)
    data = next((tmp_path / "bag").glob("*.mcap")).read_bytes()

    def attempt(rng):
        (tmp_path / "a.mcap").write_bytes(flipped(data, rng))
        list(read_bag(tmp_path / "a.mcap", Settings(fixed_frame="odom")))

    assert accepted(attempt, ROUNDS // 5) < ROUNDS // 5
