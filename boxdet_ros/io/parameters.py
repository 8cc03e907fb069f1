"""The detector's share of a ROS parameter file. Whatever seems meant for it is either returned or refused."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.settings import NAMES
from boxdet_ros.io.files import read_mapping

NODE_NAME = "box_detector"
_KEY = "ros__parameters"
_ROS_OWN = re.compile(r"use_sim_time$|start_type_description_service$|qos_overrides\./")
_VOLUMES = ("exclusions", "workspace")
_Sections = dict[str, dict[str, Any]]


def own_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the parameters that every ROS node has."""
    return {name: value for name, value in values.items() if not _ROS_OWN.match(name)}


def _dotted(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _walk(content: Mapping[Any, Any], name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each section, under its node's full name or pattern."""
    for key, inner in content.items():
        if key == _KEY and isinstance(inner, dict | None):
            yield name or "/**", dict(_dotted(inner or {}))
        elif isinstance(inner, dict):
            yield from _walk(inner, f"{name}/{str(key).strip('/')}")
        elif key == _KEY:
            raise ValueError(f"`{_KEY}` must hold `name: value` lines")
        else:
            raise ValueError(f"`{key}` is not under `{_KEY}`, where it would count; check its indentation")


def _sections(content: Mapping[Any, Any]) -> _Sections:
    if not any(_KEY in name.split(".") for name, _ in _dotted(content)):
        return {"/**": dict(_dotted(content))}
    sections: _Sections = {}
    for name, values in _walk(content):
        if sections.setdefault(name, values) is not values:
            raise ValueError(f"`{name}` has two sections; make them one")
    return sections


def _applying(sections: _Sections, node: str) -> list[str]:
    """The sections for a node, the most general first. One under its bare name serves if none has its full name."""
    steps = {"*": r"/\w+", "**": r"(/\w+)*"}
    patterns = {
        name: "".join(steps.get(part, "/" + re.escape(part)) for part in name.split("/")[1:]) for name in sections
    }
    bare = None if node in sections else node[node.rindex("/") :]
    found = [name for name in sections if name == bare or re.fullmatch(patterns[name], node)]
    return sorted(found, key=lambda name: (not name.endswith("*"), len(name.replace("*", ""))))


def _names_a_detector(section: str) -> bool:
    return section.endswith(("*", f"/{NODE_NAME}"))


def _only_node(sections: _Sections) -> str:
    """The one detector that a file is for, when there is no node to ask."""
    meant = [name for name in sections if _names_a_detector(name) or len(sections) == 1]
    if not meant:
        raise ValueError(f"expected `{_KEY}` under `/**` or `{NODE_NAME}`")
    for name in meant:
        node = re.sub(r"\*+$", NODE_NAME, name).replace("/**", "").replace("*", "any")
        if set(meant) <= set(_applying(sections, node)):
            return node
    raise ValueError(f"it is for several detectors ({', '.join(meant)}); give a copy with only one's sections")


def _seems_ours(values: Mapping[str, Any]) -> bool:
    """Other nodes share a few names with this one, such as `target_frame`."""
    names = [name.rpartition(".")[2] for name in own_parameters(values)]
    return "exclusions" in names or 2 * sum(name in NAMES for name in names) > len(names)


def _select(sections: _Sections, node: str) -> dict[str, Any]:
    applying = _applying(sections, node)
    # A detector that has a section to itself may share the file with other detectors.
    singled_out = any(name.replace("*", "").strip("/") for name in applying)
    renamed = not node.endswith(f"/{NODE_NAME}")
    for name, values in sections.items():
        if name not in applying and _seems_ours(values) and not (singled_out and (renamed or _names_a_detector(name))):
            raise ValueError(
                f"`{name}` holds the detector's settings, but the detector is `{node}`. Put them under `/**` or that "
                "name; if they are another node's, move them to a file of their own"
            )
    for volume in _VOLUMES:
        giving = [name for name in applying if volume in sections[name]]
        if any(sections[name][volume] != sections[giving[0]][volume] for name in giving[1:]):
            raise ValueError(f"`{volume}` differs between {' and '.join(giving)}, and one would be lost; give it once")
    return {key: value for name in applying for key, value in sections[name].items()}


def read_parameters(path: Path, node: str = "") -> dict[str, Any]:
    """The `ros__parameters` for the detector with the full name `node`, or the whole of a plain mapping.

    With no `node`, the file must be for one detector only.
    """
    content = read_mapping(path)
    try:
        sections = _sections(content)
        return _select(sections, node or _only_node(sections))
    except (ValueError, RecursionError) as error:
        raise BoxdetError(f"{path}: {error}") from None
