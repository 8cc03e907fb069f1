"""Stands in for tf2_ros, which has no wheel, with the bag reader's transform tree."""

import threading

from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from boxdet_ros.core.errors import FrameError
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.transforms import TransformTree
from boxdet_ros.ros.outputs import make_message


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self._tree, self._lock = TransformTree(), threading.Lock()

    def add(self, message, static):
        with self._lock:
            for stamped in message.transforms:
                self._tree.add(stamped, static)

    def clear(self):
        with self._lock:
            self._tree.clear()

    def lookup_transform(self, target_frame, source_frame, time):
        try:
            with self._lock:
                matrix = self._tree.lookup(target_frame, source_frame, time.nanoseconds)
        except FrameError as error:
            raise TransformException(str(error.__cause__)) from error
        return Messages(make_message).tf(matrix, time.nanoseconds, target_frame, source_frame).transforms[0]


class TransformListener:
    def __init__(self, buffer, node):
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, "/tf", lambda message: buffer.add(message, False), 100)
        node.create_subscription(TFMessage, "/tf_static", lambda message: buffer.add(message, True), latched)
