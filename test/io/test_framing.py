"""What drivers and recorders say about depth, true or not."""

import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore
from scenes import AHEAD, CAMERA, carton, records, snap

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.settings import Settings
from boxdet_ros.core.transform import rigid
from boxdet_ros.io.files import write_image
from boxdet_ros.io.frames import make_frame
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.framing import Framer
from boxdet_ros.io.sources.replay import read_bag
from boxdet_ros.io.sources.rosbag import make_message, typestore
from boxdet_ros.io.sources.streams import Pair, Stream
from boxdet_ros.sim.shots import pinhole

MESSAGES, SOLIDS = Messages(make_message), [carton((0.4, 0.3, 0.25), yaw=0.4)]
ALIGNED, PLAIN = "/camera/aligned_depth_to_color/image_raw", "/camera/depth/image_raw"
WIDE = pinhole(640, 480, 0.5)


@pytest.fixture(scope="module")
def shot():
    return snap(SOLIDS, AHEAD)


def stream(pixels, frame, camera, topic="/camera/color/image_raw", **other):
    info = camera and replace(MESSAGES.camera_info(camera, 0, frame), d=np.array(camera.distortion or [0.0] * 5))
    return Stream(MESSAGES.image(pixels, 0, frame), topic, info, **other)


def no_tf(*_):
    raise FrameError("no_transform", "there is none")


def frame_of(color, depth, lookup=no_tf, **settings):
    return Framer(Settings(**settings), lookup).attempt(Pair(color, depth), np.inf)


@pytest.mark.parametrize("baseline", [0.015, -0.06])
@pytest.mark.parametrize(("topic", "camera"), [(PLAIN, CAMERA), (ALIGNED, CAMERA), (ALIGNED, WIDE), (ALIGNED, None)])
def test_aligned_depth_under_the_sensors_frame_is_not_registered_again(shot, topic, camera, baseline):
    color, depth = stream(shot.color, "color", CAMERA), stream(shot.depth_mm, "depth", camera, topic)
    frame = frame_of(color, depth, lambda *_: rigid(np.eye(3), (baseline, 0, 0)))
    assert np.allclose(frame.depth, shot.depth_mm / 1000)


@pytest.mark.parametrize("baseline", [0.015, -0.06])
@pytest.mark.parametrize(("topic", "camera"), [(PLAIN, CAMERA), (PLAIN, WIDE), (ALIGNED, WIDE)])
def test_a_second_sensor_is_registered_though_it_has_the_same_calibration(shot, topic, camera, baseline):
    shift = rigid(np.eye(3), (baseline, 0, 0))
    raw = snap(SOLIDS, AHEAD @ shift, camera=camera).depth_mm
    frame = frame_of(stream(shot.color, "color", CAMERA), stream(raw, "depth", camera, topic), lambda *_: shift)
    assert np.array_equal(frame.depth, make_frame(shot.color, raw, CAMERA, frame.header, camera, shift).depth)


def test_depth_with_the_colour_cameras_measured_calibration_is_aligned_and_needs_no_tf(shot):
    measured = replace(CAMERA, cx=321.37, cy=238.02)
    frame = frame_of(stream(shot.color, "color", measured), stream(shot.depth_mm, "depth", measured, PLAIN))
    assert np.allclose(frame.depth, shot.depth_mm / 1000)


def test_depth_is_undistorted_by_its_own_calibration(shot):
    lens = replace(CAMERA, distortion=(-0.2, 0.05, 0.0, 0.0, 0.0))
    color = stream(shot.color, "color", lens)
    straight, bent = (frame_of(color, stream(shot.depth_mm, "color", own, PLAIN)).depth for own in (CAMERA, lens))
    expected = cv2.undistort(shot.depth_mm / 1000, lens.matrix, np.array(lens.distortion))
    assert np.allclose(straight, shot.depth_mm / 1000) and np.median(np.abs(bent - expected)) < 0.005
    assert np.abs(bent - straight).mean() > 0.01
    assert frame_of(color, stream(shot.depth_mm, "color", None, PLAIN, info_due=True)).status == "no_calibration"


def test_an_image_of_the_sensors_size_on_an_aligned_topic_is_refused(shot):
    raw = snap(SOLIDS, AHEAD, camera=pinhole(320, 240, 0.5)).depth_mm
    result = frame_of(stream(shot.color, "color", CAMERA), stream(raw, "color", CAMERA, ALIGNED))
    assert result.status == "bad_calibration" and "320x240" in result.message


def test_depths_transform_is_waited_for_like_any_other(shot):
    color, framer = stream(shot.color, "color", CAMERA), Framer(Settings(tf_timeout=1), no_tf)
    pair = Pair(color, stream(shot.depth_mm, "depth", WIDE, PLAIN))
    assert framer.attempt(pair, 0.9) is None and framer.attempt(pair, 1.0).status == "unregistered_depth"
    assert framer.attempt(Pair(color, stream(shot.depth_mm, "depth", None, PLAIN)), 0).status == "unregistered_depth"


def test_depth_scale_applies_to_counts_and_not_to_metres(shot):
    color, metres = stream(shot.color, "color", CAMERA), (shot.depth_mm / 1000).astype(np.float32)
    counts, floats = stream(shot.depth_mm * np.uint16(4), "color", None), stream(metres, "color", None)
    floats.image.encoding = "32FC1"
    for depth in (counts, floats):
        assert np.allclose(frame_of(color, depth, depth_scale=0.00025).depth, metres)


def test_depth_scale_applies_to_a_frame_folder(boxdet, shot, tmp_path):
    write_image(tmp_path / "a_color.png", shot.color)
    cv2.imwrite(str(tmp_path / "a_depth.png"), shot.depth_mm * np.uint16(4))
    keys = ("width", "height", "fx", "fy", "cx", "cy")
    (tmp_path / "camera.json").write_text(str({key: float(getattr(CAMERA, key)) for key in keys}).replace("'", '"'))
    (tmp_path / "p.yaml").write_text("depth_scale: 0.00025")
    assert boxdet("detect", tmp_path, "--config", tmp_path / "p.yaml", "--json", tmp_path / "r.jsonl")[0] == 0
    assert records(tmp_path / "r.jsonl")[0]["boxes"][0]["size"] == pytest.approx(SOLIDS[0].size, abs=0.01)


def write_sdk_bag(path, shot, units, version):
    """Two frames, each with its own Depth Units. From version 1 on, the SDK appends them to every image."""
    old, sensors = get_typestore(Stores.ROS1_NOETIC), ("/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0")
    connections = {}

    def write(topic, time_ns, message, trailer=b""):
        kind = message.__msgtype__
        if topic not in connections:
            connections[topic] = bag.add_connection(topic, kind, typestore=old)
        data = typestore().cdr_to_ros1(typestore().serialize_cdr(message, kind), kind)
        bag.write(connections[topic], time_ns, bytes(data) + trailer)

    with Writer(path) as bag:
        for sensor in sensors:
            write(f"{sensor}/info/camera_info", 1, MESSAGES.camera_info(CAMERA, 0, ""))
            write(f"{sensor}/tf/0", 1, MESSAGES.tf(np.eye(4), 0, "", "").transforms[0].transform)
        for i, unit in enumerate(units, 1):
            value = make_message("std_msgs/msg/Float32", data=unit)
            write("/device_0/sensor_0/option/Depth Units/value", i * 10**8 - 1, value)
            counts = (shot.depth_mm / 1000 / unit).round().astype(np.uint16)
            for sensor, pixels in zip(sensors, (shot.color, counts), strict=True):
                image = MESSAGES.image(pixels, 0, str(version))
                write(f"{sensor}/image/data", i * 10**8, image, struct.pack("<f", unit) * version)


@pytest.mark.parametrize("version", [0, 1])
def test_a_realsense_recording_brings_its_depth_units(shot, tmp_path, version):
    write_sdk_bag(tmp_path / "sdk.bag", shot, (0.00025, 0.0005), version)
    first, second = read_bag(tmp_path / "sdk.bag", Settings())
    assert all(np.allclose(frame.depth, shot.depth_mm / 1000, atol=1e-4) for frame in (first, second))
    overruled = next(read_bag(tmp_path / "sdk.bag", Settings(depth_scale=0.0005)))
    assert np.allclose(overruled.depth, 2 * first.depth, atol=1e-4)
