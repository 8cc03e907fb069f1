"""A bag's frames, in order, in constant memory."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.sources.framing import Framer
from boxdet_ros.io.sources.pairing import Pairing
from boxdet_ros.io.sources.rosbag import open_bag, read_messages
from boxdet_ros.io.sources.sdk import depth_units, sdk_header, sdk_transforms, units_topic
from boxdet_ros.io.sources.streams import COLOR, DEPTH, Pair, Stream
from boxdet_ros.io.sources.tf_topics import STATIC, TransformFeed
from boxdet_ros.io.sources.topics import CameraTopics, find_camera, find_transforms
from boxdet_ros.io.sources.transforms import TransformTree

_MAX_WAITING = 30


class _Replay:
    """Pairs wait, as in the node, until their transforms have arrived or `tf_timeout` has passed in the bag."""

    def __init__(self, reader: AnyReader, topics: CameraTopics, settings: Settings, tree: TransformTree) -> None:
        self.reader, self.topics = reader, topics
        self.feed, self.framer = TransformFeed(tree.add, tree.clear), Framer(settings, tree.lookup)
        self.waiting: deque[tuple[int, Pair]] = deque()
        self.max_skew, self.units = settings.max_skew, ""
        if topics.from_sdk:  # its images pair by the time of recording, within half a frame
            self.max_skew = max(self.max_skew, reader.duration / 2e9 / reader.topics[topics.color].msgcount)
            self.units = "" if settings.depth_scale else units_topic(topics)
            for stamped in sdk_transforms(reader, topics):
                tree.add(stamped, static=True)
        # What holds for the whole recording is read first, however late it was sent.
        self.latest = {
            topic: next((message for _, _, message in read_messages(reader, topic)), None)
            for topic in (topics.color_info, topics.depth_info, self.units)
            if topic
        }
        names = find_transforms(reader, topics)
        self.moving = {topic: name for topic, name in names.items() if not name.endswith(STATIC)}
        for topic, _, message in read_messages(reader, *(names.keys() - self.moving.keys())):
            self.feed.take(names[topic], message)

    def _ready(self, now_ns: float) -> Iterator[Frame | Result]:
        while self.waiting:
            since_ns, pair = self.waiting[0]
            waited_s = (now_ns - since_ns) / 1e9 if len(self.waiting) < _MAX_WAITING else math.inf
            if (outcome := self.framer.attempt(pair, waited_s)) is None:
                return
            self.waiting.popleft()
            yield outcome

    def _stream(self, channel: int, time_ns: int, image: Any) -> Stream:
        topics, units = self.topics, self.latest.get(self.units)
        if topics.from_sdk:
            image.header = sdk_header(channel, time_ns)
        if channel == COLOR:
            return Stream(image, topics.color, self.latest[topics.color_info])
        scale = 0.0 if units is None else depth_units(units)
        return Stream(image, topics.depth, self.latest.get(topics.depth_info), depth_scale=scale)

    def __iter__(self) -> Iterator[Frame | Result]:
        topics, pairing, paired = self.topics, Pairing(self.max_skew), False
        for topic, time_ns, message in read_messages(
            self.reader, topics.color, topics.depth, *self.latest, *self.moving
        ):
            if topic in self.moving:
                self.feed.take(self.moving[topic], message)
            elif topic in self.latest:
                self.latest[topic] = message
            else:
                channel = DEPTH if topic == topics.depth else COLOR
                rewound, pairs = pairing.add(channel, self._stream(channel, time_ns, message))
                if rewound:
                    yield from self._ready(math.inf)
                    self.feed.rewind()
                self.waiting.extend((time_ns, pair) for pair in pairs)
                paired = paired or bool(pairs)
            yield from self._ready(time_ns)
        yield from self._ready(math.inf)
        if not paired:
            skew = f"they are at least {pairing.least_skew:.3f} s apart, and max_skew is {self.max_skew:g} s"
            raise BoxdetError(f"no image of {topics.color} pairs with one of {topics.depth}: {skew}")


def read_bag(
    path: Path,
    settings: Settings,
    color_topic: str | None = None,
    depth_topic: str | None = None,
    tree: TransformTree | None = None,
) -> Iterator[Frame | Result]:
    """Each pair of images as a frame or, if it cannot be used, as the result that says why.

    A `tree` is filled with the bag's TF on the way.
    """
    with open_bag(path) as reader:
        yield from _Replay(reader, find_camera(reader, color_topic, depth_topic), settings, tree or TransformTree())
