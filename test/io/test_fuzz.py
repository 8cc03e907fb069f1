"""A parser reads a mutated input or raises an error that the user is shown. BOXDET_FUZZ_ROUNDS adds rounds.

Refusing everything must not pass: the intact input has to give its known value, and so do some mutations.
"""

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

from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.sku import Sku
from boxdet_ros.datasets.labelled import read_dataset
from boxdet_ros.io.config import read_camera_preset, read_catalogue
from boxdet_ros.io.files import read_photo
from boxdet_ros.io.outputs.camera_bag import write_camera_bag
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.parameters import read_parameters
from boxdet_ros.io.sources.calibration import read_calibration
from boxdet_ros.io.sources.folders import read_rois
from boxdet_ros.io.sources.framing import Framer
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


def check(attempt, intact, rounds=ROUNDS):
    """`attempt` reads the input as a generator mutates it, or as it is for None. `intact` judges a reading."""
    assert intact(attempt(None))
    readings = []
    for seed in range(rounds):
        with suppress(BoxdetError):
            readings.append(attempt(np.random.default_rng(seed)))
    assert sum(map(intact, readings)) > 0 and len(readings) < rounds


@pytest.mark.parametrize(
    "attempt",
    [
        lambda rng: Settings(min_score=9),
        lambda rng: Settings(min_score=9 if rng else 1),
        lambda rng: Settings(min_score=1),
    ],
)
def test_a_reader_that_refuses_everything_or_nothing_fails_the_check(attempt):
    with pytest.raises((AssertionError, BoxdetError)):
        check(attempt, lambda settings: settings.min_score == 1, 5)


TEXTS = {
    "c.json": (
        {"width": 64, "height": 48, "fx": 5, "fy": 6, "cx": 3, "cy": 2, "up": [0, 1, 0]},
        lambda p: read_calibration(p).camera,
        Camera(64, 48, 5, 6, 3, 2),
    ),
    "c.yaml": (
        {"width": 64, "height": 48, "K": [5, 0, 3, 0, 6, 2, 0, 0, 1], "D": [0.1, 0, 0, 0]},
        lambda p: read_calibration(p).camera,
        Camera(64, 48, 5, 6, 3, 2, (0.1, 0, 0, 0)),
    ),
    "rois.json": (
        {"a": [[1, 2, 30, 40]], "b": []},
        lambda p: {name: rois.tolist() for name, rois in read_rois(p).items()},
        {"a": [[1, 2, 30, 40]], "b": []},
    ),
    "k.yaml": (
        {"tolerance": 0.01, "skus": [{"name": "a", "size": [1, 1, 1]}]},
        lambda p: read_catalogue(str(p)),
        [Sku("a", (1, 1, 1), 0.01)],
    ),
    "t.yaml": (
        {"color/image": "/a", "depth/image": "/b"},
        lambda p: read_camera_preset(str(p), p.parent),
        {"color/image": "/a", "depth/image": "/b"},
    ),
    "p.yaml": (
        {"/**": {"ros__parameters": {"up": [0, 0, 1], "threads": 2, "order": "nearest", "inspectors": ["a"]}}},
        lambda p: Settings.from_mapping(read_parameters(p)),
        Settings(up=(0, 0, 1), threads=2, order="nearest", inspectors=("a",)),
    ),
    "d.yaml": (
        {"path": ".", "names": ["box"], "train": ["set"], "weights": {"set": 2}, "incomplete": ["set"]},
        lambda p: [(sample.weight, sample.incomplete) for sample in read_dataset(p).for_training()[0]],
        [(2, True)] * 9,
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(squares, name):
    (content, read, expected), path = TEXTS[name], squares.parent / name
    text = json.dumps(content)
    spans = [
        m.span() for pattern in (r'"[^"]*"|[\d.]+', r"\[[^][]*\]", r"\{[^{}]*\}") for m in re.finditer(pattern, text)
    ]

    def attempt(rng):
        start, end = spans[rng.integers(len(spans))] if rng else (0, 0)
        word = rng.choice([*WORDS, text[start:end]]) if rng else ""
        path.write_text(text[:start] + word + text[end:], encoding="utf-8")
        try:
            return read(path)
        except OSError as error:  # a mutated path, which the command line shows as it does our own errors
            raise BoxdetError from error

    check(attempt, lambda reading: reading == expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".webp", ".tif"])
def test_photos(shot, tmp_path, suffix):
    path, data = tmp_path / f"a{suffix}", cv2.imencode(suffix, shot.color[..., ::-1])[1].tobytes()

    def attempt(rng):
        # A PNG's checksums cover every byte, so only what trails it can change.
        path.write_bytes(flipped(data + bytes(len(data)), rng) if rng else data)
        photo = read_photo(path)
        assert photo.shape[2] == 3 and photo.dtype == np.uint8
        return photo

    check(attempt, lambda photo: photo.shape == shot.color.shape and cv2.absdiff(photo, shot.color).mean() < 4)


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
        infos, which = [MESSAGES.camera_info(SMALL, 0, "camera") for _ in images], rng.integers(2) if rng else 0
        image, info = images[which], infos[which]
        for kind in rng.integers(6, size=rng.integers(1, 3)) if rng else ():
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
        frame = Framer(Settings(), None).attempt(pair, 0)
        if isinstance(frame, Result):
            raise BoxdetError(frame.message)
        result = pipeline(frame)
        assert all(np.isfinite(box.corners).all() for box in result.boxes)
        return frame

    check(
        attempt,
        lambda frame: np.array_equal(frame.color, shot.color) and np.allclose(frame.depth, shot.depth_mm / 1000),
    )


def test_bags(shot, tmp_path):
    tiny = pinhole(32, 24)
    write_camera_bag(tmp_path / "bag", tiny, [(shot.color[::3, ::3], shot.depth_mm[::3, ::3], AHEAD)] * 3, 30.0)
    data = next((tmp_path / "bag").glob("*.mcap")).read_bytes()

    def attempt(rng):
        (tmp_path / "a.mcap").write_bytes(flipped(data, rng) if rng else data)
        return list(read_bag(tmp_path / "a.mcap", Settings(fixed_frame="odom")))

    def intact(frames):
        depth = shot.depth_mm[::3, ::3] / 1000
        return sum(isinstance(frame, Frame) and np.allclose(frame.depth, depth) for frame in frames) == 3

    check(attempt, intact, ROUNDS // 5)
