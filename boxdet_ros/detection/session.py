"""Find a model file and open it in ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from boxdet_ros.core.errors import BoxdetError

MODELS = Path(__file__).parent.parent / "models"
MAX_MODEL_BYTES = 1 << 30
CPU = "CPUExecutionProvider"
_MAX_DEFAULT_THREADS = 4  # a network this small gains nothing from more


def find_model(name: str, suffix: str = ".onnx") -> Path:
    """The file of a shipped model, of a training folder, or at a path."""
    shipped = sorted(path.stem for path in MODELS.glob(f"*{suffix}") if "." not in path.stem)
    path = MODELS / f"{name}{suffix}" if name in shipped else Path(name).expanduser()
    path = path / f"model{suffix}" if path.is_dir() else path
    if not path.is_file():
        raise BoxdetError(f"model {str(path)!r} is neither a file nor a shipped model ({', '.join(shipped)})")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise BoxdetError(f"{path}: a model may be at most {MAX_MODEL_BYTES >> 20} MiB")
    return path


def int8_twin(model: Path) -> Path:
    """Where the quantized copy of a model lies."""
    return model.with_suffix(".int8.onnx")


def outside_weights(model: Path) -> list[Path]:
    """The files in which exporters keep weights beside a graph."""
    return [path for ending in (".data", "_data") if (path := model.with_name(model.name + ending)).is_file()]


def model_files(name: str) -> list[Path]:
    """A model's file and those that go with it: its twin, its checkpoint, and weights kept outside the graph."""
    try:
        path = find_model(name)
    except BoxdetError:  # whoever opens it says so
        return []
    return [path, int8_twin(path), path.with_suffix(".safetensors"), *outside_weights(path)]


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(
    path: Path, threads: int, providers: Sequence[tuple[str, Any]] = (), sides: Mapping[str, int] | None = None
) -> onnxruntime.InferenceSession:
    """`threads` 0 leaves one core for the camera driver. `providers` come before the CPU, and the first must start.
    `sides` fix symbolic dimensions.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or min(max(1, usable_cores() - 1), _MAX_DEFAULT_THREADS)
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for name, side in (sides or {}).items():
        options.add_free_dimension_override_by_name(name, side)
    try:
        # ONNX Runtime's own fallback would drop every provider's options, the CUDA graph among them.
        session = onnxruntime.InferenceSession(str(path), options, [*providers, (CPU, {})], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        fault = "cannot be started" if providers else "not a usable ONNX model"
        raise BoxdetError(f"{path}: {fault}: {' '.join(str(error).split())}") from error
    if providers and session.get_providers()[0] != providers[0][0]:
        raise BoxdetError(f"its libraries did not load, leaving {session.get_providers()[0]}")
    session.disable_fallback()
    return session
