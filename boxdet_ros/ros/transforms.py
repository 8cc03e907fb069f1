"""TF for the node: from the root's topics, and from those of the namespaces that hold the node or its camera."""

from functools import partial
from typing import Any

import tf2_ros
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from tf2_msgs.msg import TFMessage

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError
from boxdet_ros.io.sources.tf_topics import MOVING, STATIC, TransformFeed, tf_topics
from boxdet_ros.io.sources.transforms import MEMORY_S, transform_matrix

_DEPTH = 100


class Transforms:
    """`camera` is the colour images' topic."""

    def __init__(self, node: Node, camera: str) -> None:
        self._node, self._buffer = node, tf2_ros.Buffer(Duration(seconds=MEMORY_S))
        self.feed = TransformFeed(self._add, self._buffer.clear)
        # By the name after remapping, so that `/tf:=tf` gives one subscription and not two.
        self._unheard = {
            node.resolve_topic_name(topic): topic for topic in tf_topics(camera, node.get_fully_qualified_name())
        }
        self.follow()

    def follow(self) -> None:
        """Subscribe to the root's topics, and to the others once they have a publisher."""
        for resolved, topic in list(self._unheard.items()):
            if topic in (MOVING, STATIC) or self._node.count_publishers(resolved):
                durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.endswith(STATIC) else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=_DEPTH, durability=durability)
                self._node.create_subscription(TFMessage, topic, partial(self.feed.take, topic), qos)
                del self._unheard[resolved]

    def _add(self, stamped: Any, static: bool) -> None:
        (self._buffer.set_transform_static if static else self._buffer.set_transform)(stamped, "default_authority")

    def look_up(self, target: str, source: str, stamp_ns: int) -> Array:
        """`target_from_source` (4, 4), if it is known now. From any thread."""
        try:
            return transform_matrix(self._buffer.lookup_transform(target, source, Time(nanoseconds=stamp_ns)).transform)
        except tf2_ros.TransformException as error:
            raise FrameError("no_transform", f"there is no transform from {source} to {target}: {error}") from error
