"""Write RGB-D frames as the bag that a RealSense on a mobile base would record."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.frame import OPTICAL_FRAME
from boxdet_ros.core.transform import about_axis, invert, rigid
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.rosbag import BagWriter, make_message
from boxdet_ros.io.sources.topics import CameraTopics

TOPICS = CameraTopics(
    "/camera/camera/color/image_raw",
    "/camera/camera/aligned_depth_to_color/image_raw",
    "/camera/camera/color/camera_info",
    "",
)
START_NS = 1_700_000_000 * 10**9


def write_camera_bag(path: Path, camera: Camera, views: Iterable[tuple[Array, Array, Array]], rate: float) -> list[int]:
    """`views` are RGB, uint16 depth and `odom_from_camera`.

    `base_link` is on the floor below the camera. Returns the stamps.
    """
    messages, stamps = Messages(make_message), []
    with closing(BagWriter(path)) as bag:
        for i, (color, depth_mm, odom_from_camera) in enumerate(views):
            stamps.append(stamp := START_NS + round(i * 1e9 / rate))
            if i == 0:
                heading = np.arctan2(odom_from_camera[0, 0], -odom_from_camera[1, 0])
                base_from_camera = (
                    invert(rigid(about_axis(2, heading), (*odom_from_camera[:2, 3], 0))) @ odom_from_camera
                )
                bag.write("/tf_static", stamp, messages.tf(base_from_camera, stamp, "base_link", OPTICAL_FRAME))
            bag.write(
                "/tf", stamp, messages.tf(odom_from_camera @ invert(base_from_camera), stamp, "odom", "base_link")
            )
            bag.write(TOPICS.color_info, stamp, messages.camera_info(camera, stamp, OPTICAL_FRAME))
            bag.write(TOPICS.color, stamp, messages.image(color, stamp, OPTICAL_FRAME))
            bag.write(TOPICS.depth, stamp, messages.image(depth_mm, stamp, OPTICAL_FRAME))
    return stamps
