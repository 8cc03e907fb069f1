"""Latency and the share of frames answered by the installed node, over DDS.

test/ros_env/run python benchmarks/live.py
"""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection3DArray

from boxdet_ros.io.messages import Messages
from boxdet_ros.io.streams import stamp_ns
from boxdet_ros.ros.outputs import make_message
from boxdet_ros.sim.shots import pinhole, random_shot

_SECONDS = 8


def measure(node: Node, width: int, height: int, rate: int) -> str:
    """Publish one pallet again and again; returns a table row."""
    shot, messages, latencies = (
        random_shot("pallet", pinhole(width, height), "stereo", (4, 0)),
        Messages(make_message),
        [],
    )
    images = {
        "color/image": messages.image(shot.color, 0, "camera"),
        "depth/image": messages.image(shot.depth_mm, 0, "camera"),
    }
    outlets = {topic: node.create_publisher(Image, topic, 5) for topic in images}
    info = node.create_publisher(CameraInfo, "color/camera_info", 5)
    listener = node.create_subscription(
        Detection3DArray,
        "boxes/detections",
        lambda message: latencies.append((time.time_ns() - stamp_ns(message)) / 1e6),
        50,
    )

    def send(count: int) -> None:
        start = time.monotonic()
        for i in range(count):
            info.publish(messages.camera_info(shot.camera, 0, "camera"))
            stamp = messages.time(time.time_ns())
            for topic, image in images.items():
                image.header.stamp = stamp
                outlets[topic].publish(image)
            while (left := start + (i + 1) / rate + 0.5 * (i == count - 1) - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)

    while len(latencies) < 5:
        send(5)
    latencies.clear()
    send(_SECONDS * rate)
    node.destroy_subscription(listener)
    median, worst = np.percentile(latencies, [50, 99])
    case, answered = f"{width}x{height} at {rate} Hz, {len(shot.rois)} cartons", len(latencies) / (_SECONDS * rate)
    return f"| {case} | {answered:.0%} | {median:.0f} | {worst:.0f} |"


if __name__ == "__main__":
    os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(Path(__file__).resolve().parents[1] / "config/fastdds_shm.xml")
    detector = subprocess.Popen(["detector", "--ros-args", "-p", "up:=[0,0,-1]"], stderr=subprocess.DEVNULL)
    rclpy.init()
    camera = Node("camera")
    print("| Input | Answered | Median latency, ms | 99th percentile, ms |\n|---|---|---|---|")
    try:
        for case in ((640, 360, 10), (1280, 720, 10), (1280, 720, 30)):
            print(measure(camera, *case))
    finally:
        detector.send_signal(signal.SIGINT)
        detector.wait()
