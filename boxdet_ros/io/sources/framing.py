"""A pair of messages to a `Frame`, or to the result that says why not.

The node, `boxdet doctor` and bag replay all take this one step, so a replay shows what the robot saw.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.frames import ALIGN_HINT, make_frame
from boxdet_ros.io.sources.alignment import Alignment, is_nominal, named_aligned, same_view
from boxdet_ros.io.sources.calibration import camera_from_info
from boxdet_ros.io.sources.images import decompress_colour, decompress_depth, image_array, to_rgb
from boxdet_ros.io.sources.streams import Pair, Stream, frame_of

# `target_from_source` (4, 4) for a target frame, a source frame and a stamp. Raises FrameError if it is not known.
Lookup = Callable[[str, str, int], Array]


class _TransformMissing(FrameError):
    """A fault that TF may yet put right."""


class _Reading(NamedTuple):
    """One account of where depth was seen from. None stands for the colour camera's lens, and for its place."""

    camera: Camera | None
    color_from_depth: Array | None = None


def _calibration(stream: Stream) -> Camera:
    if stream.info is None:
        raise FrameError("no_calibration", f"no CameraInfo has arrived for {stream.topic}")
    return camera_from_info(stream.info, stream.topic)


class Framer:
    """Decodes, checks and registers one camera's pairs. `pixels` turns an Image into an array."""

    def __init__(self, settings: Settings, lookup: Lookup, pixels: Callable[[Any], Array] = image_array) -> None:
        self.settings, self._lookup, self._pixels, self._alignment = settings, lookup, pixels, Alignment()

    def attempt(self, pair: Pair, waited_s: float) -> Frame | Result | None:
        """None means that a transform is missing and `tf_timeout` has not passed: ask again later."""
        try:
            return self._frame(pair)
        except FrameError as error:
            pending = isinstance(error, _TransformMissing) and waited_s < self.settings.tf_timeout
            return None if pending else Result.failed(pair.header, error)

    def _from_color(self, target: str, pair: Pair) -> Array | None:
        try:
            return self._lookup(target, pair.header.frame_id, pair.header.stamp_ns) if target else None
        except FrameError as error:
            raise _TransformMissing(error.status, str(error)) from error

    def _readings(self, pair: Pair, camera: Camera) -> list[_Reading]:
        """One, or two where the frame's name says unaligned and a nominal K or the topic says aligned."""
        depth, header, depth_frame = pair.depth, pair.header, frame_of(pair.depth)
        own = _calibration(depth) if depth.info is not None or depth.info_due else None
        if not (depth_frame and header.frame_id) or depth_frame == header.frame_id:
            return [_Reading(own)]
        alike, named = own is not None and same_view(own, camera), named_aligned(depth.topic)
        if alike and not is_nominal(camera):
            return [_Reading(own)]
        readings = [_Reading(own if alike else None)] if alike or named else []
        try:
            readings.append(_Reading(_calibration(depth), self._lookup(header.frame_id, depth_frame, header.stamp_ns)))
        except FrameError as error:
            if not named:
                message = f"depth is in {depth_frame} and colour in {header.frame_id}, and {error}; {ALIGN_HINT}"
                raise (_TransformMissing if own else FrameError)("unregistered_depth", message) from error
        return readings

    def _frame(self, pair: Pair) -> Frame:
        (color, depth), settings, camera = pair, self.settings, _calibration(pair.color)
        readings = self._readings(pair, camera)
        target, fixed = (self._from_color(name, pair) for name in (settings.target_frame, settings.fixed_frame))
        rgb = (
            decompress_colour(color.image)
            if hasattr(color.image, "format")
            else to_rgb(self._pixels(color.image), color.image.encoding)
        )
        ranges = decompress_depth(depth.image) if hasattr(depth.image, "format") else self._pixels(depth.image)

        def read(reading: _Reading) -> Frame:
            return make_frame(rgb, ranges, camera, pair.header, *reading, settings.depth_scale or depth.depth_scale)

        if len(readings) == 2 and self._alignment.in_doubt():
            with suppress(FrameError):  # a reading that does not even fit the image's size is no rival
                self._alignment.weigh(*map(read, readings))
        frame = read(readings[-1 if self._alignment.needs_registering else 0])
        return replace(frame, target_from_camera=target, fixed_from_camera=fixed)
