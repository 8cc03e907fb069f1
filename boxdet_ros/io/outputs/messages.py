"""Fill ROS messages. The node and the bag writer use this same code, each with its own way to make a message."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.box import Box, Grasp
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.result import Result
from boxdet_ros.core.transform import quaternion, rigid
from boxdet_ros.io.outputs.record import record_json


class Messages:
    """`make("package/msg/Name", field=value, ...)` builds one message.

    All numbers given to it are plain Python ones.
    """

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make

    def time(self, stamp_ns: int) -> Any:
        """builtin_interfaces/Time."""
        return self.make("builtin_interfaces/msg/Time", sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)

    def header(self, stamp_ns: int, frame_id: str) -> Any:
        """std_msgs/Header."""
        return self.make("std_msgs/msg/Header", stamp=self.time(stamp_ns), frame_id=frame_id)

    def xyz(self, name: str, values: Array | tuple[float, ...] | list[float]) -> Any:
        """A Point, Vector3 or Quaternion."""
        return self.make(f"geometry_msgs/msg/{name}", **dict(zip("xyzw", map(float, values), strict=False)))

    def pose(self, position: Array, rotation: Array) -> Any:
        """geometry_msgs/Pose."""
        return self.make(
            "geometry_msgs/msg/Pose",
            position=self.xyz("Point", position),
            orientation=self.xyz("Quaternion", quaternion(rotation)),
        )

    def _hypothesis(self, label: str, score: float, **pose: Any) -> Any:
        hypothesis = self.make("vision_msgs/msg/ObjectHypothesis", class_id=label, score=float(score))
        return self.make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis, **pose)

    def _detection(self, box: Box, header: Any) -> Any:
        pose = self.pose(box.position, box.rotation)
        uncertain = self.make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=box.covariance.ravel())
        bbox = self.make("vision_msgs/msg/BoundingBox3D", center=pose, size=self.xyz("Vector3", box.size))
        return self.make(
            "vision_msgs/msg/Detection3D",
            header=header,
            results=[self._hypothesis(box.label, box.score, pose=uncertain)],
            bbox=bbox,
            id=box.id,
        )

    def outputs(self, result: Result) -> dict[str, Any]:
        """The messages of a frame by relative topic name. A frame that failed gives its report alone."""
        messages = {}
        if result.status == "ok":
            header, picks = (
                self.header(result.header.stamp_ns, result.frame_id),
                [box for box in result.boxes if box.pickable],
            )
            detections = [self._detection(box, header) for box in result.boxes]
            poses = [self.pose(grasp.position, grasp.rotation) for box in picks for grasp in box.grasps]
            messages = {
                "boxes/detections": self.make("vision_msgs/msg/Detection3DArray", header=header, detections=detections),
                "boxes/pickable": self.make(
                    "vision_msgs/msg/Detection3DArray", header=header, detections=detections[: len(picks)]
                ),
                "boxes/grasps": self.make("geometry_msgs/msg/PoseArray", header=header, poses=poses),
            }
        return {**messages, "boxes/report": self.make("std_msgs/msg/String", data=record_json(result))}

    def detections_2d(self, result: Result) -> Any:
        """vision_msgs/Detection2DArray, in pixels of the rectified colour image."""
        header, found, detections = self.header(result.header.stamp_ns, result.header.frame_id), result.detections, []
        for label, score, (x1, y1, x2, y2) in zip(
            found.labels, found.scores.tolist(), found.xyxy.tolist(), strict=True
        ):
            centre = self.make(
                "vision_msgs/msg/Pose2D",
                position=self.make("vision_msgs/msg/Point2D", x=(x1 + x2) / 2, y=(y1 + y2) / 2),
            )
            bbox = self.make("vision_msgs/msg/BoundingBox2D", center=centre, size_x=x2 - x1, size_y=y2 - y1)
            detections.append(
                self.make(
                    "vision_msgs/msg/Detection2D", header=header, results=[self._hypothesis(label, score)], bbox=bbox
                )
            )
        return self.make("vision_msgs/msg/Detection2DArray", header=header, detections=detections)

    def image(self, pixels: Array, stamp_ns: int, frame_id: str) -> Any:
        """sensor_msgs/Image of (H, W, 3) RGB or (H, W) uint16 depth."""
        data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
        return self.make(
            "sensor_msgs/msg/Image",
            header=self.header(stamp_ns, frame_id),
            height=pixels.shape[0],
            width=pixels.shape[1],
            encoding="rgb8" if pixels.ndim == 3 else "16UC1",
            step=len(data) // len(pixels),
            data=data,
        )

    def camera_info(self, camera: Camera, stamp_ns: int, frame_id: str) -> Any:
        """sensor_msgs/CameraInfo of a rectified camera."""
        return self.make(
            "sensor_msgs/msg/CameraInfo",
            header=self.header(stamp_ns, frame_id),
            height=camera.height,
            width=camera.width,
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=(camera.matrix @ np.eye(3, 4)).ravel(),
        )

    def pick_frames(self, result: Result, prefix: str) -> Any:
        """tf2_msgs/TFMessage with the first pick and its grasps; None if nothing is pickable."""
        if not (result.boxes and (box := result.boxes[0]).pickable):
            return None
        names = ("next_grasp",) if len(box.grasps) == 1 else ("next_grasp_left", "next_grasp_right")
        poses: list[Box | Grasp] = [box, *box.grasps]
        links = [
            self.tf(rigid(pose.rotation, pose.position), result.header.stamp_ns, result.frame_id, prefix + name)
            for name, pose in zip(("next_pick", *names), poses, strict=True)
        ]
        return self.make("tf2_msgs/msg/TFMessage", transforms=[link.transforms[0] for link in links])

    def tf(self, parent_from_child: Array, stamp_ns: int, parent: str, child: str) -> Any:
        """tf2_msgs/TFMessage of one (4, 4) transform."""
        shift, turn = (
            self.xyz("Vector3", parent_from_child[:3, 3]),
            self.xyz("Quaternion", quaternion(parent_from_child[:3, :3])),
        )
        transform = self.make("geometry_msgs/msg/Transform", translation=shift, rotation=turn)
        stamped = self.make(
            "geometry_msgs/msg/TransformStamped",
            header=self.header(stamp_ns, parent),
            child_frame_id=child,
            transform=transform,
        )
        return self.make("tf2_msgs/msg/TFMessage", transforms=[stamped])
