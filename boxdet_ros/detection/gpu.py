"""Run a model on an NVIDIA GPU: TensorRT in FP16 or else CUDA, replayed as one CUDA graph for each input shape."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from boxdet_ros.core.arrays import Array
from boxdet_ros.core.caches import cache_folder
from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection.session import open_session, outside_weights

Inputs = Mapping[str, Array]
Run = Callable[[Inputs], list[Array]]
_Shapes = tuple[tuple[str, tuple[int, ...]], ...]

SQUARE_SIDES_PX = (256, 512, 768, 1024)
_MAX_GRAPHS = 8  # each holds its own copy of the weights and buffers
_TENSORRT, _CUDA = "TensorrtExecutionProvider", "CUDAExecutionProvider"
_PROVIDERS = {"auto": (_TENSORRT, _CUDA), "tensorrt": (_TENSORRT,), "cuda": (_CUDA,), "cpu": ()}
_MEMORY = "cuda"
# ONNX Runtime keeps a graph for the thread that captured it, and a capture fails if another thread uses the GPU.
_THREAD = ThreadPoolExecutor(1, "gpu")
_LOG = logging.getLogger(__name__)


def gpu_providers(device: str) -> list[str]:
    """The GPU providers to try for a `device` setting, best first. One that is named must be installed."""
    available = onnxruntime.get_available_providers()
    found = [name for name in _PROVIDERS[device] if name in available]
    if device in ("cuda", "tensorrt") and not found:
        raise BoxdetError(
            f"device {device} is not available: ONNX Runtime offers {', '.join(available)}. Install onnxruntime-gpu"
        )
    return found


def pad_to_square(image: Array, value: int) -> Array:
    """Extend an (H, W, C) image down and right to one of a few sizes, since a GPU plans anew for every shape."""
    side = min((side for side in SQUARE_SIDES_PX if side >= max(image.shape[:2])), default=max(image.shape[:2]))
    return np.pad(image, ((0, side - image.shape[0]), (0, side - image.shape[1]), (0, 0)), constant_values=value)


def _shapes(inputs: Inputs) -> _Shapes:
    return tuple(sorted((name, tensor.shape) for name, tensor in inputs.items()))


def _engine_cache(path: Path, shapes: _Shapes) -> dict[str, Any]:
    """ONNX Runtime names an engine by the model's file name and graph, not its weights; so each gets a folder."""
    if (root := cache_folder()) is None:
        return {}
    key = hashlib.sha256(repr((shapes, onnxruntime.__version__)).encode())
    for file in (path, *outside_weights(path)):
        key.update(file.read_bytes())
    return {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(root / f"tensorrt-{key.hexdigest()[:32]}")}


def _bound(session: onnxruntime.InferenceSession, example: Inputs) -> Run:
    """A graph replays on fixed addresses, so the inputs and outputs stay in the GPU's memory."""
    binding = session.io_binding()
    buffers = {name: onnxruntime.OrtValue.ortvalue_from_numpy(example[name].copy(), _MEMORY, 0) for name in example}
    for name, buffer in buffers.items():
        binding.bind_ortvalue_input(name, buffer)
    for output in session.get_outputs():
        binding.bind_output(output.name, _MEMORY)

    def run(inputs: Inputs) -> list[Array]:
        for name, buffer in buffers.items():
            buffer.update_inplace(np.ascontiguousarray(inputs[name]))
        session.run_with_iobinding(binding)
        return list(binding.copy_outputs_to_cpu())

    for _ in range(3):  # builds the engine, allocates the outputs and captures the graph
        run(example)
    return run


class GpuRunner:
    """Named inputs to all of a model's outputs, on one provider.

    Each of the first few input shapes gets a session and a graph of its own, which takes TensorRT minutes the first
    time. Any further shapes share one plain CUDA session.
    """

    def __init__(self, path: Path, provider: str) -> None:
        self.provider, self._path = provider, path
        self._axes = {entry.name: entry.shape for entry in open_session(path, 1).get_inputs()}
        self._runs: dict[_Shapes, Run] = {}

    def __call__(self, inputs: Inputs) -> list[Array]:
        """May be called from any thread."""
        try:
            return _THREAD.submit(self._run, inputs).result()
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise BoxdetError(f"{self.provider}: {' '.join(str(error).split())}") from error

    def _run(self, inputs: Inputs) -> list[Array]:
        shapes = _shapes(inputs)
        if shapes not in self._runs and len(self._runs) < _MAX_GRAPHS:
            try:
                session = self._session(shapes, graph=True)
            except BoxdetError:  # a graph is refused if any node has to stay on the CPU
                session = self._session(shapes, graph=False)
            self._runs[shapes] = _bound(session, inputs)
        return self._runs[shapes](inputs) if shapes in self._runs else list(self._any_shape.run(None, dict(inputs)))

    def _session(self, shapes: _Shapes, graph: bool) -> onnxruntime.InferenceSession:
        providers: list[tuple[str, dict[str, Any]]] = [(_CUDA, {"enable_cuda_graph": graph})]
        if self.provider == _TENSORRT:
            options = {"trt_fp16_enable": True, "trt_cuda_graph_enable": graph, **_engine_cache(self._path, shapes)}
            providers = [(_TENSORRT, options), (_CUDA, {})]
        axes = (pair for name, shape in shapes for pair in zip(self._axes[name], shape, strict=True))
        return open_session(self._path, 1, providers, {axis: side for axis, side in axes if isinstance(axis, str)})

    @cached_property
    def _any_shape(self) -> onnxruntime.InferenceSession:
        return open_session(self._path, 1, [(_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})])


def open_on_gpu(path: Path, device: str, examples: Sequence[Inputs]) -> GpuRunner | None:
    """The model on the best provider that runs all of `examples`, one for each shape that should be ready.

    None if `device` leaves it to the CPU. If `auto` does so although a GPU build is installed, the cause is logged.
    """
    faults: list[str] = []
    for provider in gpu_providers(device):
        if not faults and hasattr(onnxruntime, "preload_dlls"):  # finds pip's CUDA and cuDNN; since version 1.21
            onnxruntime.preload_dlls()
        try:
            runner = GpuRunner(path, provider)
            for example in examples:
                runner(example)
            return runner
        except BoxdetError as error:
            faults.append(str(error))
    if faults and device != "auto":
        raise BoxdetError(f"device {device} failed to start; check its driver and libraries. {faults[-1]}")
    if faults:
        _LOG.warning("The GPU failed to start, so %s runs on the CPU. %s", path.name, faults[-1])
    return None
