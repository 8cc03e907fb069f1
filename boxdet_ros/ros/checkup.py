"""Listen to a live camera for a few seconds, as the node would."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import rclpy
from rclpy.node import Node

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.streams import FRAMES_CHECKED, Check, check_frames, check_timing
from boxdet_ros.io.sources.framing import Framer
from boxdet_ros.io.sources.streams import Pair
from boxdet_ros.ros.health import OK, Health
from boxdet_ros.ros.inputs import CameraInputs

_LISTEN_S, _TF_CATCH_UP_S = 5.0, 0.5
_REMEDY = "check the driver, ROS_DOMAIN_ID and --camera; see docs/troubleshooting.md"


def _spin(node: Node, inputs: CameraInputs, seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        inputs.follow_publishers()
        rclpy.spin_once(node, timeout_sec=0.05)


@contextmanager
def _listen(
    remappings: Mapping[str, str], settings: Settings, count: int
) -> Iterator[tuple[CameraInputs, Health, list[Frame | Result]]]:
    """Gives the last `count` frames."""
    rclpy.init(
        args=["--ros-args", *(word for name, topic in remappings.items() for word in ("-r", f"{name}:={topic}"))]
    )
    node, health = Node("boxdet_doctor"), Health(settings.max_skew)
    pairs: deque[Pair] = deque(maxlen=count)
    try:
        inputs = CameraInputs(node, settings.max_skew, health, pairs.append)
        _spin(node, inputs, _LISTEN_S)
        taken = list(pairs)
        _spin(node, inputs, _TF_CATCH_UP_S)
        framer = Framer(settings, inputs.transforms.look_up)
        yield inputs, health, [outcome for pair in taken if (outcome := framer.attempt(pair, math.inf))]
    finally:
        node.destroy_node()
        rclpy.try_shutdown()


def check_camera(remappings: Mapping[str, str], settings: Settings) -> Iterator[Check]:
    """Topics, rates, skew, calibration, alignment and depth."""
    with _listen(remappings, settings, FRAMES_CHECKED) as (inputs, health, frames):
        level, cause = inputs.verdict()
        if level != OK:
            yield Check(cause, _REMEDY)
        if any(health.stamps):
            topics = [source.topic for source in inputs.images]
            yield from check_timing(topics, [list(stamps) for stamps in health.stamps], settings.max_skew)
        yield from check_frames(frames, settings)


def take_frames(remappings: Mapping[str, str], settings: Settings, count: int) -> list[Frame | Result]:
    """Up to `count`; if none comes, an error says why."""
    with _listen(remappings, settings, count) as (inputs, _, frames):
        if not frames:
            raise BoxdetError(f"{inputs.verdict()[1]}; {_REMEDY}")
        return frames
