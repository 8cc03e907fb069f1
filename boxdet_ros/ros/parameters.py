"""The settings as described, read-only ROS parameters."""

from dataclasses import fields

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from boxdet_ros.core.settings import Settings, describe_limits
from boxdet_ros.io.config import own_parameters


def declare_settings(node: Node) -> Settings:
    """Check the node's overrides, which it must have declared automatically so that a misspelt one is seen."""
    given = own_parameters({name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()})
    # ROS gives an empty YAML list no type and no value.
    settings = Settings.from_mapping({name: value for name, value in given.items() if value is not None})
    for definition in fields(Settings):
        if definition.name in given:
            node.undeclare_parameter(definition.name)
        value = getattr(settings, definition.name)
        if value == () and "texts" in definition.metadata:
            value = ("",)
        descriptor = ParameterDescriptor(
            description=definition.metadata["doc"],
            additional_constraints=describe_limits(definition.metadata),
            read_only=True,
        )
        node.declare_parameter(
            definition.name, list(value) if isinstance(value, tuple) else value, descriptor, ignore_override=True
        )
    return settings
