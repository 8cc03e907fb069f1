"""Checkpoints: safetensors files, with a JSON description in their metadata. Nothing is pickled."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.session import find_model
from boxdet_ros.io.files import replace_file
from boxdet_ros.training.networks.network import Design, Network

# 1 has no `outlines` in its design. Up to 2, a quadrangle block has no `norm`; up to 3, a neck's wavelets end in a 1x1.
FORMAT_VERSION = 4


def _add_norms(groups: dict[str, dict[str, Tensor]]) -> None:
    """Give each quadrangle block a normalization that changes nothing. The optimizer's moments then no longer fit."""
    for state in list(groups.values()):
        for name in [name for name in state if name.endswith(".transforms.weight")]:
            norm = torch.nn.BatchNorm2d(state[name].shape[1]).state_dict(
                prefix=name.replace("transforms.weight", "norm.")
            )
            state.update({key: value - 1e-5 if key.endswith("var") else value for key, value in norm.items()})
            groups.pop("optimizer", None)


def _widen_after_wavelets(groups: dict[str, dict[str, Tensor]]) -> None:
    """Each 1x1 becomes the middle of a 3x3."""
    for state in groups.values():
        for name in [name for name in state if name.startswith("neck.") and name.endswith(".1.direct.weight")]:
            following = name.replace(".1.direct.", ".2.0.")
            state[following] = functional.pad(state[following], (1,) * 4)


@dataclass(frozen=True)
class Checkpoint:
    """`groups["model"]` holds the averaged weights, which are the ones to use. A run in progress has more groups."""

    design: Design
    groups: Mapping[str, Mapping[str, Tensor]]
    progress: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Write whole or not at all."""
        tensors = {
            f"{group}/{name}": value.cpu().contiguous()
            for group, state in self.groups.items()
            for name, value in state.items()
        }
        description = {"version": FORMAT_VERSION, "design": asdict(self.design), "progress": self.progress}
        replace_file(path, safetensors.torch.save(tensors, {"boxdet": json.dumps(description)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Read what `save` wrote."""
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})["boxdet"])
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, ValueError) as error:
            raise BoxdetError(f"{path}: not a boxdet checkpoint ({error})") from error
        if description["version"] > FORMAT_VERSION:
            raise BoxdetError(f"{path}: checkpoint format {description['version']} needs a newer boxdet_ros")
        if description["version"] < 3:
            _add_norms(groups)
        if description["version"] < 4:
            _widen_after_wavelets(groups)
        return cls(Design(**description["design"]), groups, description["progress"])

    def network(self) -> Network:
        """The trained network, in evaluation mode."""
        network = Network(self.design)
        network.load_state_dict(self.groups["model"])
        return network.eval()


def save_weights(network: Network, path: Path, half: bool = False) -> None:
    """A checkpoint with no training state. With `half`, convolutions' weights are stored in 16 bits."""
    state = {name: value.half() if half and value.ndim > 2 else value for name, value in network.state_dict().items()}
    Checkpoint(network.design, {"model": state}).save(path)


def open_checkpoint(name: str) -> Checkpoint:
    """That of a shipped model, of a training folder, at a path, or beside an exported model."""
    return Checkpoint.load(find_model(re.sub(r"(\.int8)?\.onnx$", ".safetensors", name), ".safetensors"))


def starting_network(design: Design, start: Checkpoint | None, seed: int) -> Network:
    """A new network. It takes from `start` each tensor that has the same name and shape there."""
    torch.manual_seed(seed)
    network = Network(design, download=start is None or start.design.backbone != design.backbone)
    if start is not None:
        fresh, old = network.state_dict(), start.groups["model"]
        # Merge-YOLO's neck is YOLO11's, wrapped, and with wavelets before the last layer of each bottleneck.
        moved = (re.sub(r"(inner|main\.\d)\.1\.(?=\d)", r"\1.2.", name) for name in old)
        old = {
            name.replace("neck.", "neck.neck.", 1): value for name, value in zip(moved, old.values(), strict=True)
        } | {**old}
        shared = {name: value for name, value in old.items() if name in fresh and value.shape == fresh[name].shape}
        network.load_state_dict(shared, strict=False)
    return network
