"""A depalletizer, with an overhead camera and a suction gripper."""

from launch import LaunchDescription

from boxdet_ros.ros.launching import describe_launch


def generate_launch_description() -> LaunchDescription:
    """Defaults are in config/depalletizer.yaml."""
    return describe_launch("depalletizer", demo_layout="pallet")
