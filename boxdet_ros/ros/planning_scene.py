"""The `planning_scene` executable: keeps MoveIt's world in step with `boxes/detections`."""

import sys
from typing import Any

import numpy as np
from rclpy.node import Node
from vision_msgs.msg import Detection3D, Detection3DArray

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.ros.lifetime import run_node
from boxdet_ros.ros.outputs import make_message, message_type

_OBJECT, _SOLID = "moveit_msgs/msg/CollisionObject", "shape_msgs/msg/SolidPrimitive"
_MOVED = 0.004  # metres, or a quaternion's parts; MoveIt is not told of less, since each change costs it a new check
_QUEUE = 2048


def _numbers(detection: Detection3D) -> list[float]:
    (place, turn), size = (detection.bbox.center.position, detection.bbox.center.orientation), detection.bbox.size
    return [place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w, size.x, size.y, size.z]


class PlanningScene(Node):
    """Adds, moves and removes a collision object `box_ID` for each box."""

    def __init__(self) -> None:
        super().__init__("box_planning_scene")
        try:
            self._kind = message_type(_OBJECT)
        except ImportError as error:
            raise BoxdetError(f"this needs MoveIt's messages ({error}); install ros-$ROS_DISTRO-moveit-msgs") from error
        self._publisher = self.create_publisher(self._kind, "collision_object", _QUEUE)
        self._sent: dict[str, list[float]] = {}
        self._audience = (0, "")
        self.create_subscription(Detection3DArray, "boxes/detections", self._on_boxes, 1)

    def _send(self, header: Any, name: str, operation: bytes, **shape: Any) -> None:
        self._publisher.publish(make_message(_OBJECT, header=header, id=f"box_{name}", operation=operation, **shape))

    def _on_boxes(self, message: Detection3DArray) -> None:
        # A MoveIt that has just started knows none of them.
        before, self._audience = self._audience, (self._publisher.get_subscription_count(), message.header.frame_id)
        for name in self._sent.keys() - {detection.id for detection in message.detections}:
            self._send(message.header, name, self._kind.REMOVE)
            del self._sent[name]
        for detection in message.detections:
            numbers, old = _numbers(detection), self._sent.get(detection.id)
            if old is None or before != self._audience or np.abs(np.subtract(numbers, old)).max() > _MOVED:
                solid = make_message(_SOLID, type=message_type(_SOLID).BOX, dimensions=numbers[-3:])
                shape = {"primitives": [solid], "primitive_poses": [make_message("geometry_msgs/msg/Pose")]}
                self._send(message.header, detection.id, self._kind.ADD, pose=detection.bbox.center, **shape)
                self._sent[detection.id] = numbers


def main() -> None:
    """Run until Ctrl-C."""
    sys.exit(run_node(PlanningScene))
