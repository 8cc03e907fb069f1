"""Wait for the detector's best pick and print it: the smallest client that a planner needs.

python3 examples/first_pick.py
"""

import time

import rclpy
from geometry_msgs.msg import Pose, PoseArray
from rclpy.node import Node
from vision_msgs.msg import Detection3D, Detection3DArray


def first_pick(node: Node, timeout: float) -> tuple[Detection3D, list[Pose]] | None:
    """The best box and its grasps (one for suction; left and right for two arms), or None if none comes in time."""
    frames: dict[tuple[int, int], dict[type, object]] = {}

    def keep(message: Detection3DArray | PoseArray) -> None:
        frames.setdefault((message.header.stamp.sec, message.header.stamp.nanosec), {})[type(message)] = message

    subscriptions = [
        node.create_subscription(kind, topic, keep, 10)
        for kind, topic in ((Detection3DArray, "boxes/pickable"), (PoseArray, "boxes/grasps"))
    ]
    deadline, pick = time.monotonic() + timeout, None
    while pick is None and time.monotonic() < deadline:
        rclpy.spin_once(node, timeout_sec=0.1)
        # The two topics belong together only when their stamps are equal.
        for stamp in [stamp for stamp, messages in frames.items() if len(messages) == 2]:
            messages = frames.pop(stamp)
            boxes, poses = messages[Detection3DArray].detections, messages[PoseArray].poses
            pick = (boxes[0], poses[: len(poses) // len(boxes)]) if boxes else None
    for subscription in subscriptions:
        node.destroy_subscription(subscription)
    return pick


if __name__ == "__main__":
    rclpy.init()
    pick = first_pick(Node("first_pick"), timeout=30.0)
    if pick is None:
        raise SystemExit("Nothing is pickable; boxes/report and /diagnostics say why")
    box, grasps = pick
    print(f"Pick box {box.id}: {box.bbox.size.x:.3f} x {box.bbox.size.y:.3f} x {box.bbox.size.z:.3f} m")
    for grasp in grasps:
        print(
            f"  grasp at {grasp.position.x:.3f} {grasp.position.y:.3f} {grasp.position.z:.3f} in {box.header.frame_id}"
        )
