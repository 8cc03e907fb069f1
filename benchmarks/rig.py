"""The installed node in a process of its own, and a camera that publishes to it with the shipped DDS profile."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection3DArray

from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.streams import stamp_ns
from boxdet_ros.ros.outputs import make_message
from boxdet_ros.sim.shots import Shot

MESSAGES = Messages(make_message)


def messages_of(shot: Shot) -> list[Any]:
    """CameraInfo, colour and depth."""
    images = [MESSAGES.image(pixels, 0, "camera") for pixels in (shot.color, shot.depth_mm)]
    return [MESSAGES.camera_info(shot.camera, 0, "camera"), *images]


class Camera(Node):
    """`latencies` are milliseconds from each image's stamp to its boxes."""

    def __init__(self) -> None:
        super().__init__("camera")
        topics = {"color/camera_info": CameraInfo, "color/image": Image, "depth/image": Image}
        self.outlets = [self.create_publisher(kind, topic, 5) for topic, kind in topics.items()]
        self.latencies: list[float] = []
        self.create_subscription(Detection3DArray, "boxes/detections", self._hear, 50)

    def _hear(self, message: Detection3DArray) -> None:
        self.latencies.append((time.time_ns() - stamp_ns(message)) / 1e6)

    def listen(self, until: float) -> None:
        """To a time on the steady clock."""
        while (left := until - time.monotonic()) > 0:
            rclpy.spin_once(self, timeout_sec=left)

    def send(self, messages: list[Any], count: int, rate: float = 30, shifts: tuple[float, ...] = (0, 0, 0)) -> None:
        """Publish the same messages again and again, with each one's stamp off by its shift in seconds."""
        start = time.monotonic()
        for i in range(count):
            now = time.time_ns()
            for outlet, message, shift in zip(self.outlets, messages, shifts, strict=False):
                message.header.stamp = MESSAGES.time(now + int(1e9 * shift))
                outlet.publish(message)
            self.listen(start + (i + 1) / rate)


@contextmanager
def running(*settings: str) -> Iterator[tuple[Camera, psutil.Process]]:
    """The camera, and the node's process, which has only just been started."""
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).resolve().parents[1] / "config/fastdds_shm.xml")
    os.environ.pop("ROS_PYTHON_CHECK_FIELDS", None)  # the tests turn it on, and robots do not
    rclpy.init()
    camera = Camera()
    words = [word for setting in ("up:=[0,0,-1]", *settings) for word in ("-p", setting)]
    node = psutil.Popen(["detector", "--ros-args", *words], stderr=subprocess.DEVNULL)
    try:
        yield camera, node
    finally:
        node.send_signal(signal.SIGINT)
        node.wait()
        rclpy.shutdown()
