"""Reading a TinyNet file."""

import json

import numpy as np

from graphwright.errors import InvalidModel, unknown_name
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.importer import Importer
from graphwright.formats.importing.operators import Operators
from graphwright.formats.importing.request import DynamicDim, InputSpec
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode
from graphwright.graph import DType, Origin
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.activations import LeakyRelu, Relu
from graphwright.ops.elementwise import Add

OPERATORS = Operators()
OPERATORS.simple({"add": Add(), "relu": Relu()})


@OPERATORS.reads("leaky_relu")
def leaky_relu(b, node, x):
    return b(LeakyRelu(node.float("slope", 0.01)), x)


@OPERATORS.reads("dense")
def dense(b, node, x, weights, bias=None):
    product = b.matmul(x, weights)
    return product if bias is None else b.add(product, bias)


class TinyNode(NodeView):
    def __init__(self, node):
        self._values = node.payload.get("with", {})
        super().__init__(node.origin.kind, self._values, node.outputs)

    def _decode(self, name, kind):
        return self._values[name]


class TinyImporter(Importer):
    format, operators = "TinyNet", OPERATORS

    def view(self, node, scope):
        return TinyNode(node)

    def constant(self, node):
        if node.origin.kind != "weight":
            return None
        return ArrayWeight(np.array(node.payload["values"], np.float32))


def read_tinynet(file, request):
    try:
        net = json.loads(file.read_bytes())
        inputs = [_input(name, shape) for name, shape in net["inputs"].items()]
        nodes = [
            SourceNode(Origin(name, node["op"]), node.get("of", []), [name], node)
            for name, node in net["nodes"].items()
        ]
        heads = net["heads"]
    except (ValueError, KeyError) as error:
        raise InvalidModel(f"it is truncated or corrupt: {error}") from error
    head = request.options.get("head", "main")
    if head not in heads:
        raise unknown_name("head", head, heads)
    return TinyImporter(request).build_model(SourceGraph(nodes, inputs, heads[head]))


def _input(name, shape):
    dims = (DynamicDim(dim) if isinstance(dim, str) else dim for dim in shape)
    return InputSpec(name, DType.f32, tuple(dims))
