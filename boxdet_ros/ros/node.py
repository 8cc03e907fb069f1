"""The `detector` executable."""

import sys
import time
from contextlib import suppress

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from boxdet_ros.core.frame import Frame
from boxdet_ros.core.jit import announce_compiling
from boxdet_ros.core.result import Result
from boxdet_ros.core.settings import Settings
from boxdet_ros.doctor.warmup import warm_tool, warm_up
from boxdet_ros.io.config import read_catalogue
from boxdet_ros.io.parameters import NODE_NAME
from boxdet_ros.io.sources.streams import Pair
from boxdet_ros.pipeline import Pipeline
from boxdet_ros.ros.capture import Capture
from boxdet_ros.ros.health import ERROR, OK, OUTPUT_FRAME, Health
from boxdet_ros.ros.inputs import CameraInputs
from boxdet_ros.ros.lifetime import run_node
from boxdet_ros.ros.outputs import Outputs
from boxdet_ros.ros.parameters import declare_settings, follow_changes
from boxdet_ros.ros.worker import Job, Worker, internal_error

_TICK_S = 0.5
_REPEAT_LOG_S = 10.0


class DetectorNode(Node):
    """RGB-D topics in, `boxes/*` out."""

    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self._settings = settings = declare_settings(self)
        announce_compiling(self.get_logger().info)
        self._pipeline = Pipeline(settings, read_catalogue(settings.catalogue), live=True)
        detector = self._pipeline.detector
        warm_up(self._pipeline.outliner, settings)

        self._health, self._outputs = Health(settings.max_skew), Outputs(self)
        self._capture = Capture(
            self, settings.capture_timeout, lambda: f"the camera's state: {self._inputs.verdict()[1]}"
        )
        self._inputs = CameraInputs(self, settings.max_skew, self._health, self._on_pair)
        self._worker = Worker(self._pipeline, self._inputs.transforms.look_up, self._health, self._on_result)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged = ("", 0.0)
        self.create_timer(_TICK_S, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._worker.start()
        follow_changes(self, settings, self._configure)
        topics = " and ".join(source.topic for source in self._inputs.images)
        self.get_logger().info(f"Ready: {detector.model} on {detector.provider}, listening to {topics}")

    def destroy_node(self) -> None:
        """Let the current frame finish first."""
        self._worker.stop()
        super().destroy_node()

    def _configure(self, settings: Settings) -> None:
        warm_tool(settings)
        self._worker.configure(settings, read_catalogue(settings.catalogue))
        if settings.max_skew != self._settings.max_skew:
            self._inputs.pair_within(settings.max_skew)
        self._settings, self._capture.timeout, self._health.max_skew = (
            settings,
            settings.capture_timeout,
            settings.max_skew,
        )

    def _on_pair(self, pair: Pair) -> None:
        job = Job(pair, self.get_clock().now().nanoseconds, time.monotonic())
        self._capture.notice(job)
        if not self._settings.on_demand or self._capture.wants(job):
            self._health.skipped += self._worker.submit(job)

    def _on_result(self, job: Job, result: Result, frame: Frame | None) -> None:
        try:
            self._outputs.publish(result, frame, self._settings)
        except Exception as error:
            result = internal_error(job.pair, error)
            with suppress(Exception):  # if even the report cannot be sent, the diagnostics still tell
                self._outputs.publish(result, None, self._settings)
        self._capture.offer(job, result)
        self._health.saw_result(result, (self.get_clock().now().nanoseconds - result.header.stamp_ns) / 1e9)

    def _on_tick(self) -> None:
        self._inputs.follow_publishers()
        (level, cause), detector, now = self._inputs.verdict(), self._pipeline.detector, time.monotonic()
        # Causes quote changing figures, so the same kind counts as a repeat. A list of topics grows with discovery.
        kind = cause if cause.startswith("no images") else cause.partition(":")[0]
        if kind != self._logged[0] or (level >= ERROR and now - self._logged[1] > _REPEAT_LOG_S):
            self._logged = (kind, now)
            if level == OK:
                self.get_logger().info("Frames are arriving")
            elif self._health.pairs or level >= ERROR:
                self.get_logger().warning(cause)
        figures = {**self._health.figures(), "model": detector.model, "provider": detector.provider}
        figures[OUTPUT_FRAME] = self._settings.target_frame or self._health.camera_frame
        status = DiagnosticStatus(
            level=bytes([level]),
            name=self.get_fully_qualified_name().lstrip("/"),
            message=cause,
            hardware_id=self._inputs.images[0].topic,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def main() -> None:
    """Run until Ctrl-C."""
    sys.exit(run_node(DetectorNode, survive=True))
