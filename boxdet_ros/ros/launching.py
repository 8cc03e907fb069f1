"""What the two launch files share."""

import os
from dataclasses import asdict, astuple
from pathlib import Path, PurePosixPath
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from boxdet_ros.core.frame import OPTICAL_FRAME
from boxdet_ros.core.settings import Settings
from boxdet_ros.io.config import INPUTS, read_camera_preset
from boxdet_ros.io.outputs.camera_bag import TOPICS as DEMO_TOPICS
from boxdet_ros.io.parameters import NODE_NAME, own_parameters, read_parameters
from boxdet_ros.io.sources.rosbag import open_bag
from boxdet_ros.io.sources.topics import find_camera

_PACKAGE = "boxdet_ros"
_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_ARGUMENTS = {
    "camera": ("realsense", "A preset in config/cameras, a YAML file like them, or none for the plain topic names."),
    "model": ("", "A shipped model or an ONNX file."),
    "target_frame": ("", "Frame of the output; none for the camera's."),
    "fixed_frame": ("", "A still frame with z up; none to do without."),
    "params_file": ("", "Parameters that override this robot's defaults."),
    "namespace": ("", "Namespace of the node and its topics."),
    "rviz": ("false", "Also start RViz."),
    "bag": ("", "Play a bag, or demo, on simulated time in place of a camera."),
    "color_topic": ("", "For a bag with several cameras."),
    "depth_topic": ("", "For a bag with several cameras."),
}


def _text(values: dict[str, str]) -> dict[str, Any]:
    return {name: ParameterValue(value, value_type=str) for name, value in values.items()}


def _bag_topics(args: dict[str, str]) -> dict[str, str]:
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


def _nodes(context: LaunchContext, robot: str, demo_layout: str) -> list[Node]:
    args, config = context.launch_configurations, Path(get_package_share_directory(_PACKAGE)) / "config"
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
    settings, clock = (
        Settings.from_mapping(own_parameters(values)),
        {"use_sim_time": bool(args["bag"] or values.get("use_sim_time"))},
    )
    values = {name: value for name, value in (values | asdict(settings)).items() if value != ()}
    parameters = {**values, **_text({name: value for name, value in values.items() if isinstance(value, str)}), **clock}
    common = {"namespace": args["namespace"], "output": "screen"}
    nodes = [
        Node(
            package=_PACKAGE,
            executable="detector",
            parameters=[parameters],
            remappings=list(remappings.items()),
            on_exit=Shutdown(),
            **common,
        )
    ]
    if args["bag"]:
        options = _text(
            {"demo_layout": demo_layout, **{name: args[name] for name in ("bag", "color_topic", "depth_topic")}}
        )
        nodes.append(
            Node(
                package=_PACKAGE,
                executable="player",
                parameters=[{**options, "loop": args["bag"] == "demo"}],
                additional_env=_large_images(config),
                on_exit=Shutdown(),
                **common,
            )
        )
    if args["rviz"].lower() in ("true", "1"):
        frame = settings.fixed_frame or settings.target_frame or OPTICAL_FRAME
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(config / "boxes.rviz"), "-f", frame],
                parameters=[clock],
                **common,
            )
        )
    return nodes


def describe_launch(robot: str, demo_layout: str) -> LaunchDescription:
    """The launch of a robot whose defaults are in `config/ROBOT.yaml`."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in _ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[robot, demo_layout])])
