"""A colour and a depth message to a `Frame`.

The node and bag replay share this, so a replay shows what the robot saw.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame, Header
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.frames import ALIGN_HINT, make_frame
from boxdet_ros.io.sources.calibration import camera_from_info
from boxdet_ros.io.sources.images import decompress_colour, decompress_depth, image_array, to_rgb

# `target_from_source` (4, 4) for a target frame, a source frame and a stamp. Raises FrameError if it is not known.
Lookup = Callable[[str, str, int], Array]


def stamp_ns(message: Any) -> int:
    """A stamped message's time."""
    return int(message.header.stamp.sec) * 1_000_000_000 + int(message.header.stamp.nanosec)


def frame_of(message: Any) -> str:
    """A stamped message's frame, without ROS 1's leading slash."""
    return str(message.header.frame_id).lstrip("/")


@dataclass(frozen=True)
class Stream:
    """One Image or CompressedImage, its topic, and the latest CameraInfo for it, if any."""

    image: Any
    topic: str
    info: Any = None


@dataclass(frozen=True)
class Pair:
    """Colour and depth taken together."""

    color: Stream
    depth: Stream

    @property
    def header(self) -> Header:
        """The colour image's; a frame from topics is named after its stamp."""
        return Header(str(stamp_ns(self.color.image)), stamp_ns(self.color.image), frame_of(self.color.image))

    def to_frame(self, settings: Settings, lookup: Lookup, pixels: Callable[[Any], Array] = image_array) -> Frame:
        """Decode, check and register. `pixels` turns an Image into an array."""
        color, depth, header = self.color, self.depth, self.header
        if color.info is None:
            raise FrameError("no_calibration", f"no CameraInfo has arrived for {color.topic}")
        camera = camera_from_info(color.info, color.topic)
        depth_camera = None if depth.info is None else camera_from_info(depth.info, depth.topic)
        color_from_depth, depth_frame = None, frame_of(depth.image)
        if depth_frame and header.frame_id and depth_frame != header.frame_id:
            try:
                if depth_camera is None:
                    raise FrameError("no_calibration", f"no CameraInfo has arrived for {depth.topic}")
                color_from_depth = lookup(header.frame_id, depth_frame, header.stamp_ns)
            except FrameError as error:
                frames = f"depth is in {depth_frame} and colour in {header.frame_id}"
                raise FrameError("unregistered_depth", f"{frames}, and {error}; {ALIGN_HINT}") from error
        elif depth_camera is not None and depth_camera.intrinsics == camera.intrinsics:
            depth_camera = None  # aligned depth shares the colour image's distortion, whatever its own CameraInfo says
        target, fixed = (
            lookup(name, header.frame_id, header.stamp_ns) if name else None
            for name in (settings.target_frame, settings.fixed_frame)
        )
        rgb = (
            decompress_colour(color.image)
            if hasattr(color.image, "format")
            else to_rgb(pixels(color.image), color.image.encoding)
        )
        ranges = decompress_depth(depth.image) if hasattr(depth.image, "format") else pixels(depth.image)
        frame = make_frame(rgb, ranges, camera, header, depth_camera, color_from_depth)
        return replace(frame, target_from_camera=target, fixed_from_camera=fixed)
