import numpy as np
from onnx import TensorProto, helper, numpy_helper

from boxdet_ros.training.export.rounding import round_weights, survey


def test_large_and_nearly_constant_inputs_are_rounded_for():
    rng = np.random.default_rng(0)
    weights, x = rng.normal(0, 1, (4, 256, 1, 1)).astype("f4"), rng.normal(60, 1e-3, (1, 256, 16, 16)).astype("f4")
    conv = helper.make_node(
        "Conv", ["a", "w"], ["y"], "c", dilations=[1, 1], pads=[0] * 4, kernel_shape=[1, 1], group=1
    )
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    nodes = [helper.make_node("Relu", ["x"], ["a"]), conv]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    rounded, _ = round_weights(weights, survey(model, [conv], [{"x": x}]).sums["c"])
    assert np.abs(rounded - weights).max() < 0.1
