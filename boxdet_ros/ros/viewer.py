"""The `viewer` executable: RViz, with the detector's output frame as its fixed frame.

The camera's frame is known only once it sends an image, so this waits for the detector to name it.
"""

import os
import sys
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from boxdet_ros.io.parameters import NODE_NAME
from boxdet_ros.ros.health import OUTPUT_FRAME
from boxdet_ros.ros.lifetime import run_node


class _Viewer(Node):
    def __init__(self) -> None:
        super().__init__("box_viewer")
        self._detector, self.frame = f"{self.get_namespace()}/{NODE_NAME}".lstrip("/"), ""
        self.create_subscription(DiagnosticArray, "/diagnostics", self._hear, 10)
        self.get_logger().info("RViz starts with the camera's first image")

    def _hear(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == self._detector:
                self.frame = {entry.key: entry.value for entry in status.values}.get(OUTPUT_FRAME, "")


def main() -> None:
    """Become RViz, which gets this program's arguments."""
    rviz = Path(get_package_prefix("rviz2")) / "lib/rviz2/rviz2"
    frames: list[str] = []

    def knows_frame(viewer: _Viewer) -> bool:
        frames.extend(filter(None, [viewer.frame]))
        return bool(frames)

    status = run_node(_Viewer, until=knows_frame)
    if frames:
        os.execv(rviz, [str(rviz), "-f", frames[0], *sys.argv[1:]])
    sys.exit(status)
