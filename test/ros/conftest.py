"""These tests talk to the installed executables over DDS. Without ROS they fail: use test/ros_env/run."""

import itertools
import os
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest
import rclpy
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from std_msgs.msg import String
from vision_msgs.msg import Detection3DArray

PREFIX = Path(get_package_prefix("boxdet_ros"))
_NUMBERS = itertools.count()


class Rig(Node):
    """A node in a namespace of its own, which starts processes there and records what the detector says."""

    config = PREFIX / "share/boxdet_ros/config"

    def __init__(self, folder):
        super().__init__("rig", namespace=f"/test{os.getpid()}_{next(_NUMBERS)}")
        self.folder, self.processes, self.heard = folder, [], defaultdict(list)
        for topic, kind in {
            "boxes/detections": Detection3DArray,
            "boxes/pickable": Detection3DArray,
            "boxes/grasps": PoseArray,
            "boxes/report": String,
            "/diagnostics": DiagnosticArray,
        }.items():
            self.listen(topic, kind)

    def listen(self, topic, kind):
        self.create_subscription(kind, topic, self.heard[topic].append, 100)

    def spawn(self, *command):
        with (self.folder / "log").open("a") as log:
            # The shipped profile, which under LOCALHOST discovery stays on this machine.
            profile = (
                {}
                if "ROS_LOCALHOST_ONLY" in os.environ
                else {"FASTRTPS_DEFAULT_PROFILES_FILE": str(self.config / "fastdds_shm.xml")}
            )
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | profile,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def start(self, executable, *arguments, **parameters):
        settings = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        return self.spawn(
            PREFIX / "lib/boxdet_ros" / executable,
            "--ros-args",
            "-r",
            f"__ns:={self.get_namespace()}",
            *arguments,
            *settings,
        )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def status(self):
        """The latest of this rig's detector; others may run on the domain."""
        name = f"{self.get_namespace()}/box_detector".lstrip("/")
        reports = reversed(self.heard["/diagnostics"])
        return next((status for report in reports for status in report.status if status.name == name), None)

    @property
    def figures(self):
        return {entry.key: entry.value for entry in self.status.values} if self.status else {}

    def until(self, condition, meanwhile=lambda: None, timeout=240):
        """Spin until the condition holds, calling `meanwhile` five times a second."""
        deadline, due = time.monotonic() + timeout, 0
        while not condition():
            assert time.monotonic() < deadline and all(p.poll() is None for p in self.processes), (
                f"{self.status}\n{self.log}"
            )
            if time.monotonic() > due:
                meanwhile()
                due = time.monotonic() + 0.2
            rclpy.spin_once(self, timeout_sec=0.02)

    def interrupt(self):
        """Ctrl-C everything; returns the exit statuses."""
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
        return [process.wait(30) for process in self.processes]


@pytest.fixture
def rig(tmp_path):
    assert os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    rclpy.init()
    node = Rig(tmp_path)
    yield node
    node.interrupt()
    node.destroy_node()
    rclpy.shutdown()
