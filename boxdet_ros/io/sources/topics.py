"""Find the camera among a bag's topics."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from rosbags.highlevel import AnyReader

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.sources.images import DEPTH_ENCODINGS
from boxdet_ros.io.sources.rosbag import SDK_IMAGES, read_messages
from boxdet_ros.io.sources.streams import frame_of
from boxdet_ros.io.sources.tf_topics import recorded_tf

_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")


@dataclass(frozen=True)
class CameraTopics:
    """One RGB-D camera. A CameraInfo topic that does not exist is empty."""

    color: str
    depth: str
    color_info: str
    depth_info: str

    @property
    def from_sdk(self) -> bool:
        """Whether the RealSense SDK recorded it."""
        return self.color.endswith(SDK_IMAGES)


def _first_messages(reader: AnyReader, types: tuple[str, ...]) -> dict[str, Any]:
    firsts = {}
    for topic, info in reader.topics.items():
        if info.msgtype in types and (first := next(read_messages(reader, topic), None)):
            firsts[topic] = first[2]
    return firsts


def _encoding(image: Any) -> str:
    return str(image.encoding if hasattr(image, "encoding") else image.format.partition(";")[0].strip())


def _shared(a: str, b: str) -> int:
    """How many leading parts two topic names have in common."""
    return len(list(takewhile(bool, map(operator.eq, a.split("/"), b.split("/")))))


def _choose(
    kind: str, asked: str | None, topics: Iterable[str], merit: Callable[[str], tuple[int, ...]], images: dict[str, Any]
) -> str:
    listing = ", ".join(f"{topic} ({_encoding(image)})" for topic, image in images.items())
    if asked:
        if (name := "/" + asked.lstrip("/")) not in images and (name := asked) not in images:
            raise BoxdetError(f"the bag has no images on {asked}; it has {listing}")
        return name
    merits = {topic: merit(topic) for topic in topics}
    best = [topic for topic, value in merits.items() if value == max(merits.values())]
    # One camera's raw and compressed copies are not two cameras.
    best = [topic for topic in best if topic.rpartition("/")[0] not in best]
    if len(best) != 1:
        fault = f"several {kind} topics; choose one with --{kind}-topic" if best else f"no {kind} topic"
        raise BoxdetError(f"the bag has {fault}. It has {listing}")
    return best[0]


def find_transforms(reader: AnyReader, camera: CameraTopics) -> dict[str, str]:
    """The bag's TF topics that are this camera's, each with the name to take it under."""
    types = {topic: info.msgtype or "" for topic, info in reader.topics.items() if info.msgcount}
    images = [topic for topic, name in types.items() if name in _IMAGES]
    transforms = [topic for topic, name in types.items() if name.lower().endswith("/tfmessage")]
    return recorded_tf([*transforms, *images], images, camera.color)


def find_camera(reader: AnyReader, color_topic: str | None = None, depth_topic: str | None = None) -> CameraTopics:
    """The one camera in a bag, or the one whose topics are named. Registered depth is preferred."""
    images, infos = _first_messages(reader, _IMAGES), _first_messages(reader, ("sensor_msgs/msg/CameraInfo",))
    if not images:
        listing = ", ".join(f"{topic} ({info.msgtype})" for topic, info in reader.topics.items())
        raise BoxdetError(f"the bag has no camera images; it has {listing or 'no topics'}")
    depths = [
        topic
        for topic, image in images.items()
        if _encoding(image) in DEPTH_ENCODINGS or "depth" in topic.rpartition("/")[0].lower().split("/")
    ]
    colors = [topic for topic in images if topic not in depths]
    color = _choose(
        "color",
        color_topic,
        colors,
        lambda t: (_shared(t, depth_topic or ""), not _encoding(images[t]).startswith(("mono", "8UC1"))),
        images,
    )
    frame = frame_of(images[color])
    depth = _choose(
        "depth",
        depth_topic,
        depths,
        lambda t: (frame_of(images[t]) == frame, _shared(t, color), "depth" in t.lower()),
        images,
    )

    def info_for(topic: str) -> str:
        return max(
            infos, key=lambda info: (_shared(info, topic), frame_of(infos[info]) == frame_of(images[topic])), default=""
        )

    color_info, depth_info = info_for(color), info_for(depth)
    if not color_info or (
        frame_of(infos[color_info]) not in ("", frame) and _shared(color_info, color) < _shared(color_info, depth)
    ):
        raise BoxdetError(
            f"the bag has no CameraInfo for {color}, and poses need the calibration; record it with the images"
        )
    own = depth_info != color_info and _shared(depth_info, depth) >= _shared(depth_info, color)
    return CameraTopics(color, depth, color_info, depth_info if own else "")
