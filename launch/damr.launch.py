"""A dual-arm mobile robot, with the camera on its base."""

from boxdet_ros.ros.launching import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    """Defaults are in config/damr.yaml."""
    return describe_launch("damr", demo_layout="floor")
