"""Reading an ONNX model: its graphs, their scopes, and functions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.inputs import declared_fact
from graphwright.formats.importing.operators import call_reader, qualified
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx import FORMAT
from graphwright.formats.onnx.functions import Functions
from graphwright.formats.onnx.node import OPERATORS, OnnxNode
from graphwright.formats.onnx.schema import NEWEST_OPSET, OLDEST_OPSET, SCHEMA
from graphwright.formats.onnx.tensors import TensorDecoder, spec_of
from graphwright.formats.onnx.traversal import subgraphs
from graphwright.graph import Fact, Graph, Model, Origin, Tensor, Weight
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque

_INITIALIZER, _SPARSE_INITIALIZER = "initializer", "sparse initializer"


def read_onnx(source: ModelFile, request: Request) -> Model:
    file = source.open()
    proto = SCHEMA.parse("ModelProto", file or source.read_bytes())
    if not proto.HasField("graph") or not proto.opset_import:
        raise InvalidModel("the file is incomplete: an ONNX model needs a graph and an opset")
    graph, opsets = proto.graph, _opsets(proto)
    tensors = TensorDecoder(proto, file, source.files)
    importer = OnnxImporter(request, tensors, Functions(proto.functions, graph), opsets)
    importer.declare(graph)
    weights = {tensor.name for tensor in graph.initializer}
    weights.update(sparse.values.name for sparse in graph.sparse_initializer)
    inputs = [spec_of(port.name, port.type) for port in graph.input if port.name not in weights]
    source_graph = SourceGraph(_source_nodes(graph), inputs, [port.name for port in graph.output])
    model = importer.build_model(source_graph)
    model.name = graph.name or model.name
    model.metadata = {entry.key: entry.value for entry in proto.metadata_props}
    model.format_data[FORMAT.name] = proto
    return model


class OnnxImporter(Importer[Message]):
    """Imports ONNX nodes. Each inlined call gets a new one, with its own opsets and `arguments`."""

    format, operators = FORMAT.name, OPERATORS

    def __init__(
        self,
        request: Request,
        tensors: TensorDecoder,
        functions: Functions,
        opsets: Mapping[str, int],
        arguments: Mapping[str, Message] = {},
    ) -> None:
        super().__init__(request)
        self._tensors, self._functions = tensors, functions
        self._opsets, self._arguments = opsets, arguments
        self._unindexed: list[Message] = []
        self._types: dict[str, Message] = {}

    def opset(self, domain: str) -> int:
        return self._opsets.get(_canonical(domain), 1)

    def declare(self, graph: Message) -> None:
        """Record a graph's declared value types. Only opaque nodes' outputs use them."""
        self._unindexed.append(graph)

    def constant(self, node: SourceNode[Message]) -> Weight | None:
        if node.origin.kind == _INITIALIZER:
            return self._tensors.weight(node.payload)
        if node.origin.kind == _SPARSE_INITIALIZER:
            return self._tensors.densified(node.payload)
        return None

    def view(self, node: SourceNode[Message], scope: Scope) -> OnnxNode:
        proto, convert_graph = node.payload, partial(self._convert_graph, scope)
        attributes, opset = self._attributes(proto), self.opset(proto.domain)
        return OnnxNode(proto, attributes, opset, self._tensors, convert_graph)

    def read(self, b: Builder, node: SourceNode[Message], inputs: Tensors, scope: Scope) -> Tensors:
        """Try a model-local function, then the op's reader, then the standard's function body."""
        proto, domain = node.payload, _canonical(node.payload.domain)
        function = self._functions.local(domain, proto)
        if not function and (reader := self.reader(qualified(proto.op_type, domain))):
            return call_reader(reader, b, self.view(node, scope), inputs)
        function = function or self._functions.standard(domain, proto, self.opset(domain), inputs)
        if function is None:
            raise Unsupported(UNKNOWN_OP)
        return self._inline(b, function, self._attributes(proto), inputs, node.outputs)

    def _convert_graph(
        self, outer: Scope, b: Builder, graph: Message, inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        if len(graph.input) != len(inputs):
            raise InvalidModel(f"a body takes {len(graph.input)} inputs, but gets {len(inputs)}")
        self.declare(graph)
        nodes = _source_nodes(graph)
        own = {name for node in nodes for name in node.outputs}
        scope = {
            name: outer[name] for name in _captures(graph) if name in outer and name not in own
        }
        scope |= {port.name: tensor for port, tensor in zip(graph.input, inputs, strict=True)}
        return self.convert_body(b, nodes, [port.name for port in graph.output], scope)

    def _inline(
        self,
        b: Builder,
        function: Message,
        attributes: Mapping[str, Message],
        inputs: Sequence[Tensor | None],
        outputs: Sequence[str],
    ) -> list[Tensor | None]:
        defaults = {attribute.name: attribute for attribute in function.attribute_proto}
        opsets = {**self._opsets, **_opsets(function)}
        arguments = ChainMap(dict(attributes), defaults)
        callee = OnnxImporter(self.request, self._tensors, self._functions, opsets, arguments)
        scope = {name: x for name, x in zip(function.input, inputs, strict=False) if x is not None}
        absent = set(function.input) - scope.keys()
        nodes = [_source_node(proto) for proto in function.node]
        for node in nodes:
            node.inputs = ["" if name in absent else name for name in node.inputs]
            node.origin = Origin(b.origin.name if b.origin else "", node.origin.kind)
        wanted = [own if name else "" for own, name in zip(function.output, outputs, strict=False)]
        callee.convert_body(b, nodes, [name for name in wanted if name], scope)
        return [scope.get(name) for name in wanted]

    def _attributes(self, proto: Message) -> dict[str, Message]:
        attributes = {}
        for attribute in proto.attribute:
            reference = attribute.ref_attr_name
            value = self._arguments.get(reference) if reference else attribute
            if value is not None:
                attributes[attribute.name] = value
        return attributes

    def opaque(
        self,
        b: Builder,
        node: SourceNode[Message],
        inputs: Tensors,
        scope: Scope,
        error: Unsupported,
    ) -> Sequence[Tensor]:
        """Build a pass-through node. Its own inputs come first, then its subgraphs' captures."""
        proto = node.payload
        facts = tuple(self._declared(b.graph, name) for name in node.outputs)
        details = {
            "attributes": self._attributes(proto),
            "opset": self.opset(proto.domain),
            "captures": node.implicit,
            "outputs": node.outputs,
            "overload": proto.overload,
            "tensors": self._tensors,
        }
        domain = _canonical(proto.domain)
        op = Opaque(self.format, proto.op_type, domain, details, facts, reason=error.one_line)
        return b.node(op, *inputs, *(scope[name] for name in node.implicit)).outputs

    def _declared(self, graph: Graph, name: str) -> Fact:
        for annotated in self._unindexed:
            self._types |= {p.name: p.type for p in (*annotated.value_info, *annotated.output)}
        self._unindexed.clear()
        spec = spec_of(name, self._types[name]) if name in self._types else InputSpec(name)
        if spec.shape is None:
            return declared_fact(graph.symbols, spec)
        # Declared sizes of inner tensors are valid only while the input shapes are unchanged.
        request = self.request
        shaping = request.inputs, request.input_lists, request.shapes, request.resized
        trusts_sizes = not any(shaping) and not request.reshapeable
        # An exporter's dim_param does not prove two dims equal, so each gets a fresh symbol.
        shape = [
            dim if isinstance(dim, int) and trusts_sizes else graph.symbols.fresh("n")
            for dim in spec.shape
        ]
        fact = declared_fact(graph.symbols, spec.replace(shape=None))
        return Fact(fact.dtype, shape, None, fact.items)


def _canonical(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def _opsets(proto: Message) -> dict[str, int]:
    opsets = {_canonical(entry.domain): entry.version for entry in proto.opset_import}
    if opsets.get("", NEWEST_OPSET) > NEWEST_OPSET:
        raise Unsupported(
            f"it uses opset {opsets['']}; opsets {OLDEST_OPSET} to {NEWEST_OPSET} are supported",
            "Export it with an older opset, or upgrade graphwright.",
        )
    return opsets


def _source_nodes(graph: Message) -> list[SourceNode[Message]]:
    def weight(name: str, kind: str, proto: Message) -> SourceNode[Message]:
        return SourceNode(Origin(name, kind), (), [name], proto)

    return [
        *(weight(tensor.name, _INITIALIZER, tensor) for tensor in graph.initializer),
        *(weight(s.values.name, _SPARSE_INITIALIZER, s) for s in graph.sparse_initializer),
        *map(_source_node, graph.node),
    ]


def _source_node(proto: Message) -> SourceNode[Message]:
    outputs = proto.output[:]
    origin = Origin(proto.name or (outputs[0] if outputs else ""), proto.op_type)
    if proto.op_type == "Constant" or not proto.attribute:  # fast path: no subgraphs
        return SourceNode(origin, proto.input[:], outputs, proto)
    captured = [name for graph in subgraphs(proto) for name in _captures(graph)]
    return SourceNode(origin, proto.input[:], outputs, proto, list(dict.fromkeys(captured)))


def _captures(graph: Message) -> list[str]:
    """The names that a subgraph captures from its enclosing graphs."""
    nodes = _source_nodes(graph)
    own = {"", *(port.name for port in graph.input), *(n for node in nodes for n in node.outputs)}
    read = [name for node in nodes for name in (*node.inputs, *node.implicit)]
    return [name for name in (*read, *(port.name for port in graph.output)) if name not in own]
