"""The camera's four topics, subscribed to match their publishers, and paired by stamp."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import message_filters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from boxdet_ros.io.config import INPUTS
from boxdet_ros.io.sources.pairing import MAX_QUEUED, Pairing
from boxdet_ros.io.sources.streams import COLOR, Pair, Stream, stamp_ns
from boxdet_ros.ros.health import Health, Topic
from boxdet_ros.ros.transforms import Transforms

IMAGES, INFOS = INPUTS[:2], INPUTS[2:]
_COMPRESSED = ("/compressed", "/compressedDepth")
_DEPTH = 4
# Images overwrite a CameraInfo in Fast DDS's default shared memory, and it is sent again only every 3 s. So it gets a
# head start on them, and depth waits through two such rounds for its own.
_HEAD_START_S, _INFO_WAIT_S = 1.0, 7.0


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
        self._published_at = 0.0

    def new_for(self, seconds: float) -> bool:
        """Whether it has a publisher that was found less than so long ago."""
        return self.published and time.monotonic() - self._published_at < seconds

    def follow(self) -> None:
        """Subscribe anew if the publishers have changed."""
        topic, offers = self._name, self._node.get_publishers_info_by_topic(self._name)
        if not offers and self._fallback:
            topic, offers = topic + self._fallback, self._node.get_publishers_info_by_topic(topic + self._fallback)
        if offers and not self.published:
            self._published_at = time.monotonic()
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


class Synchronizer:
    """message_filters' approximate synchronizer as a `Matcher`."""

    def __init__(self, max_skew: float) -> None:
        self._filters = [message_filters.SimpleFilter() for _ in IMAGES]
        self._pairs: list[Pair] = []
        synchronizer = message_filters.ApproximateTimeSynchronizer(self._filters, MAX_QUEUED, max_skew)
        synchronizer.registerCallback(lambda color, depth: self._pairs.append(Pair(color, depth)))
        self.queues: list[dict[int, Stream]] = synchronizer.queues

    def add(self, channel: int, stream: Stream) -> Pair | None:
        self._filters[channel].signalMessage(stream)
        return self._pairs.pop() if self._pairs else None


class CameraInputs:
    """Calls `on_pair` for each pair. CameraInfo is cached outside the synchronizer."""

    def __init__(self, node: Node, max_skew: float, health: Health, on_pair: Callable[[Pair], None]) -> None:
        self._node, self._health, self._on_pair = node, health, on_pair
        self._pairing, self._listening = Pairing(max_skew, Synchronizer), False
        self._infos: list[Any] = [None, None]
        self.infos = [_Matched(node, name, CameraInfo, "", partial(self._on_info, i)) for i, name in enumerate(INFOS)]
        self.images = [
            _Matched(node, name, Image, _COMPRESSED[i], partial(self._on_image, i)) for i, name in enumerate(IMAGES)
        ]
        self.transforms = Transforms(node, self.images[COLOR].topic)
        self.follow_publishers()

    def pair_within(self, max_skew: float) -> None:
        """Images that are waiting for a partner are dropped."""
        self._pairing = Pairing(max_skew, Synchronizer)

    def follow_publishers(self) -> None:
        """Call this every so often."""
        self.transforms.follow()
        for subscription in self.infos:
            subscription.follow()
        self._follow_images()

    def _info_due(self, channel: int, seconds: float) -> bool:
        return self._infos[channel] is None and self.infos[channel].new_for(seconds)

    def _follow_images(self) -> None:
        self._listening = self._listening or not any(self._info_due(i, _HEAD_START_S) for i in range(len(INFOS)))
        for subscription in self.images if self._listening else ():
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

    def _on_info(self, channel: int, info: Any) -> None:
        self._infos[channel] = info
        if not self._listening:
            self._follow_images()

    def _on_image(self, channel: int, image: Any) -> None:
        self._health.saw_image(channel, stamp_ns(image))
        stream = Stream(image, self.images[channel].topic, self._infos[channel], self._info_due(channel, _INFO_WAIT_S))
        rewound, pairs = self._pairing.add(channel, stream)
        self._health.late = self._pairing.late
        if rewound:
            self.transforms.feed.rewind()
        for pair in pairs:
            self._health.saw_pair(abs(stamp_ns(pair.color) - stamp_ns(pair.depth)) / 1e9, pair.header.frame_id)
            self._on_pair(pair)
