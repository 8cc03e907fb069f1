import struct
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scenes import CAMERA, carton, snap

from boxdet_ros.core.detections import Detections
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.transform import rigid
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.registration import undistort_rois
from boxdet_ros.io.sources.calibration import camera_from_info
from boxdet_ros.io.sources.images import decompress_colour, decompress_depth, image_array, to_rgb
from boxdet_ros.io.sources.rosbag import make_message
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.sim.shots import pinhole

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (5, 7, 3), np.uint8)
DEPTH = (RNG.integers(300, 9000, (20, 30)) * (RNG.random((20, 30)) < 0.7)).astype(np.uint16)


def image(pixels, encoding, padding=0, big=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)))
    return SimpleNamespace(
        height=len(pixels),
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=big,
        step=rows.shape[1],
        data=rows.tobytes(),
    )


def rvl(depth):
    values, nibbles, previous, i = depth.ravel().tolist(), [], 0, 0

    def put(number):
        while number > 7:
            nibbles.append(8 | number & 7)
            number >>= 3
        nibbles.append(number)

    while i < len(values):
        start = next((j for j in range(i, len(values)) if values[j]), len(values))
        end = next((j for j in range(start, len(values)) if not values[j]), len(values))
        put(start - i)
        put(end - start)
        for value in values[start:end]:
            put(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        i = end
    text = "".join(f"{nibble:x}" for nibble in nibbles + [0] * (-len(nibbles) % 8))
    return struct.pack("<II", *depth.shape[::-1]) + np.frombuffer(bytes.fromhex(text), ">u4").astype("<u4").tobytes()


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


@pytest.mark.parametrize("padding", [0, 5])
def test_colour_encodings_agree(padding):
    alpha = np.dstack([RGB, RGB[..., :1]])
    for encoding, pixels in {
        "rgb8": RGB,
        "bgr8": RGB[..., ::-1],
        "rgba8": alpha,
        "bgra8": alpha[..., [2, 1, 0, 3]],
        "rgb16": RGB * np.uint16(257),
    }.items():
        assert np.array_equal(to_rgb(image_array(image(pixels, encoding, padding)), encoding), RGB)
    assert np.array_equal(
        decompress_colour(SimpleNamespace(format="rgb8; png compressed bgr8", data=png(RGB[..., ::-1]))), RGB
    )
    mosaic = np.tile(np.uint8([[200, 100], [100, 30]]), (4, 4))
    assert to_rgb(mosaic, "bayer_rggb8")[3, 3].tolist() == [200, 100, 30]


def test_depth_encodings_agree():
    metres, header = (
        np.where(DEPTH, DEPTH / 1000, RNG.choice([np.nan, np.inf, -np.inf], DEPTH.shape)).astype(np.float32),
        struct.pack("<iff", 0, 5000, -100),
    )
    inverse = np.where(DEPTH, 5000 / np.maximum(DEPTH / 1000, 0.1) - 100, 0).round().astype(np.uint16)
    decoded = [
        image_array(image(pixels, encoding, 3, big))
        for big in (False, True)
        for encoding, pixels in (("16UC1", DEPTH), ("mono16", DEPTH), ("32FC1", metres))
    ]
    for form, data in {
        "16UC1; compressedDepth": header + png(DEPTH),
        "16UC1; compressedDepth rvl": header + rvl(DEPTH),
        "32FC1; compressedDepth png": header + png(inverse),
        "16UC1; png compressed ": png(DEPTH),
    }.items():
        decoded.append(decompress_depth(SimpleNamespace(format=form, data=data)))
    for depth in decoded:
        assert make_frame(np.full((20, 30, 3), 99, np.uint8), depth, pinhole(30, 20)).depth == pytest.approx(
            DEPTH / 1000, rel=2e-3
        )


def test_damaged_depth_is_refused_by_name():
    header = bytes(12)
    for form, data, words in (
        ("16UC1; jpeg compressed", b"\xff\xd8", "JPEG"),
        ("16UC1; compressedDepth", header + png(DEPTH)[:200], "truncated"),
        ("16UC1; compressedDepth rvl", header + rvl(DEPTH)[:200], "truncated"),
        ("16UC1; compressedDepth rvl", header + b"\xff" * 20, "8192"),
        ("16UC1; compressedDepth", header + png(np.ones((2, 9000), np.uint16)), "8192"),
    ):
        with pytest.raises(FrameError, match=words):
            decompress_depth(SimpleNamespace(format=form, data=data))
    short = image(DEPTH, "16UC1")
    short.data = short.data[:-1]
    with pytest.raises(FrameError, match="truncated"):
        image_array(short)


def test_rvl_survives_noise():
    for _ in range(300):
        data = bytearray(rvl(DEPTH))
        data[RNG.integers(8, len(data))] = RNG.integers(256)
        try:
            assert (
                decompress_depth(SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(12) + data)).shape
                == DEPTH.shape
            )
        except FrameError as error:
            assert "damaged" in str(error)


def test_camera_info_forms():
    info = Messages(make_message).camera_info(CAMERA, 0, "camera")
    assert camera_from_info(replace(info, k=np.eye(3).ravel()), "image_raw") == CAMERA
    assert camera_from_info(replace(info, binning_x=2, binning_y=2), "image_raw") == pinhole(320, 240)
    distorted = replace(info, d=np.array([0.1, 0, 0, 0, 0]))
    assert (
        camera_from_info(distorted, "/c/image_raw").distortion[0] == 0.1
        and camera_from_info(distorted, "/c/image_rect_color") == CAMERA
    )
    with pytest.raises(FrameError, match="uncalibrated"):
        camera_from_info(replace(info, k=np.zeros(9)), "image_raw")


def test_bad_frames_are_named():
    shot = snap([])
    for color, depth, words in (
        (shot.color, 0 * shot.depth_mm, "depth image is valid"),
        (shot.color, np.full((480, 640), np.nan), "depth image is valid"),
        (0 * shot.color, shot.depth_mm, "black"),
        (shot.color[::2, ::2], shot.depth_mm, "640x480, but the image is 320x240"),
        (shot.color, shot.depth_mm[:360], "align_depth.enable"),
        (shot.color, shot.depth_mm.astype(np.uint8), "uint16"),
    ):
        with pytest.raises(FrameError, match=words):
            make_frame(color, depth, CAMERA)


def assert_true_box(frame, rois, shot):
    [box] = Pipeline()(frame, Detections.from_rois(rois)).boxes
    assert box.position == pytest.approx(shot.cartons[0].camera_from_carton[:3, 3], abs=0.005)
    assert box.size == pytest.approx([0.3, 0.25, 0.2], abs=0.009)


def test_depth_from_another_camera_is_registered():
    solids, color_from_depth, own = (
        [carton((0.3, 0.25, 0.2), yaw=0.4, look=6)],
        rigid(np.eye(3), (0.05, 0, 0)),
        pinhole(424, 240, 0.5),
    )
    shot = snap(solids)
    depth = snap(solids, shot.scene.world_from_camera @ color_from_depth, camera=own).depth_mm
    assert_true_box(
        make_frame(shot.color, depth, CAMERA, depth_camera=own, color_from_depth=color_from_depth), shot.rois, shot
    )


def test_a_carton_in_the_corner_of_a_distorted_image():
    shot, lens = snap([carton((0.3, 0.25, 0.2), 0.4, 0.6)]), replace(CAMERA, distortion=(-0.2, 0.05, 0, 0, 0))
    grid = np.indices((640, 480), np.float32).T.reshape(-1, 1, 2).copy()
    source = cv2.undistortPoints(grid, lens.matrix, np.array(lens.distortion), P=lens.matrix).reshape(480, 640, 2)
    color, depth = (
        cv2.remap(shot.color, source, None, cv2.INTER_LINEAR),
        cv2.remap(shot.depth_mm, source, None, cv2.INTER_NEAREST),
    )
    rows, columns = np.nonzero((depth > 0) & (depth < 1570))
    assert_true_box(
        make_frame(color, depth, lens),
        undistort_rois(np.array([[columns.min(), rows.min(), columns.max(), rows.max()]], float), lens),
        shot,
    )
