import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from boxdet_ros.training.export.layout import quicken
from boxdet_ros.training.export.quantize import pruned


def model_with(kind, **options):
    steps = [numpy_helper.from_array(np.float32(0.1), "s"), numpy_helper.from_array(np.uint8(9), "z")]
    nodes = [
        helper.make_node("Constant", [], ["by"], value=numpy_helper.from_array(np.array([1, 1, 2, 2], "f4"))),
        helper.make_node("DequantizeLinear", ["x", "s", "z"], ["a"]),
        helper.make_node(kind, ["a", "", "by"] if kind == "Resize" else ["a"], ["b"], **options),
        helper.make_node("QuantizeLinear", ["b", "s", "z"], ["y"]),
    ]
    ends = ([helper.make_tensor_value_info(name, TensorProto.UINT8, [1, None, None, None])] for name in "xy")
    graph = helper.make_graph(nodes, "g", *ends, steps)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize(
    ("kind", "options", "rewritten"),
    [
        ("Resize", {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}, True),
        ("Resize", {"mode": "linear"}, False),
        ("DepthToSpace", {"blocksize": 2, "mode": "CRD"}, True),
        ("DepthToSpace", {"blocksize": 2, "mode": "DCR"}, False),
    ],
)
def test_a_quickened_model_gives_the_same_bytes(kind, options, rewritten):
    plain, quick, rng = model_with(kind, **options), model_with(kind, **options), np.random.default_rng(0)
    quicken(quick)
    onnx.checker.check_model(quick := pruned(quick))
    assert (kind not in {node.op_type for node in quick.graph.node}) == rewritten
    sessions = [onnxruntime.InferenceSession(model.SerializeToString()) for model in (plain, quick)]
    for _ in range(5):
        x = rng.integers(0, 256, (1, 4 * rng.integers(1, 5), *rng.integers(1, 9, 2)), np.uint8)
        np.testing.assert_array_equal(*(session.run(None, {"x": x})[0] for session in sessions))
