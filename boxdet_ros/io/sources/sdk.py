"""What is special in the RealSense SDK's own recordings."""

import math
from typing import Any

from rosbags.highlevel import AnyReader

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.rosbag import SDK_IMAGES, make_message, read_messages
from boxdet_ros.io.sources.streams import COLOR, DEPTH
from boxdet_ros.io.sources.topics import CameraTopics

_FRAMES = ("color", "depth")


def sdk_header(channel: int, time_ns: int) -> Any:
    """The images have no frames, nor do their streams share a clock, so the time of recording stands in."""
    return Messages(make_message).header(time_ns, _FRAMES[channel])


def sdk_transforms(reader: AnyReader, topics: CameraTopics) -> list[Any]:
    """The colour stream's Transform from the depth camera, as a TransformStamped."""
    return [
        make_message(
            "geometry_msgs/msg/TransformStamped",
            header=sdk_header(COLOR, 0),
            child_frame_id=_FRAMES[DEPTH],
            transform=transform,
        )
        for _, _, transform in read_messages(reader, topics.color.removesuffix(SDK_IMAGES) + "/tf/0")
    ]


def units_topic(topics: CameraTopics) -> str:
    """Where the depth sensor's Depth Units are recorded, at the start and whenever they are changed."""
    return topics.depth.removesuffix(SDK_IMAGES).rpartition("/")[0] + "/option/Depth Units/value"


def depth_units(message: Any) -> float:
    """Metres a count, from a message of `units_topic`."""
    units = getattr(message, "data", None)
    if not (isinstance(units, float) and math.isfinite(units) and units > 0):
        raise BoxdetError(f"the recording's Depth Units must be a positive number, got {units!r}; set depth_scale")
    return units
