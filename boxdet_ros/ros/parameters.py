"""The settings as described ROS parameters."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import FIXED, Settings
from boxdet_ros.io.parameters import own_parameters, read_parameters


def _from_files(node: str) -> dict[str, Any]:
    """The `--params-file`s as `--config` reads them, since ROS drops repeated keys and stray sections in silence.

    What `-p` sets is left out.
    """
    values, single = {}, set()
    for flag, word in itertools.pairwise(sys.argv):
        if flag == "--params-file":
            values.update(read_parameters(Path(word), node))
        elif flag in ("-p", "--param"):
            single.add(word.partition(":=")[0].rpartition(":")[2])
    return {name: value for name, value in values.items() if name not in single}


def declare_settings(node: Node) -> Settings:
    """Check the node's overrides, which it must have declared automatically so that a misspelt one is seen."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    # ROS gives an empty YAML list no type and no value.
    values = {name: value for name, value in given.items() if value is not None}
    settings = Settings.from_mapping(own_parameters(values | _from_files(node.get_fully_qualified_name())))
    for definition in fields(Settings):
        if definition.name in given:
            node.undeclare_parameter(definition.name)
        value, rule = getattr(settings, definition.name), definition.metadata["rule"]
        if value == () and rule.texts:
            value = ("",)
        descriptor = ParameterDescriptor(
            description=definition.metadata["doc"],
            additional_constraints=str(rule),
            read_only=definition.name in FIXED,
            dynamic_typing=True,
        )
        node.declare_parameter(
            definition.name, list(value) if isinstance(value, tuple) else value, descriptor, ignore_override=True
        )
    return settings


def follow_changes(node: Node, settings: Settings, apply: Callable[[Settings], None]) -> None:
    """Check each change as at start-up and `apply` it. If either raises a `BoxdetError`, it is refused with that."""

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal settings
        # Lists of numbers come as arrays.
        values = {each.name: list(each.value) if hasattr(each.value, "typecode") else each.value for each in parameters}
        try:
            if changes := own_parameters(values):
                apply(changed := Settings.from_mapping(asdict(settings) | changes))
                settings = changed
        except (BoxdetError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
