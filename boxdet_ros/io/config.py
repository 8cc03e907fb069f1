"""The node's parameter file, camera presets, and the SKU catalogue."""

from pathlib import Path
from typing import Any

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.sku import Sku
from boxdet_ros.io.files import read_mapping

NODE_NAME = "box_detector"
INPUTS = ("color/image", "depth/image", "color/camera_info", "depth/camera_info")
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")
_MAX_SKUS = 100_000
_EDGE_RANGE = (0.005, 3.0)
_DEFAULT_TOLERANCE = 0.005


def own_parameters(values: dict[str, Any]) -> dict[str, Any]:
    """Leave out the parameters that every ROS node has."""
    return {name: value for name, value in values.items() if not str(name).startswith(_ROS_OWN)}


def _sections(content: dict[Any, Any], name: str = "") -> dict[str, Any]:
    if "ros__parameters" in content:
        return {name: content["ros__parameters"] or {}}
    return {
        path: values
        for key, inner in content.items()
        if isinstance(inner, dict)
        for path, values in _sections(inner, f"{name}/{key}").items()
    }


def read_parameters(path: Path) -> dict[str, Any]:
    """The `ros__parameters` that apply to the detector, wildcards first; or the whole of a plain mapping."""
    content = read_mapping(path)
    sections = _sections(content) or {"": content}
    if len(sections) > 1:
        sections = {name: sections[name] for ending in ("*", NODE_NAME) for name in sections if name.endswith(ending)}
    if not sections or not all(isinstance(values, dict) for values in sections.values()):
        raise BoxdetError(f"{path}: expected `ros__parameters` under `/**` or `{NODE_NAME}`")
    return {name: value for values in sections.values() for name, value in values.items()}


def read_camera_preset(name: str, presets: Path) -> dict[str, str]:
    """The remappings of a preset in the folder `presets`, or of a file like them. `none` has no remappings."""
    shipped = {path.stem: path for path in sorted(presets.glob("*.yaml"))}
    if name == "none":
        return {}
    if not (path := shipped.get(name, Path(name).expanduser())).is_file():
        raise BoxdetError(f"camera {name!r} is neither a file nor a preset ({', '.join(shipped)}, none)")
    remappings = read_mapping(path)
    if not set(remappings) <= set(INPUTS) or not all(isinstance(topic, str) for topic in remappings.values()):
        raise BoxdetError(f"{path}: expected a topic for each of {', '.join(INPUTS)}; got {remappings}")
    return remappings


def _sku(entry: Any, tolerance: Any) -> Sku:
    if not isinstance(entry, dict) or not {"name", "size"} <= set(entry) <= {"name", "size", "tolerance"}:
        raise ValueError("expected name, size and optionally tolerance")
    if not isinstance(entry["size"], list) or len(entry["size"]) != 3:
        raise ValueError("size must be a list of three numbers")
    sku = Sku(entry["name"], tuple(map(float, entry["size"])), float(entry.get("tolerance", tolerance)))
    if not all(_EDGE_RANGE[0] <= edge <= _EDGE_RANGE[1] for edge in sku.size) or not 0 < sku.tolerance <= 0.1:
        raise ValueError(
            f"lengths are metres: edges from {_EDGE_RANGE[0]} to {_EDGE_RANGE[1]}, tolerance above 0 and up to 0.1"
        )
    return sku


def read_catalogue(name: str) -> list[Sku]:
    """The SKUs of the `catalogue` setting; none if it is empty."""
    if not name:
        return []
    path = Path(name).expanduser()
    # As text throughout, so that an article number such as 0012 keeps its spelling.
    content = read_mapping(path, as_text=True)
    if unknown := set(content) - {"version", "tolerance", "skus"}:
        raise BoxdetError(
            f"{path}: unknown keys {sorted(unknown)}; expected skus, and optionally tolerance and version"
        )
    if str(content.get("version", 1)) != "1":
        raise BoxdetError(f"{path}: catalogue format {content['version']} needs a newer boxdet_ros")
    if not isinstance(content.get("skus"), list) or not 0 < len(content["skus"]) <= _MAX_SKUS:
        raise BoxdetError(f"{path}: expected `skus`, a list of 1 to {_MAX_SKUS} entries")
    skus = []
    for number, entry in enumerate(content["skus"], 1):
        try:
            skus.append(_sku(entry, content.get("tolerance", _DEFAULT_TOLERANCE)))
        except (ValueError, TypeError) as error:
            raise BoxdetError(f"{path}: SKU {number} ({entry}): {error}") from error
    return skus
