"""Steps of an INT8 model that ONNX Runtime is slow at, rewritten as quicker ones that give the very same bytes.

It keeps bytes with the channels last, where a reshape costs nothing and pixels are copied whole. So each rewrite is
written that way, between two transposes that it then cancels against its own.
"""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from boxdet_ros.core.arrays import Array

_LAST, _FIRST = (0, 2, 3, 1), (0, 3, 1, 2)  # where the channels go


def _options(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class _Graph:
    """Edits a model in place. New nodes go before the one that was named in `before`."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph, self.nodes, self._place = model.graph, list(model.graph.node), 0
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.stored = {tensor.name: tensor for tensor in model.graph.initializer}

    def before(self, node: onnx.NodeProto) -> None:
        self._place = self.nodes.index(node)

    def quantizer(self, node: onnx.NodeProto) -> onnx.NodeProto | None:
        """The node that turns its output to bytes, if nothing else reads that."""
        readers = [other for other in self.nodes if node.output[0] in other.input]
        return readers[0] if [reader.op_type for reader in readers] == ["QuantizeLinear"] else None

    def array(self, name: str) -> Array:
        return numpy_helper.to_array(self.stored[name])

    def constant(self, values: Any) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values), f"k{len(self.graph.initializer)}"))
        return self.graph.initializer[-1].name

    def add(self, kind: str, *inputs: str, **options: Any) -> str:
        self.nodes.insert(self._place, helper.make_node(kind, inputs, [name := f"t{len(self.nodes)}"], **options))
        self._place += 1
        return name

    def reshape(self, x: str, *shape: int) -> str:
        """A 0 keeps a side."""
        return self.add("Reshape", x, self.constant(np.array(shape, np.int64)))

    def stands_for(self, x: str, node: onnx.NodeProto) -> None:
        """Have all that read a node's output read `x`."""
        maker = next(new for new in self.nodes if x in new.output)
        maker.output[0], node.output[0] = node.output[0], f"{node.output[0]}.unused"


def _double(graph: _Graph, resize: onnx.NodeProto, quantize: onnx.NodeProto) -> None:
    """Each pixel twice, and then each row."""
    graph.before(resize)
    x = graph.add("Transpose", graph.makers[resize.input[0]].input[0], perm=_LAST)
    shape = graph.add("Mul", graph.add("Shape", x), graph.constant(np.array([1, 2, 2, 1], np.int64)))
    rows = graph.reshape(graph.add("Concat", x, x, axis=3), 1, 0, -1)
    x = graph.add("Reshape", graph.add("Concat", rows, rows, axis=2), shape)
    graph.stands_for(graph.add("Transpose", x, perm=_FIRST), quantize)


def _unfold(graph: _Graph, shuffle: onnx.NodeProto) -> None:
    """A pixel shuffle by two, on bytes, as transposes that each move one axis."""
    graph.before(shuffle)
    source = graph.makers[shuffle.input[0]]
    x = graph.add("Transpose", source.input[0], perm=_LAST)
    sides = graph.add("Div", graph.add("Shape", source.input[0]), graph.constant(np.array([1, 4, 1, 1], np.int64)))
    x = graph.add("Transpose", graph.reshape(x, 1, 0, 0, -1, 2), perm=(0, 1, 3, 2, 4))
    order = graph.add("Gather", sides, graph.constant(np.array([2, 1], np.int64)))
    x = graph.add("Reshape", x, graph.add("Concat", order, graph.constant(np.array([-1], np.int64)), axis=0))
    shape = graph.add("Mul", sides, graph.constant(np.array([1, 1, 2, 2], np.int64)))
    x = graph.add("Reshape", graph.add("Transpose", x, perm=(1, 0, 2)), shape)
    graph.stands_for(graph.add("DequantizeLinear", x, *source.input[1:]), shuffle)


def _is_doubling(graph: _Graph, resize: onnx.NodeProto, quantize: onnx.NodeProto) -> bool:
    scales, source = graph.makers.get(resize.input[2]), graph.makers[resize.input[0]]
    factors = numpy_helper.to_array(_options(scales)["value"]).tolist() if scales and scales.attribute else []
    same = all(graph.array(a) == graph.array(b) for a, b in zip(source.input[1:], quantize.input[1:], strict=True))
    return same and factors == [1, 1, 2, 2] and _options(resize)["mode"] == b"nearest"


def quicken(model: onnx.ModelProto) -> None:
    """In place. The nodes that were replaced stay, with nothing that reads them."""
    graph = _Graph(model)
    for node in list(graph.nodes):
        source = graph.makers.get(node.input[0]) if node.input else None
        if source is None or source.op_type != "DequantizeLinear":
            continue
        if node.op_type == "Resize" and (quantize := graph.quantizer(node)) and _is_doubling(graph, node, quantize):
            _double(graph, node, quantize)
        elif node.op_type == "DepthToSpace" and _options(node) == {"blocksize": 2, "mode": b"CRD"}:
            _unfold(graph, node)
    del model.graph.node[:]
    model.graph.node.extend(graph.nodes)
