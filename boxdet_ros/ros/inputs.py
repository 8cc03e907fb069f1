"""The camera's four topics, subscribed to match their publishers, and paired by stamp."""

from collections.abc import Callable
from functools import partial
from typing import Any

import message_filters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from boxdet_ros.io.config import INPUTS
from boxdet_ros.io.sources.pairing import QUEUE
from boxdet_ros.io.sources.streams import Pair, Stream, stamp_ns
from boxdet_ros.ros.health import Health, Topic

IMAGES, INFOS = INPUTS[:2], INPUTS[2:]
_COMPRESSED = ("/compressed", "/compressedDepth")
_DEPTH = 4


class _Matched:
    """A subscription that follows its publishers' type and QoS.

    A reliable one never hears a best-effort camera, and a best-effort one loses most large images from a reliable
    camera.
    """

    def __init__(self, node: Node, name: str, kind: type, fallback: str, callback: Callable[[Any], None]) -> None:
        self._node, self._kind, self._fallback, self._callback = node, kind, fallback, callback
        self._name = self.topic = node.resolve_topic_name(name)
        self._subscription: Any = None
        self._terms: tuple[Any, ...] = ()
        self.reliable, self.published = True, False
        self.follow()

    def follow(self) -> None:
        """Subscribe anew if the publishers have changed."""
        topic, offers = self._name, self._node.get_publishers_info_by_topic(self._name)
        if not offers and self._fallback:
            topic, offers = topic + self._fallback, self._node.get_publishers_info_by_topic(topic + self._fallback)
        self.published = bool(offers)
        if not offers and self._subscription is not None:
            return
        self.topic, self.reliable = (
            topic if offers else self._name,
            all(o.qos_profile.reliability == ReliabilityPolicy.RELIABLE for o in offers),
        )
        latched = (
            self._kind is CameraInfo
            and bool(offers)
            and all(o.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers)
        )
        kind = CompressedImage if any(offer.topic_type.endswith("/CompressedImage") for offer in offers) else self._kind
        if (terms := (self.topic, kind, self.reliable, latched)) != self._terms:
            if self._subscription is not None:
                self._node.destroy_subscription(self._subscription)
            qos = QoSProfile(
                depth=_DEPTH,
                reliability=ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            self._terms, self._subscription = (
                terms,
                self._node.create_subscription(kind, self.topic, self._callback, qos),
            )


class CameraInputs:
    """Calls `on_pair` for each pair, and `on_rewind` when the stamps go back.

    CameraInfo is cached outside the synchronizer.
    """

    def __init__(
        self,
        node: Node,
        max_skew: float,
        health: Health,
        on_pair: Callable[[Pair], None],
        on_rewind: Callable[[], None],
    ) -> None:
        self._max_skew, self._health, self._on_pair, self._on_rewind = max_skew, health, on_pair, on_rewind
        self._node = node
        self._infos: list[Any] = [None, None]
        self._restart()
        self.infos = [
            _Matched(node, name, CameraInfo, "", partial(self._infos.__setitem__, i)) for i, name in enumerate(INFOS)
        ]
        self.images = [
            _Matched(node, name, Image, _COMPRESSED[i], partial(self._on_image, i)) for i, name in enumerate(IMAGES)
        ]

    def follow_publishers(self) -> None:
        """Call this every so often."""
        for subscription in (*self.infos, *self.images):
            subscription.follow()

    def verdict(self) -> tuple[int, str]:
        """A diagnostic level and its cause."""
        topics = [Topic(source.topic, source.published, source.reliable) for source in self.images]
        graph = [] if all(topic.published for topic in topics) else self._node.get_topic_names_and_types()
        images = [
            name
            for name, types in graph
            if types[0].endswith("Image") and "boxes/overlay" not in name and self._node.count_publishers(name)
        ]
        return self._health.verdict(topics, images)

    def _restart(self) -> None:
        self._latest_ns, self._filters = [0, 0], [message_filters.SimpleFilter() for _ in IMAGES]
        self._synchronizer = message_filters.ApproximateTimeSynchronizer(self._filters, QUEUE, self._max_skew)
        self._synchronizer.registerCallback(self._on_images)

    def _on_image(self, channel: int, image: Any) -> None:
        stamp = stamp_ns(image)
        if stamp < self._latest_ns[channel]:
            self._restart()
            self._on_rewind()
        self._latest_ns[channel] = stamp
        self._health.saw_image(channel, stamp)
        self._filters[channel].signalMessage(image)

    def _on_images(self, *images: Any) -> None:
        pair = Pair(
            *(
                Stream(image, source.topic, info)
                for image, source, info in zip(images, self.images, self._infos, strict=True)
            )
        )
        self._health.saw_pair(abs(stamp_ns(images[0]) - stamp_ns(images[1])) / 1e9)
        self._on_pair(pair)
