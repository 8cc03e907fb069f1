"""The `player` executable: play a bag's camera topics and TF on simulated time.

It takes ROS 1 bags too, and the demo.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.rosbag import open_bag, raw_messages, typestore
from boxdet_ros.io.sources.tf_topics import STATIC
from boxdet_ros.io.sources.topics import find_camera, find_transforms
from boxdet_ros.ros.lifetime import run_node
from boxdet_ros.ros.outputs import make_message, message_type
from boxdet_ros.sim.demo import write_demo_bag

_DEMO_FRAMES = 60
_TICK_S = 0.005
_SETTLE_S = 0.7  # after the detector has subscribed, for the other matches and its QoS to follow
_LOOP_PAUSE_NS = 100_000_000


def _ros2_type(name: str) -> str:
    return name.replace("tf/msg/tfMessage", "tf2_msgs/msg/TFMessage")


class Player(Node):
    """Parameters: `bag`, a path or `demo`; `demo_layout`; `loop`; `color_topic` and `depth_topic` for a bag with
    several cameras.
    """

    def __init__(self) -> None:
        super().__init__("box_bag_player")
        defaults = {"bag": "demo", "demo_layout": "floor", "loop": False, "color_topic": "", "depth_topic": ""}
        options = {name: self.declare_parameter(name, value).value for name, value in defaults.items()}
        self._resources, self._loop, path = ExitStack(), options["loop"], Path(options["bag"]).expanduser()
        if options["bag"] == "demo":
            announce_compiling(self.get_logger().info)
            self.get_logger().info("Rendering the demo scene")
            path = Path(self._resources.enter_context(tempfile.TemporaryDirectory())) / "demo"
            write_demo_bag(path, options["demo_layout"], _DEMO_FRAMES)
        self._reader = self._resources.enter_context(open_bag(path))
        camera = find_camera(self._reader, options["color_topic"], options["depth_topic"])
        wanted = {topic: topic for topic in astuple(camera)} | find_transforms(self._reader, camera)
        self._connections = [connection for connection in self._reader.connections if connection.topic in wanted]
        self._outlets = {
            connection.topic: self.create_publisher(
                message_type(_ros2_type(connection.msgtype)),
                wanted[connection.topic],
                QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
                if connection.topic.endswith(STATIC)
                else 10,
            )
            for connection in self._connections
        }
        self._images, self._clock_outlet = (camera.color, camera.depth), self.create_publisher(Clock, "/clock", 10)
        self._steps = self._play()
        self._timer = self.create_timer(_TICK_S, lambda: next(self._steps, None))

    def destroy_node(self) -> None:
        """Close the bag, and remove the demo's."""
        self._resources.close()
        super().destroy_node()

    def _tell_time(self, time_ns: int) -> None:
        self._clock_outlet.publish(Clock(clock=Messages(make_message).time(time_ns)))

    def _play(self) -> Iterator[Any]:
        """Yields whenever there is nothing to send yet."""
        while not all(self._outlets[topic].get_subscription_count() for topic in self._images):
            yield
        self.get_logger().info("Playing")
        start_ns = time.monotonic_ns() + int(_SETTLE_S * 1e9)
        while True:
            first_ns = None
            for connection, time_ns, data in raw_messages(self._reader, self._connections):
                first_ns = time_ns if first_ns is None else first_ns
                while time.monotonic_ns() - start_ns < time_ns - first_ns:
                    yield
                self._tell_time(time_ns)
                self._outlets[connection.topic].publish(
                    bytes(data if self._reader.is2 else typestore().ros1_to_cdr(data, _ros2_type(connection.msgtype)))
                )
                if connection.topic in self._images:
                    yield  # running late must not keep Ctrl-C waiting
            if not self._loop:
                break
            start_ns = time.monotonic_ns() + _LOOP_PAUSE_NS
        self.get_logger().info("The bag has ended")
        self._timer.cancel()


def main() -> None:
    """Run until Ctrl-C."""
    sys.exit(run_node(Player))
