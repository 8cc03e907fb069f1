"""A bag's frames, in order, in constant memory."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

from rosbags.highlevel import AnyReader

from boxdet_ros.core.errors import BoxdetError, FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.pairing import Pairing
from boxdet_ros.io.sources.rosbag import make_message, open_bag, read_messages
from boxdet_ros.io.sources.streams import Pair, Stream, stamp_ns
from boxdet_ros.io.sources.tf_topics import STATIC, TransformFeed
from boxdet_ros.io.sources.topics import SDK_IMAGES, CameraTopics, find_camera, find_transforms
from boxdet_ros.io.sources.transforms import TransformTree

_MAX_WAITING = 30


class _Replay:
    """Pairs wait, as in the node, until their transforms have arrived or `tf_timeout` has passed in the bag."""

    def __init__(self, reader: AnyReader, topics: CameraTopics, settings: Settings) -> None:
        # The RealSense SDK's recordings have no frames: each stream has a Transform from the depth camera instead.
        # Nor do their streams share a clock, so images pair by the time of recording, within half a frame.
        self.sdk = topics.from_sdk
        self.max_skew = max(settings.max_skew, self.sdk * reader.duration / 2e9 / reader.topics[topics.color].msgcount)
        self.reader, self.topics, self.settings = reader, topics, settings
        self.tree, self.pairing = TransformTree(), Pairing(self.max_skew)
        self.waiting: deque[tuple[int, Pair]] = deque()
        # What holds for the whole recording is read first, however late it was sent.
        self.infos = {
            topic: next((info for _, _, info in read_messages(reader, topic)), None)
            for topic in (topics.color_info, topics.depth_info)
            if topic
        }
        self.feed, names = TransformFeed(self.tree.add, self.tree.clear), find_transforms(reader, topics)
        self.moving = {topic: name for topic, name in names.items() if not name.endswith(STATIC)}
        for topic, _, message in read_messages(reader, *(names.keys() - self.moving.keys())):
            self.feed.take(names[topic], message)
        for _, _, transform in (
            read_messages(reader, topics.color.removesuffix(SDK_IMAGES) + "/tf/0") if self.sdk else ()
        ):
            header = Messages(make_message).header(0, "color")
            self.tree.add(
                make_message(
                    "geometry_msgs/msg/TransformStamped", header=header, child_frame_id="depth", transform=transform
                ),
                True,
            )

    def _ready(self, now_ns: float) -> Iterator[Frame | Result]:
        while self.waiting:
            since_ns, pair = self.waiting[0]
            try:
                outcome: Frame | Result = pair.to_frame(self.settings, self.tree.lookup)
            except FrameError as error:
                in_time = now_ns - since_ns < self.settings.tf_timeout * 1e9 and len(self.waiting) < _MAX_WAITING
                if error.status == "no_transform" and in_time:
                    return
                outcome = Result.failed(pair.header, error)
            self.waiting.popleft()
            yield outcome

    def __iter__(self) -> Iterator[Frame | Result]:
        topics, latest, paired = self.topics, [0, 0], False
        for topic, time_ns, message in read_messages(
            self.reader, topics.color, topics.depth, *self.infos, *self.moving
        ):
            if topic in self.moving:
                self.feed.take(self.moving[topic], message)
            elif topic in self.infos:
                self.infos[topic] = message
            else:
                channel = int(topic == topics.depth)
                if self.sdk:
                    message.header = Messages(make_message).header(time_ns, ("color", "depth")[channel])
                if stamp_ns(message) < latest[channel]:
                    yield from self._ready(float("inf"))
                    self.pairing, latest = Pairing(self.max_skew), [0, 0]
                    self.feed.rewind()
                latest[channel] = stamp_ns(message)
                stream = Stream(message, topic, self.infos.get((topics.color_info, topics.depth_info)[channel]))
                if streams := self.pairing.add(channel, stamp_ns(message), stream):
                    self.waiting.append((time_ns, Pair(*streams)))
                    paired = True
            yield from self._ready(time_ns)
        yield from self._ready(float("inf"))
        if not paired:
            skew = f"they are at least {self.pairing.least_skew:.3f} s apart, and max_skew is {self.max_skew:g} s"
            raise BoxdetError(f"no image of {topics.color} pairs with one of {topics.depth}: {skew}")


def read_bag(
    path: Path, settings: Settings, color_topic: str | None = None, depth_topic: str | None = None
) -> Iterator[Frame | Result]:
    """Each pair of images as a frame or, if it cannot be used, as the result that says why."""
    with open_bag(path) as reader:
        yield from _Replay(reader, find_camera(reader, color_topic, depth_topic), settings)
