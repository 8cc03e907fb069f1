"""A dual-arm mobile robot, with the camera on its base."""

from launch import LaunchDescription

from boxdet_ros.ros.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    """Defaults are in config/damr.yaml."""
    return describe_launch("damr", demo_layout="floor")
