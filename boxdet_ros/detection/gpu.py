"""Run a model on an NVIDIA GPU: TensorRT in FP16 or else CUDA, replayed as one CUDA graph."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnxruntime

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.session import CPU, open_session

_TENSORRT, _CUDA = "TensorrtExecutionProvider", "CUDAExecutionProvider"
_NEEDED = {"tensorrt": _TENSORRT, "cuda": _CUDA}
_MEMORY = "cuda"
_THREAD = ThreadPoolExecutor(1, "gpu")  # ONNX Runtime keeps a captured graph for the thread that captured it


def gpu_providers(device: str) -> list[str]:
    """The GPU providers to try for a `device` setting, best first. One that is named must be installed."""
    available = onnxruntime.get_available_providers()
    if device in _NEEDED and _NEEDED[device] not in available:
        raise BoxdetError(
            f"device {device} is not available: ONNX Runtime offers {', '.join(available)}. Install onnxruntime-gpu"
        )
    return [name for name in {"cpu": [], "cuda": [_CUDA]}.get(device, [_TENSORRT, _CUDA]) if name in available]


def _options(provider: str, graph: bool) -> dict[str, Any]:
    if provider == _CUDA:
        return {"enable_cuda_graph": graph}
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "boxdet_tensorrt"
    return {
        "trt_fp16_enable": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
        "trt_cuda_graph_enable": graph,
    }


def _bound(session: onnxruntime.InferenceSession, example: Array) -> Callable[[Array], Array]:
    """A graph replays on fixed addresses, so the input and outputs stay in the GPU's memory."""
    binding, entry = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy(example.copy(), _MEMORY, 0)
    binding.bind_ortvalue_input(session.get_inputs()[0].name, entry)
    for output in session.get_outputs():
        binding.bind_output(output.name, _MEMORY)

    def run(tensor: Array) -> Array:
        entry.update_inplace(tensor)
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy().copy()

    for _ in range(3):  # builds the engine, allocates the outputs and captures the graph
        _THREAD.submit(run, example).result()
    return lambda tensor: _THREAD.submit(run, tensor).result()


def open_on_gpu(
    path: Path, device: str, sides: dict[str, int], example: Array | None
) -> tuple[Callable[[Array], Array], str] | None:
    """The model's first output as a function of its input, and the provider; None if `auto` finds no working GPU.

    `example` is an input of the one shape that will be used, and `sides` that shape's symbolic dimensions. With none,
    any shape may be used, on plain CUDA: TensorRT would build an engine for each.
    """
    names = [name for name in gpu_providers(device) if example is not None or name == _CUDA]

    def opened(graph: bool) -> onnxruntime.InferenceSession:
        return open_session(path, 1, [(name, _options(name, graph)) for name in names], sides)

    try:
        session = opened(example is not None)
    except BoxdetError:  # a graph is refused if any node has to stay on the CPU
        session = opened(False)
    provider, entry = session.get_providers()[0], session.get_inputs()[0].name
    if device in _NEEDED and provider != names[0]:
        raise BoxdetError(f"device {device} failed to start, leaving {provider}; check its driver and libraries")
    if provider == CPU:
        return None
    if example is None:
        return lambda tensor: session.run(None, {entry: tensor})[0], provider
    return _bound(session, example), provider
