"""Listen to a live camera for a few seconds, as the node would."""

import time
from collections import deque
from collections.abc import Iterator, Mapping

import rclpy
import tf2_ros
from rclpy.node import Node

from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.streams import FRAMES_CHECKED, Check, check_frames, check_timing
from boxdet_ros.io.sources.streams import Pair
from boxdet_ros.ros.health import OK, Health
from boxdet_ros.ros.inputs import CameraInputs
from boxdet_ros.ros.worker import look_up

_LISTEN_S, _TF_CATCH_UP_S = 5.0, 0.5


def _spin(node: Node, inputs: CameraInputs, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        inputs.follow_publishers()
        rclpy.spin_once(node, timeout_sec=0.05)


def _outcome(pair: Pair, settings: Settings, buffer: tf2_ros.Buffer) -> Frame | Result:
    try:
        return pair.to_frame(settings, lambda target, source, stamp_ns: look_up(buffer, target, source, stamp_ns))
    except FrameError as error:
        return Result.failed(pair.header, error)


def check_camera(remappings: Mapping[str, str], settings: Settings) -> Iterator[Check]:
    """Topics, rates, skew, calibration, alignment and depth."""
    rclpy.init(
        args=["--ros-args", *(word for name, topic in remappings.items() for word in ("-r", f"{name}:={topic}"))]
    )
    node, buffer, health = Node("boxdet_doctor"), tf2_ros.Buffer(), Health(settings.max_skew)
    pairs: deque[Pair] = deque(maxlen=FRAMES_CHECKED)
    try:
        _listener = tf2_ros.TransformListener(buffer, node)
        inputs = CameraInputs(node, settings.max_skew, health, pairs.append, buffer.clear)
        _spin(node, inputs, _LISTEN_S)
        taken = list(pairs)
        _spin(node, inputs, _TF_CATCH_UP_S)
        level, cause = inputs.verdict()
        if level != OK:
            yield Check(cause, "check the driver, ROS_DOMAIN_ID and --camera; see docs/troubleshooting.md")
        if any(health.stamps):
            topics = [source.topic for source in inputs.images]
            yield from check_timing(topics, [list(stamps) for stamps in health.stamps], settings.max_skew)
        yield from check_frames([_outcome(pair, settings, buffer) for pair in taken])
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
