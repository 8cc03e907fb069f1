"""The GPU path, with the CPU in the GPU's place: ONNX Runtime runs everything, and only the providers are posed."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from scenes import carton, snap

from boxdet_ros.core.errors import BoxdetError
from boxdet_ros.detection import gpu
from boxdet_ros.detection.loading import load_detector
from boxdet_ros.detection.session import CPU
from boxdet_ros.picking.inspection import look_closely

TENSORRT, CUDA = "TensorrtExecutionProvider", "CUDAExecutionProvider"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A GPU build. A `missing` provider is left out in silence and a `broken` one raises, as in ONNX Runtime."""
    state = SimpleNamespace(missing=[], broken=[], graphs=True, opened=[], preloads=0)

    class Posing(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers, **more):
            super().__init__(path, options, [CPU], **more)
            self.posed = [(name, values) for name, values in providers if name not in state.missing]
            name, values = self.posed[0]
            if name in state.broken:
                raise RuntimeError("CUDA driver version is insufficient")
            if not state.graphs and (values.get("enable_cuda_graph") or values.get("trt_cuda_graph_enable")):
                raise RuntimeError("This session cannot use the graph capture feature")
            if name == providers[0][0] != CPU:
                assert state.preloads
                state.opened.append((name, values))

        def get_providers(self):
            return [name for name, _ in self.posed]

    monkeypatch.setattr(onnxruntime, "InferenceSession", Posing)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: setattr(state, "preloads", 1), raising=False)
    monkeypatch.setattr(gpu, "_MEMORY", "cpu")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return state


def two_in_two_out(path, weight=2):
    def tensors(*names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", 3]) for name in names]

    nodes = [helper.make_node("Add", ["a", "b"], ["sum"]), helper.make_node("Mul", ["b", "weight"], ["product"])]
    weights = [numpy_helper.from_array(np.float32(weight), "weight")]
    graph = helper.make_graph(nodes, "model", tensors("a", "b"), tensors("sum", "product"), weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def feed(rows, a=1, b=10):
    return {"a": np.full((rows, 3), a, np.float32), "b": np.full((rows, 3), b, np.float32)}


def test_each_shape_is_planned_once_and_gives_every_output(machine, tmp_path):
    run = gpu.open_on_gpu(two_in_two_out(tmp_path / "m.onnx"), "cuda", [feed(1)])
    answers = [(rows, a, run(feed(rows, a))) for a in (1, 2) for rows in range(1, 13)]
    for rows, a, (total, product) in answers:
        assert total.tolist() == [[a + 10] * 3] * rows and product.tolist() == [[20] * 3] * rows
    assert [values.get("enable_cuda_graph") for _, values in machine.opened] == [True] * 8 + [None]


def test_engines_are_cached_by_weights_and_shape(machine, tmp_path):
    for weight, rows in ((2, 1), (2, 1), (3, 1), (3, 2)):
        assert gpu.open_on_gpu(two_in_two_out(tmp_path / "model.onnx", weight), "auto", [feed(rows)])
    first, again, retrained, resized = (values["trt_engine_cache_path"] for _, values in machine.opened)
    assert first == again and len({first, retrained, resized}) == 3 and first.startswith(str(tmp_path / "cache"))


@pytest.mark.parametrize("fault", ["missing", "broken"])
def test_without_tensorrt_cuda_keeps_its_graph(machine, tmp_path, fault):
    setattr(machine, fault, [TENSORRT])
    model = two_in_two_out(tmp_path / "m.onnx")
    assert gpu.open_on_gpu(model, "auto", [feed(1)]).provider == CUDA
    assert machine.opened == [(CUDA, {"enable_cuda_graph": True})]
    with pytest.raises(BoxdetError, match="device tensorrt failed to start"):
        gpu.open_on_gpu(model, "tensorrt", [feed(1)])


def test_a_model_that_cannot_be_a_graph_stays_on_the_gpu(machine, tmp_path):
    machine.graphs = False
    run = gpu.open_on_gpu(two_in_two_out(tmp_path / "m.onnx"), "auto", [feed(1)])
    assert run.provider == TENSORRT and run(feed(1, 5))[0].tolist() == [[15] * 3]


@pytest.mark.parametrize("fault", ["missing", "broken", "memory"])
def test_auto_takes_the_cpu_when_cuda_fails_and_says_so(machine, monkeypatch, caplog, fault):
    if fault == "memory":  # sessions open, and the first use of the device fails
        monkeypatch.setattr(gpu, "_MEMORY", "no such device")
    else:
        setattr(machine, fault, [TENSORRT, CUDA])
    assert load_detector().provider == CPU and "runs on the CPU" in caplog.text
    with pytest.raises(BoxdetError, match="device cuda failed to start"):
        load_detector(device="cuda")


def test_the_detector_gives_the_cpus_boxes_frame_after_frame(machine):
    plain, detector = load_detector(device="cpu", int8=False), load_detector()
    assert detector.provider == TENSORRT and not detector.model.endswith(".int8.onnx")
    for x in (-0.3, 0.3):
        color = snap([carton((0.4, 0.3, 0.25), x)]).color
        assert detector(color, 0.5).xyxy[0] == pytest.approx(plain(color, 0.5).xyxy[0], abs=3)


def test_inspectors_plan_nothing_once_loaded(machine):
    inspector, color = load_detector("damage", "cuda", any_size=True), snap([carton((0.4, 0.3, 0.25), 0)]).color
    planned = len(machine.opened)
    for width, height in ((60, 200), (150, 90), (330, 210), (400, 300)):
        look_closely([inspector], color, [20, 20, 20 + width, 20 + height], 0.5)
    assert len(machine.opened) == planned == len(gpu.SQUARE_SIDES_PX)
