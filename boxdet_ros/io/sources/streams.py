"""A camera's images as they arrive, from topics or from a bag."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from boxdet_ros.core.frame import Header

COLOR, DEPTH = 0, 1


def stamp_ns(message: Any) -> int:
    """A stamped message's time."""
    return int(message.header.stamp.sec) * 1_000_000_000 + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    """A stamped message's frame, without ROS 1's leading slash."""
    return str(message.header.frame_id).lstrip("/")


@dataclass(frozen=True)
class Stream:
    """One Image or CompressedImage, its topic, and the latest CameraInfo for it, if any.

    `info_due` says that a CameraInfo is on its way. `depth_scale` is metres a count, if the source tells.
    """

    image: Any
    topic: str
    info: Any = None
    info_due: bool = False
    depth_scale: float = 0.0

    @property
    def header(self) -> Any:
        """The image's std_msgs/Header."""
        return self.image.header


class Pair(NamedTuple):
    """Colour and depth taken together."""

    color: Stream
    depth: Stream

    @property
    def header(self) -> Header:
        """The colour image's; a frame from topics is named after its stamp."""
        return Header(str(stamp_ns(self.color)), stamp_ns(self.color), frame_of(self.color))
