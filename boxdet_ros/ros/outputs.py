"""The node's publishers."""

import array
import importlib
from functools import cache
from typing import Any

import numpy as np
from rclpy.node import Node

from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.outputs.markers import markers
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.outputs.overlay import draw_overlay
from boxdet_ros.io.sources.tf_topics import MOVING
from boxdet_ros.picking.guides import guides

_TYPES = {
    "boxes/detections": "vision_msgs/msg/Detection3DArray",
    "boxes/pickable": "vision_msgs/msg/Detection3DArray",
    "boxes/grasps": "geometry_msgs/msg/PoseArray",
    "boxes/report": "std_msgs/msg/String",
    "boxes/detections_2d": "vision_msgs/msg/Detection2DArray",
    "boxes/markers": "visualization_msgs/msg/MarkerArray",
    "boxes/overlay": "sensor_msgs/msg/Image",
}


@cache
def message_type(name: str) -> Any:
    """The class of `package/msg/Name`."""
    package, _, short = name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), short)


def make_message(name: str, /, **values: Any) -> Any:
    """An rclpy message. Sequences go in as `array.array`, which rclpy takes without checking each element."""
    for key in ("data", "d"):
        if isinstance(values.get(key), np.ndarray):
            values[key] = array.array(values[key].dtype.char, values[key].tobytes())
    return message_type(name)(**values)


class Outputs:
    """Reliable and volatile. The last three topics are filled only while someone listens."""

    def __init__(self, node: Node) -> None:
        self._publishers = {
            topic: node.create_publisher(message_type(name), topic, 10) for topic, name in _TYPES.items()
        }
        self._messages, self._node = Messages(make_message), node
        self._tf: Any = None

    def publish(self, result: Result, frame: Frame | None, settings: Settings) -> None:
        """`frame` is None for a failed frame, which gives a report and nothing else."""
        messages = self._messages
        for topic, message in messages.outputs(result).items():
            self._publishers[topic].publish(message)
        if frame is None:
            return
        if settings.broadcast_tf:
            self._tf = self._tf or self._node.create_publisher(message_type("tf2_msgs/msg/TFMessage"), MOVING, 100)
            if frames := messages.pick_frames(result, f"{self._node.get_namespace()}/".lstrip("/")):
                self._tf.publish(frames)
        drawn = cache(lambda: guides(frame, result, settings))
        extras = {
            "boxes/detections_2d": lambda: messages.detections_2d(result),
            "boxes/markers": lambda: markers(messages, result, drawn()),
            "boxes/overlay": lambda: messages.image(
                draw_overlay(frame.color, result, frame.camera, drawn()), frame.header.stamp_ns, frame.header.frame_id
            ),
        }
        for topic, build in extras.items():
            if self._publishers[topic].get_subscription_count():
                self._publishers[topic].publish(build())  # type: ignore[no-untyped-call]
