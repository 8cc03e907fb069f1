"""Bags for hand-eye calibration: an arm carries the camera around a carton, or a carton before the camera."""

from contextlib import closing
from pathlib import Path

import numpy as np

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.camera import Camera
from boxdet_ros.core.frame import OPTICAL_FRAME
from boxdet_ros.core.transform import about_axis, invert, rigid
from boxdet_ros.io.outputs.camera_bag import START_NS, TOPICS
from boxdet_ros.io.outputs.messages import Messages
from boxdet_ros.io.sources.rosbag import BagWriter, make_message
from boxdet_ros.sim import props
from boxdet_ros.sim.arranging import Rng
from boxdet_ros.sim.scene import Scene, Solid, look_at, standing
from boxdet_ros.sim.shots import shoot

LINK_FROM_OPTICAL = rigid(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), (0, 0.015, 0))


def _turn(rng: Rng, spread: float) -> Array:
    x, y, z = rng.uniform(-spread, spread, 3)
    return about_axis(2, 2 * z) @ about_axis(1, y) @ about_axis(0, x)


def write_hand_eye_bag(path: Path, camera: Camera, carried: bool, count: int, rng: Rng, tilt: float = 1.0) -> Array:
    """Returns the true pose of `camera_link`: in `tool0` if it is `carried`, else in `base_link`.

    With a `tilt` of 0, the hand only turns about the vertical.
    """
    size, look, floor, messages = (
        rng.uniform([0.25, 0.18, 0.12], [0.38, 0.25, 0.2]),
        props.new_look(rng),
        props.floor(rng),
        Messages(make_message),
    )
    hand_from_held = rigid(_turn(rng, 0.5), rng.uniform(-0.1, 0.1, 3))
    world_from_camera, world_from_box = look_at(np.array([0.6, 0, 0.5]), 0.9, 1.0, 0.8), standing(0.6, 0, 0, size, 0.4)
    with closing(BagWriter(path)) as bag:
        bag.write("/tf_static", START_NS, messages.tf(LINK_FROM_OPTICAL, START_NS, "camera_link", OPTICAL_FRAME))
        for stamp in range(START_NS, START_NS + count * 10**9, 10**9):
            if carried:
                pitch, roll = 0.9 + tilt * rng.uniform(-0.4, 0.4), tilt * rng.uniform(-0.6, 0.6)
                target = world_from_box[:3, 3] + rng.normal(0, 0.04, 3)
                world_from_camera = look_at(target, rng.uniform(0.65, 1.0), rng.uniform(-2, 2), pitch, roll)
            else:
                turn = about_axis(2, rng.uniform(-2, 2)) @ _turn(rng, 0.45 * tilt)
                world_from_box = rigid(turn, rng.uniform([0.5, -0.1, 0.4], [0.7, 0.1, 0.6]))
            hand = (world_from_camera if carried else world_from_box) @ invert(hand_from_held)
            shot = shoot(
                Scene([Solid(world_from_box, size, "carton", look), floor], world_from_camera, look),
                camera,
                "stereo",
                rng,
            )
            bag.write(TOPICS.color_info, stamp, messages.camera_info(camera, stamp, OPTICAL_FRAME))
            bag.write(TOPICS.color, stamp, messages.image(shot.color, stamp, OPTICAL_FRAME))
            bag.write(TOPICS.depth, stamp, messages.image(shot.depth_mm, stamp, OPTICAL_FRAME))
            bag.write("/tf", stamp + 10**7, messages.tf(hand, stamp, "base_link", "tool0"))
    return (hand_from_held if carried else world_from_camera) @ invert(LINK_FROM_OPTICAL)
