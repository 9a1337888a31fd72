"""Building the ModelProto of a lowered model, without its large weights."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.names import Names
from graphwright.formats.onnx.annotations import annotated_nodes, copy_notes, restore_ports
from graphwright.formats.onnx.emit import FORMAT, BodyLink, OnnxOp
from graphwright.formats.onnx.opsets import FIRST_IR_VERSION, ir_version_of
from graphwright.formats.onnx.schema import SCHEMA
from graphwright.formats.onnx.values import GRAPH, Types, embed, has_type, set_attribute
from graphwright.graph import (
    ABSENT,
    Constant,
    DType,
    Fact,
    Graph,
    Model,
    Node,
    Origin,
    Tensor,
    Weight,
)
from graphwright.ops.opaque import Opaque
from graphwright.version import __version__

_LARGE = 1024  # bytes


class Document:
    """A ModelProto, `proto`, and the large top-level initialisers left out of it, `weights`."""

    def __init__(self, model: Model, opset: int, domains: Mapping[str, int]) -> None:
        graph, nodes = model.graph, list(model.graph.walk())
        self.opset = opset
        self.proto: Message = SCHEMA["ModelProto"]()
        self.weights: dict[str, Weight] = {}
        self.names = Names(name for node in nodes for t in node.outputs for name in t.names)
        self.domains = {"": opset}
        self.source: Message = model.format_data.get(FORMAT) or SCHEMA["ModelProto"]()
        self._top, self._source_domains = graph, domains
        self._named_origins = _named_origins(graph)
        self._node_names = Names(origin.name for origin in self._named_origins.values())
        self._hoisted: dict[Weight, str] = {}
        self._annotated = annotated_nodes(self.source.graph)
        shapes = (parameter.declared.shape or () for parameter in graph.parameters)
        symbols = dims.symbols_of(*(dim for shape in shapes for dim in shape))
        self._types = Types({symbol.label for symbol in symbols if symbol.label})
        self._write_main(graph, self.proto.graph)
        self._write_header(model)

    def _write_header(self, model: Model) -> None:
        proto, source = self.proto, self.source
        proto.producer_name, proto.producer_version = "graphwright", __version__
        proto.graph.name = model.name
        copy_notes(source.graph, proto.graph)
        for field, value in source.ListFields():
            if field.name in ("domain", "model_version", "doc_string"):
                setattr(proto, field.name, value)
        for key, value in model.metadata.items():
            proto.metadata_props.add(key=key, value=value)
        for domain, version in sorted(self.domains.items()):
            proto.opset_import.add(domain=domain, version=version)
        versions = [FIRST_IR_VERSION.get(dtype, 0) for dtype in self._types.used]
        if proto.functions:
            versions.append(source.ir_version)
        proto.ir_version = max([ir_version_of(self.opset), *versions])

    def _write_main(self, graph: Graph, proto: Message) -> None:
        scope = {ABSENT: ""}
        for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
            scope[tensor] = self.names.claim(parameter.name or "input")
            self._declare(proto.input, scope[tensor], parameter.declared)
        inputs = set(scope.values())
        outputs = [
            n if n in inputs else self.names.claim(n or "output") for n in graph.output_names
        ]
        for tensor, name in zip(graph.outputs, outputs, strict=True):
            if name in inputs and scope.get(tensor) != name:
                raise Unsupported(f"an input and a different output are both named {name!r}")
        self._write_nodes(graph, proto, scope, outputs)
        restore_ports(self.source.graph, proto)

    def _write_body(self, graph: Graph, proto: Message, captures: list[str]) -> None:
        own = len(graph.inputs) - len(captures)
        scope = {ABSENT: "", **dict(zip(graph.inputs[own:], captures, strict=True))}
        for tensor in graph.inputs[:own]:
            scope[tensor] = self._name(tensor, "body_input")
            self._declare(proto.input, scope[tensor], tensor.fact)
        outputs = [self.names.fresh("body_output") for _ in graph.results]
        self._write_nodes(graph, proto, scope, outputs)

    def _write_nodes(
        self, graph: Graph, proto: Message, scope: dict[Tensor, str], outputs: list[str]
    ) -> None:
        output_names = dict(reversed(list(zip(graph.outputs, outputs, strict=True))))
        for node in _in_order(graph):
            if isinstance(node.op, Constant):
                tensor = node.output
                scope[tensor] = self._write_constant(
                    tensor, node.op, proto, output_names.get(tensor)
                )
            elif isinstance(node.op, Opaque):
                self._write_node(node, node.op, proto, scope, output_names)
        for tensor, name in zip(graph.outputs, outputs, strict=True):
            if scope[tensor] != name:
                copy = self._node_names.fresh("Identity")
                proto.node.add(name=copy, op_type="Identity", input=[scope[tensor]], output=[name])
            self._declare(proto.output, name, tensor.fact)

    def _write_constant(
        self, tensor: Tensor, op: Constant, proto: Message, output_name: str | None
    ) -> str:
        weight = op.weight
        self._types.used.add(weight.dtype)
        if weight.nbytes < _LARGE or weight.dtype is DType.string:
            name = output_name or self._name(tensor, "constant")
            embed(proto.initializer.add(name=name), weight)
            return name
        if weight not in self._hoisted:
            is_top = tensor.producer.graph is self._top
            name = output_name if output_name and is_top else self._name(tensor, "weight")
            self._hoisted[weight], self.weights[name] = name, weight
        return self._hoisted[weight]

    def _write_node(
        self,
        node: Node,
        op: Opaque,
        graph: Message,
        scope: dict[Tensor, str],
        output_names: Mapping[Tensor, str],
    ) -> None:
        origin = self._named_origins.get(node)
        name = self._node_names.claim(origin.name) if origin else self._node_names.fresh(op.type)
        inputs = [scope[tensor] for tensor in node.inputs]
        omitted = op.omitted if isinstance(op, OnnxOp) else _unnamed_outputs(node)
        for index, tensor in enumerate(node.outputs):
            if index in omitted:
                scope[tensor] = ""
            elif tensor in output_names:
                scope[tensor] = output_names[tensor]
            else:
                scope[tensor] = self._name(tensor, f"{name}_output")
                if has_type(tensor.fact):
                    self._declare(graph.value_info, scope[tensor], tensor.fact)
        outputs = _trimmed([scope[tensor] for tensor in node.outputs])
        proto = graph.node.add(name=name, op_type=op.type, output=outputs)
        if op.version:
            proto.domain = op.version
            self.domains.setdefault(op.version, self._source_domains.get(op.version, 1))
        if origin and origin.name in self._annotated:
            copy_notes(self._annotated[origin.name], proto)
        if not isinstance(op, OnnxOp):
            from graphwright.formats.onnx.passthrough import write_passthrough

            write_passthrough(op, inputs, proto, self)
            return
        proto.input.extend(_trimmed(inputs[: op.arity]))
        for key, value in sorted(op.attributes.items()):
            attribute = proto.attribute.add(name=key)
            if isinstance(value, BodyLink):
                attribute.type, attribute.g.name = GRAPH, key
                captures = [inputs[index] for index in value.captures]
                self._write_body(op.graphs[value.index], attribute.g, captures)
            else:
                set_attribute(attribute, value, self._types)

    def _name(self, tensor: Tensor, stem: str) -> str:
        return self.names.claim(tensor.names[0]) if tensor.names else self.names.fresh(stem)

    def _declare(self, ports: Message, name: str, fact: Fact) -> None:
        port = ports.add(name=name)
        if has_type(fact):
            self._types.write(port.type, fact)


def _in_order(graph: Graph) -> list[Node]:
    """A topological order that depends only on the edges, so that re-converting is stable."""
    return graph.ordered([tensor.producer for tensor in graph.outputs])


def _named_origins(graph: Graph) -> dict[Node, Origin]:
    """Pick the node that keeps each source node's name: the last one built from it.

    Unnamed nodes whose values are known, such as shape arithmetic, are skipped: they are often
    rebuilt.
    """
    computing = [node for node in _in_order(graph) if isinstance(node.op, Opaque)]
    lasting = [node for node in computing if all(t.fact.values is None for t in node.outputs)]
    named = [node for node in computing if any(tensor.names for tensor in node.outputs)]
    last = {node.origin: node for node in (*lasting, *named)}
    origins = {node: origin for origin, node in last.items() if origin and origin.name}
    for body in (body for node in computing for body in node.op.bodies):
        origins |= _named_origins(body)
    return origins


def _unnamed_outputs(node: Node) -> list[int]:
    """The indices of the outputs that a passed-through node omits."""
    given = node.op.attributes.get("outputs") if isinstance(node.op, Opaque) else None
    return [index for index, name in enumerate(given or ()) if not name]


def _trimmed(names: list[str]) -> list[str]:
    while names and not names[-1]:
        names.pop()
    return names
