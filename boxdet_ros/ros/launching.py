"""What the two launch files share."""

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.ros.launch_plan import ARGUMENTS, PACKAGE, Process, plan_launch


def _end_launch(exited: Any, context: LaunchContext) -> Shutdown:
    """A launch's status is 0 whatever becomes of its processes, unless a handler raises."""
    if exited.returncode and not context.is_shutdown:
        raise BoxdetError(f"{exited.process_name} failed with status {exited.returncode}; its message is above")
    return Shutdown()


def _node(process: Process, namespace: str) -> Node:
    parameters = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in process.parameters.items()
    }
    return Node(
        package=process.package,
        executable=process.executable,
        namespace=namespace,
        parameters=[parameters],
        remappings=list(process.remappings.items()),
        arguments=list(process.arguments),
        additional_env=dict(process.environment),
        on_exit=_end_launch if process.vital else None,
        output="screen",
    )


def _nodes(context: LaunchContext, robot: str, demo_layout: str) -> list[Node]:
    args, config = context.launch_configurations, Path(get_package_share_directory(PACKAGE)) / "config"
    return [_node(process, args["namespace"]) for process in plan_launch(args, config, robot, demo_layout)]


def describe_launch(robot: str, demo_layout: str) -> LaunchDescription:
    """The launch of a robot whose defaults are in `config/ROBOT.yaml`."""
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[robot, demo_layout])])
