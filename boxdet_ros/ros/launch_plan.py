"""Which processes a launch starts, from its arguments. No ROS in here."""

import os
from collections.abc import Mapping
from dataclasses import asdict, astuple
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.config import INPUTS, read_camera_preset
from boxdet_ros.io.outputs.camera_bag import TOPICS as DEMO_TOPICS
from boxdet_ros.io.parameters import NODE_NAME, own_parameters, read_parameters
from boxdet_ros.io.sources.rosbag import open_bag
from boxdet_ros.io.sources.topics import find_camera

PACKAGE = "boxdet_ros"
ARGUMENTS = {
    "camera": ("realsense", "A preset in config/cameras, a YAML file like them, or none for the plain topic names."),
    "model": ("", "A shipped model or an ONNX file."),
    "target_frame": ("", "Frame of the output; none for the camera's."),
    "fixed_frame": ("", "A still frame with z up; none to do without."),
    "params_file": ("", "Parameters that override this robot's defaults."),
    "namespace": ("", "Namespace of the node and its topics."),
    "use_sim_time": ("", "Follow /clock; true or false overrides params_file."),
    "rviz": ("false", "Also start RViz."),
    "bag": ("", "Play a bag, or demo, on simulated time in place of a camera."),
    "color_topic": ("", "For a bag with several cameras."),
    "depth_topic": ("", "For a bag with several cameras."),
}
_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class Process(NamedTuple):
    """A node to start. When a `vital` one ends so does the launch, as a failure if that one failed."""

    package: str
    executable: str
    parameters: Mapping[str, Any]
    remappings: Mapping[str, str] = {}
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    vital: bool = True


def _flag(args: Mapping[str, str], name: str, default: bool) -> bool:
    if args[name] and args[name].lower() not in _TRUTHS:
        raise BoxdetError(f"{name}: expected true or false, got {args[name]!r}")
    return _TRUTHS.get(args[name].lower(), default)


def _bag_topics(args: Mapping[str, str]) -> dict[str, str]:
    topics = DEMO_TOPICS
    if args["bag"] != "demo":
        with open_bag(Path(args["bag"]).expanduser()) as reader:
            topics = find_camera(reader, args["color_topic"], args["depth_topic"])
    return {name: topic for name, topic in zip(INPUTS, astuple(topics), strict=True) if topic}


def _large_images(config: Path) -> dict[str, str]:
    """The DDS profile without which images overwrite the player's TF in shared memory.

    A user's own set-up comes first.
    """
    own = any(
        os.environ.get(name, "0") != "0" for name in (_PROFILE, "FASTDDS_DEFAULT_PROFILES_FILE", "ROS_LOCALHOST_ONLY")
    )
    return {} if own else {_PROFILE: str(config / "fastdds_shm.xml")}


def plan_launch(args: Mapping[str, str], config: Path, robot: str, demo_layout: str) -> list[Process]:
    """`args` has a value for each of `ARGUMENTS`, and `config` is the folder with `ROBOT.yaml`."""
    remappings = _bag_topics(args) if args["bag"] else read_camera_preset(args["camera"], config / "cameras")
    values = read_parameters(config / f"{robot}.yaml")
    if args["params_file"]:
        node = PurePosixPath("/", args.get("ros_namespace", ""), args["namespace"], NODE_NAME)
        values |= read_parameters(Path(args["params_file"]).expanduser(), str(node))
    values |= {
        name: "" if args[name] == "none" else args[name]
        for name in ("model", "target_frame", "fixed_frame")
        if args[name]
    }
    # Passing checked values lets a file mix 1 and 0.5 in a list, which ROS's own parser refuses.
    settings = Settings.from_mapping(own_parameters(values))
    values = {name: value for name, value in (values | asdict(settings)).items() if value != ()}
    clock = {"use_sim_time": _flag(args, "use_sim_time", bool(values.get("use_sim_time"))) or bool(args["bag"])}
    processes = [Process(PACKAGE, "detector", values | clock, remappings)]
    if args["bag"]:
        options = {name: args[name] for name in ("bag", "color_topic", "depth_topic")}
        playing = {**options, "demo_layout": demo_layout, "loop": args["bag"] == "demo"}
        processes.append(Process(PACKAGE, "player", playing, environment=_large_images(config)))
    if _flag(args, "rviz", False):
        layout, frame = ("-d", str(config / "boxes.rviz")), settings.target_frame
        processes.append(
            Process("rviz2", "rviz2", clock, arguments=(*layout, "-f", frame), vital=False)
            if frame
            else Process(PACKAGE, "viewer", clock, arguments=layout, vital=False)
        )
    return processes
