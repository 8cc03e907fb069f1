"""The thread that runs the pipeline, always on the newest pair."""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import tf2_ros
from cv_bridge import CvBridge
from rclpy.time import Time

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import FrameError
from boxdet_ros.core.frame import Frame
from boxdet_ros.core.result import Result
from boxdet_ros.io.sources.images import image_array, is_packed
from boxdet_ros.io.sources.streams import Pair
from boxdet_ros.io.sources.transforms import transform_matrix
from boxdet_ros.pipeline import Pipeline

_TF_POLL_S = 0.002
_BRIDGED = ("rgb8", "bgr8", "rgba8", "bgra8", "mono8", "mono16", "16UC1", "32FC1")


class Job(NamedTuple):
    """A pair, and what the node's clock and the steady clock read when it arrived."""

    pair: Pair
    clock_ns: int
    arrived: float


def look_up(buffer: tf2_ros.Buffer, target: str, source: str, stamp_ns: int) -> Array:
    """`target_from_source` (4, 4), if it is known now."""
    try:
        return transform_matrix(buffer.lookup_transform(target, source, Time(nanoseconds=stamp_ns)).transform)
    except tf2_ros.TransformException as error:
        raise FrameError("no_transform", f"there is no transform from {source} to {target}: {error}") from error


class Worker(threading.Thread):
    """A pair that arrives while another is waiting replaces it. `done` is called on this thread."""

    def __init__(
        self, pipeline: Pipeline, buffer: tf2_ros.Buffer, done: Callable[[Job, Result, Frame | None], None]
    ) -> None:
        super().__init__(name="boxdet", daemon=True)
        self._pipeline, self._buffer, self._done, self._bridge = pipeline, buffer, done, CvBridge()
        self._wake = threading.Condition()
        self._waiting: Job | None = None
        self._stopping, self._deadline = False, 0.0

    def submit(self, job: Job) -> bool:
        """Returns whether that displaced an older pair."""
        with self._wake:
            displaced, self._waiting = self._waiting is not None, job
            self._wake.notify()
        return displaced

    def stop(self) -> None:
        """Finish the current frame and end."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self.join()

    def _pixels(self, image: Any) -> Array:
        # cv_bridge misreads rows whose padding is not a whole number of pixels, and older ones lack some encodings.
        pixels: Array = (
            self._bridge.imgmsg_to_cv2(image, "passthrough")
            if image.encoding in _BRIDGED and is_packed(image)
            else image_array(image)
        )
        return pixels

    def _lookup(self, target: str, source: str, stamp_ns: int) -> Array:
        """Waits on the steady clock, since simulated time may stand still."""
        while True:
            try:
                return look_up(self._buffer, target, source, stamp_ns)
            except FrameError:
                if self._stopping or time.monotonic() >= self._deadline:
                    raise
            time.sleep(_TF_POLL_S)

    def run(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._stopping or self._waiting is not None)
                job, self._waiting = self._waiting, None
            if self._stopping or job is None:
                return
            self._deadline = time.monotonic() + self._pipeline.settings.tf_timeout
            self._done(job, *self._process(job.pair))

    def _process(self, pair: Pair) -> tuple[Result, Frame | None]:
        try:
            frame = pair.to_frame(self._pipeline.settings, self._lookup, self._pixels)
            return self._pipeline(frame), frame
        except FrameError as error:
            return Result.failed(pair.header, error), None
        except Exception as error:  # one odd frame must not take the robot's eyes away
            traceback.print_exc()
            return Result.failed(pair.header, FrameError("internal_error", repr(error))), None
