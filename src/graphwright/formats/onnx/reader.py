"""Reading an ONNX model: its graphs, their scopes, and functions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.attributes import call_reader, rollback
from graphwright.formats.importing.cutting import Scope, build_model, declared_fact, lower_node
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode, schedule
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.functions import Functions
from graphwright.formats.onnx.node import READERS, OnnxNode
from graphwright.formats.onnx.schema import NEWEST_OPSET, OLDEST_OPSET, SCHEMA
from graphwright.formats.onnx.tensors import Tensors, spec_of
from graphwright.formats.onnx.traversal import subgraphs
from graphwright.graph import Fact, Graph, Model, Origin, Tensor
from graphwright.graph.source_files import SourceFiles
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque

FORMAT = "ONNX"
_INITIALIZER, _SPARSE_INITIALIZER = "initializer", "sparse initializer"


def read_onnx(source: Path | bytes, request: Request, files: SourceFiles) -> Model:
    file = files.open(source) if isinstance(source, Path) else None
    proto = SCHEMA.parse("ModelProto", file if file else bytes(source))
    if not proto.HasField("graph") or not proto.opset_import:
        raise InvalidModel("the file is incomplete: an ONNX model needs a graph and an opset")
    graph, opsets = proto.graph, _opsets(proto)
    # The sizes that a file declares for inner tensors hold for its declared inputs alone.
    shaping = request.inputs, request.input_lists, request.shapes, request.resized
    trusts_sizes = not any(shaping) and not request.reshapeable
    tensors = Tensors(proto, file, files)
    frame = Frame(tensors, Functions(proto.functions, graph), opsets, {}, trusts_sizes)
    frame.declare(graph)
    weights = {tensor.name for tensor in graph.initializer}
    weights.update(sparse.values.name for sparse in graph.sparse_initializer)
    inputs = [spec_of(port.name, port.type) for port in graph.input if port.name not in weights]
    source_graph = SourceGraph(_source_nodes(graph), inputs, [port.name for port in graph.output])
    model = build_model(source_graph, request, frame.lower)
    model.name = graph.name or model.name
    model.metadata = {entry.key: entry.value for entry in proto.metadata_props}
    model.format_data[FORMAT] = proto
    return model


class Frame:
    """What nodes are read with: their opsets, and the attributes of the function they are in."""

    def __init__(
        self,
        tensors: Tensors,
        functions: Functions,
        opsets: Mapping[str, int],
        arguments: Mapping[str, Message],
        trusts_sizes: bool = False,
    ) -> None:
        self.tensors = tensors
        self._trusts_sizes = trusts_sizes
        self._functions, self._opsets, self._arguments = functions, opsets, arguments
        self._unindexed: list[Message] = []
        self._types: dict[str, Message] = {}

    def opset(self, domain: str) -> int:
        return self._opsets.get(_canonical(domain), 1)

    def declare(self, graph: Message) -> None:
        """Note the types that a graph declares. They are trusted only for unknown ops."""
        self._unindexed.append(graph)

    def lower(self, b: Builder, node: SourceNode[Message], scope: Scope) -> Sequence[Tensor | None]:
        proto = node.payload
        if node.origin.kind == _INITIALIZER:
            return [b.constant(self.tensors.weight(proto))]
        if node.origin.kind == _SPARSE_INITIALIZER:
            return [b.constant(self.tensors.densified(proto))]
        inputs = [scope[name] if name else None for name in node.inputs]
        attributes = self._attributes(proto)
        domain = _canonical(proto.domain)
        function = self._functions.local(domain, proto)
        reader = None if function else READERS.get((domain, proto.op_type))
        start = len(b.created)
        try:
            if reader:
                return call_reader(reader, b, OnnxNode(proto, attributes, self, scope), inputs)
            function = function or self._functions.standard(
                domain, proto, self.opset(domain), inputs
            )
            if function is None:
                raise Unsupported(UNKNOWN_OP)
            return self._inline(b, function, attributes, inputs, node.outputs)
        except Unsupported as error:
            rollback(b, start)
            b.origin = node.origin
            return self._opaque(b, node, attributes, scope, str(error).replace("\n", ". "))

    def lower_graph(
        self, b: Builder, graph: Message, inputs: Sequence[Tensor], outer: Scope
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
        return self._lower_all(b, nodes, [port.name for port in graph.output], scope)

    def _lower_all(
        self, b: Builder, nodes: Sequence[SourceNode[Message]], outputs: Sequence[str], scope: Scope
    ) -> list[Tensor]:
        origin = b.origin
        for node in schedule(nodes, outputs, scope):
            scope.update(lower_node(b, node, scope, self.lower))
        b.origin = origin
        return [scope[name] for name in outputs]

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
        frame = Frame(self.tensors, self._functions, opsets, ChainMap(dict(attributes), defaults))
        scope = {name: x for name, x in zip(function.input, inputs, strict=False) if x is not None}
        absent = set(function.input) - scope.keys()
        nodes = [_source_node(proto) for proto in function.node]
        for node in nodes:
            node.inputs = ["" if name in absent else name for name in node.inputs]
            node.origin = Origin(b.origin.name if b.origin else "", node.origin.kind)
        wanted = [own if name else "" for own, name in zip(function.output, outputs, strict=False)]
        frame._lower_all(b, nodes, [name for name in wanted if name], scope)
        return [scope.get(name) for name in wanted]

    def _attributes(self, proto: Message) -> dict[str, Message]:
        attributes = {}
        for attribute in proto.attribute:
            reference = attribute.ref_attr_name
            value = self._arguments.get(reference) if reference else attribute
            if value is not None:
                attributes[attribute.name] = value
        return attributes

    def _opaque(
        self,
        b: Builder,
        node: SourceNode[Message],
        attributes: Mapping[str, Message],
        scope: Scope,
        reason: str,
    ) -> list[Tensor]:
        """Its inputs are the node's own, then what its graph attributes capture, by name."""
        proto = node.payload
        facts = tuple(self._declared(b.graph, name) for name in node.outputs)
        details = {
            "attributes": attributes,
            "opset": self.opset(proto.domain),
            "captures": node.implicit,
            "outputs": node.outputs,
            "overload": proto.overload,
            "tensors": self.tensors,
        }
        op = Opaque(FORMAT, proto.op_type, _canonical(proto.domain), details, facts, reason=reason)
        names = (*node.inputs, *node.implicit)
        return b.node(op, *(scope[name] if name else None for name in names)).outputs

    def _declared(self, graph: Graph, name: str) -> Fact:
        for annotated in self._unindexed:
            self._types |= {p.name: p.type for p in (*annotated.value_info, *annotated.output)}
        self._unindexed.clear()
        spec = spec_of(name, self._types[name]) if name in self._types else InputSpec(name)
        if spec.shape is None:
            return declared_fact(graph.symbols, spec)
        # A name that an exporter gave a dim here is no proof that it equals any other.
        shape = [
            dim if isinstance(dim, int) and self._trusts_sizes else graph.symbols.fresh("n")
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
    if proto.op_type == "Constant" or not proto.attribute:  # most nodes, and none has a body
        return SourceNode(origin, proto.input[:], outputs, proto)
    captured = [name for graph in subgraphs(proto) for name in _captures(graph)]
    return SourceNode(origin, proto.input[:], outputs, proto, list(dict.fromkeys(captured)))


def _captures(graph: Message) -> list[str]:
    """The names that a body reads from the graphs around it."""
    nodes = _source_nodes(graph)
    own = {"", *(port.name for port in graph.input), *(n for node in nodes for n in node.outputs)}
    read = [name for node in nodes for name in (*node.inputs, *node.implicit)]
    return [name for name in (*read, *(port.name for port in graph.output)) if name not in own]
