"""Camera presets, and the SKU catalogue."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, RootModel, StrictStr

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.sku import Sku
from boxdet_ros.core.validation import Number, validated
from boxdet_ros.io.files import read_mapping

INPUTS = ("color/image", "depth/image", "color/camera_info", "depth/camera_info")
_MAX_SKUS = 100_000
_Edge = Annotated[Number, Field(ge=0.005, le=3)]
_Tolerance = Annotated[Number, Field(gt=0, le=0.1)]
_METRES = "lengths are metres"


class _Preset(RootModel[dict[Literal[INPUTS], Annotated[StrictStr, Field(min_length=1)]]]):  # type: ignore[valid-type]
    pass


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    name: str
    size: Annotated[tuple[_Edge, ...], Field(min_length=3, max_length=3)]
    tolerance: _Tolerance | None = None


class _Catalogue(BaseModel):
    model_config = ConfigDict(extra="forbid")
    tolerance: _Tolerance = 0.005
    skus: Annotated[list[Any], Field(min_length=1, max_length=_MAX_SKUS)]


def read_camera_preset(name: str, presets: Path) -> dict[str, str]:
    """The remappings of a preset in the folder `presets`, or of a file like them. `none` has no remappings."""
    shipped = {path.stem: path for path in sorted(presets.glob("*.yaml"))}
    if name == "none":
        return {}
    if not (path := shipped.get(name, Path(name).expanduser())).is_file():
        raise BoxdetError(f"camera {name!r} is neither a file nor a preset ({', '.join(shipped)}, none)")
    return validated(_Preset, read_mapping(path), path, f"a topic for each of {', '.join(INPUTS)}").root


def read_catalogue(name: str) -> list[Sku]:
    """The SKUs of the `catalogue` setting; none if it is empty."""
    if not name:
        return []
    path = Path(name).expanduser()
    # As text throughout, so that an article number such as 0012 keeps its spelling.
    content = read_mapping(path, as_text=True)
    if str(version := content.pop("version", 1)) != "1":
        raise BoxdetError(f"{path}: catalogue format {version} needs a newer boxdet_ros")
    catalogue = validated(_Catalogue, content, path, f"skus, and optionally tolerance and version; {_METRES}")
    entries = (
        validated(_Entry, entry, f"{path}: SKU {number} of the list", f"name, size and optionally tolerance; {_METRES}")
        for number, entry in enumerate(catalogue.skus, 1)
    )
    return [Sku(entry.name, entry.size, entry.tolerance or catalogue.tolerance) for entry in entries]


def format_catalogue(skus: Sequence[Sku]) -> str:
    """What `read_catalogue` reads."""
    entries = [{"name": sku.name, "size": list(sku.size), "tolerance": sku.tolerance} for sku in skus]
    return yaml.safe_dump({"version": 1, "skus": entries}, default_flow_style=None, sort_keys=False)
