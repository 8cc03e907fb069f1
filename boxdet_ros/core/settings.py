"""The one definition of the settings. The node's parameters, `--config` and the reference page all come from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.core.validation import Rule, suggestion

Value = TypeVar("Value")
Numbers = tuple[float, ...]
PHOTO_SCORE = 0.65
_MAX_CUPS = 512
# These need a new model or subscription; the others may change between two frames.
FIXED = ("model", "device", "threads", "inspectors")
# Settings of earlier releases, each with the step to take.
REMOVED = {"min_pick_score": "delete it. To keep low scores from being picked, raise `min_score`"}


def _setting(default: Value, doc: str, **rules: Any) -> Value:
    return field(default=default, metadata={"doc": doc, "rule": Rule(type(default), **rules)})


@dataclass(frozen=True)
class Settings:
    """Lengths are metres. Volumes and directions are in the target frame. A list of zeros means "not set"."""

    model: str = _setting("yolo-refb", "A shipped model, or the path of an ONNX file.")
    device: str = _setting(
        "auto", "Where the network runs. A GPU named here must be present.", choices=("auto", "cpu", "cuda", "tensorrt")
    )
    threads: int = _setting(
        0, "CPU threads for the network; 0 takes all usable cores but one, up to 4.", range=(0, 256)
    )
    min_score: float = _setting(
        0.35,
        f"Lowest detection score that is fitted. On photos, which no fit checks, it defaults to {PHOTO_SCORE}.",
        range=(0.001, 1),
    )
    target_frame: str = _setting("", "Frame of the output; empty for the colour camera's.")
    fixed_frame: str = _setting("", "A still frame with z up, for tracking and gravity; empty for none.")
    up: Numbers = _setting(
        (0.0,) * 3, "Rough up (within 30 degrees) in the camera frame, used when there is no fixed frame.", length=3
    )
    catalogue: str = _setting("", "Path of a YAML list of known carton sizes; empty for none.")
    station: str = _setting("", "Path of the empty station's reference, from `boxdet setup`; empty for none.")
    gripper: str = _setting("suction", "Which grasps are planned.", choices=("suction", "dual_arm"))
    order: str = _setting("highest", "Which pick comes first.", choices=("highest", "nearest", "direction"))
    order_direction: Numbers = _setting((1.0, 0.0, 0.0), "With order `direction`, picks advance this way.", length=3)
    workspace: Numbers = _setting(
        (0.0,) * 6, "x, y, z minimum, then maximum. A pick's centre must be inside.", length=6, bounds=True
    )
    workspaces: Numbers = _setting(
        (0.0,) * 6,
        "Several workspaces, in place of `workspace`: six numbers for each of `workspace_names`.",
        length=6,
        bounds=True,
        repeats=True,
    )
    workspace_names: tuple[str, ...] = _setting((), "A name for each of `workspaces`.", texts=True)
    active_workspace: str = _setting("", "The one of `workspace_names` to pick from; empty for the first.")
    exclusions: Numbers = _setting(
        (0.0,) * 6,
        "Six numbers for each volume, as in `workspace`. A pick must touch none.",
        length=6,
        bounds=True,
        repeats=True,
    )
    edge_limits: Numbers = _setting(
        (0.02, 1.2), "Shortest and longest edge of a pick.", length=2, bounds=True, range=(0, 10)
    )
    max_tilt_deg: float = _setting(25.0, "Greatest lean of a pick.", range=(0, 45))
    cup_diameter: float = _setting(0.04, "Suction: size of the flat patch that the cup needs.", range=(0.005, 1))
    cups: Numbers = _setting(
        (0.0, 0.0), "Suction: x and y of each cup in the grasp frame.", length=2, repeats=True, range=(-1, 1)
    )
    tool_size: Numbers = _setting(
        (0.0,) * 3,
        "Suction: length, width and height of the tool's body, which is centred on the grasp and extends along its -z.",
        length=3,
        range=(0, 2),
    )
    max_boxes_a_pick: int = _setting(1, "Suction: how many like cartons in a row one pick may take.", range=(1, 20))
    skus_only: bool = _setting(False, "Bar every carton that matches no SKU of the catalogue.")
    grip_width: Numbers = _setting(
        (0.15, 0.6), "Dual arm: least and greatest distance between the hands.", length=2, bounds=True, range=(0, 10)
    )
    grip_height: Numbers = _setting(
        (0.04, 1.4),
        "Dual arm: lowest and highest grip, above the target frame's origin or else the floor.",
        length=2,
        bounds=True,
        range=(-15, 15),
    )
    max_approach_deg: float = _setting(
        30.0,
        "Dual arm: greatest angle between the approach and the target frame's x axis, or else the view.",
        range=(0, 90),
    )
    side_clearance: float = _setting(0.08, "Dual arm: free space that each hand needs.", range=(0.02, 1))
    pad_size: Numbers = _setting(
        (0.0, 0.0), "Dual arm: length, along the approach, and height of a hand's pad.", length=2, range=(0, 1)
    )
    lift: float = _setting(0.03, "Dual arm: how far a carton is raised before it is drawn out.", range=(0.005, 1))
    inspectors: tuple[str, ...] = _setting(
        (), "Models that must find nothing on a pick: `damage`, `foreign-objects` or ONNX files.", texts=True
    )
    inspected_picks: int = _setting(
        3, "How many of the next sound picks the inspectors keep looking at.", range=(1, 1000)
    )
    inspection_score: float = _setting(0.55, "Lowest score of a finding that bars a pick.", range=(0.001, 1))
    depth_scale: float = _setting(
        0.0, "Metres a count of integer depth; 0 takes the recording's own, or else 0.001.", range=(0, 0.1)
    )
    max_skew: float = _setting(
        0.017, "Greatest difference between paired colour and depth stamps, in seconds.", range=(1e-6, 10)
    )
    tf_timeout: float = _setting(0.2, "How long a frame waits for its transforms, in seconds.", range=(0, 10))
    broadcast_tf: bool = _setting(False, "Node: send the next pick and its grasps on TF.")
    on_demand: bool = _setting(False, "Node: work only when `boxes/capture` is called.")
    capture_timeout: float = _setting(
        3.0, "Node: how long `boxes/capture` waits for a usable frame, in seconds.", range=(0.01, 600)
    )

    def __post_init__(self) -> None:
        for definition in fields(self):
            value = definition.metadata["rule"].check(definition.name, getattr(self, definition.name))
            object.__setattr__(self, definition.name, value)
        if not any(self.order_direction):
            raise BoxdetError("order_direction: expected a direction, got zeros")
        if len(self.cups) > 2 * _MAX_CUPS or not self.cups:
            raise BoxdetError(f"cups: expected x and y for 1 to {_MAX_CUPS} cups, got {len(self.cups)} numbers")
        for name, sides in (("tool_size", self.tool_size[:2]), ("pad_size", self.pad_size)):
            if any(getattr(self, name)) and not all(sides):
                raise BoxdetError(f"{name}: its first two numbers must be above 0, got {list(getattr(self, name))}")
        names, count = self.workspace_names, len(self.workspaces) // 6 * any(self.workspaces)
        if len(set(names)) < len(names):
            raise BoxdetError(f"workspace_names: each must differ, got {list(names)}")
        if self.active_workspace and self.active_workspace not in names:
            raise BoxdetError(
                f"active_workspace: expected one of workspace_names {list(names)}, got {self.active_workspace!r}"
            )
        if len(names) > count:
            raise BoxdetError(f"workspace_names has {len(names)} names, but workspaces has {count} volumes")
        if not all(any(self.workspaces[6 * i : 6 * i + 6]) for i in range(count)):
            raise BoxdetError("workspaces: each minimum must be below its maximum, got a volume of zeros")

    @property
    def volume(self) -> Numbers:
        """The workspace that is in force."""
        place = self.workspace_names.index(self.active_workspace) if self.active_workspace else 0
        return self.workspaces[6 * place : 6 * place + 6] if any(self.workspaces) else self.workspace

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "Settings":
        """Settings from parameters by name. An unknown name is an error."""
        for name in values:
            if name not in NAMES and name in REMOVED:
                raise BoxdetError(f"parameter {name!r} no longer exists: {REMOVED[name]}")
            if name not in NAMES:
                raise BoxdetError(f"unknown parameter {name!r}{suggestion(name, NAMES)}")
        return cls(**values)


NAMES = tuple(definition.name for definition in fields(Settings))
