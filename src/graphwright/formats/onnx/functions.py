"""ONNX functions: model-local ones, and the function bodies of standard ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.schema import SCHEMA, TYPE_CODES
from graphwright.graph import Tensor

EXPANSION_LIMIT = 2_000_000  # nodes, once all calls are inlined
DEPTH_LIMIT = 64  # nesting depth of calls and subgraphs

_Key = tuple[str, str, str]
_Extent = tuple[int, int]  # how many nodes, and how many levels


class Functions:
    def __init__(self, functions: Iterable[Message], graph: Message) -> None:
        self._local = {_key(f.domain, f.name, f.overload): f for f in functions}
        self._measures: dict[_Key, _Extent | None] = {}
        if self._local:
            self._measure(graph.node, 0)

    def local(self, domain: str, node: Message) -> Message | None:
        return self._local.get((domain, node.op_type, node.overload)) if self._local else None

    def standard(
        self, domain: str, node: Message, opset: int, inputs: Sequence[Tensor | None]
    ) -> Message | None:
        if domain and not domain.startswith("ai.onnx."):
            return None
        from onnx import defs  # slow to import, so only for ops without a reader

        try:
            schema = defs.get_schema(node.op_type, opset, domain)
        except defs.SchemaError:
            return None
        if schema.has_context_dependent_function:
            version = max(v for v in schema.context_dependent_function_opset_versions if v <= opset)
            types = [_type_of(tensor).SerializeToString() for tensor in inputs]
            body = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        elif schema.has_function:
            versions = schema.function_opset_versions
            body = schema.get_function_with_opset_version(
                max(versions, key=lambda v: (v <= opset, v))
            )
        else:
            return None
        function = SCHEMA.parse("FunctionProto", body)
        for attribute in schema.attributes.values():
            if attribute.default_value.name:
                function.attribute_proto.add().ParseFromString(
                    attribute.default_value.SerializeToString()
                )
        return function if function.node else None

    def _measure(self, nodes: Iterable[Message], depth: int) -> _Extent:
        """The node count and nesting depth after inlining. Raises if either is over its limit."""
        size = height = 0
        for node in nodes if depth <= DEPTH_LIMIT else ():
            key = _key(node.domain, node.op_type, node.overload)
            count, levels = self._bodies(node.attribute, depth)
            if key in self._local:
                if key not in self._measures:
                    self._measures[key], function = None, self._local[key]
                    defaults = self._bodies(function.attribute_proto, depth)
                    self._measures[key] = _called(self._measure(function.node, depth + 1), defaults)
                if (measure := self._measures[key]) is None:
                    raise InvalidModel(f"the function {node.op_type!r} calls itself")
                count, levels = _called((measure[0], measure[1] + 1), (count, levels))
            size, height = size + 1 + count, max(height, levels)
        if depth + height > DEPTH_LIMIT:
            raise Unsupported(f"its functions are nested too deeply; the limit is {DEPTH_LIMIT}")
        if size > EXPANSION_LIMIT:
            raise Unsupported(f"its functions expand to over {EXPANSION_LIMIT} nodes")
        return size, height

    def _bodies(self, attributes: Iterable[Message], depth: int) -> _Extent:
        inner = [self._measure(a.g.node, depth + 1) for a in attributes if a.HasField("g")]
        return sum(size for size, _ in inner), max((height + 1 for _, height in inner), default=0)


def _called(function: _Extent, bodies: _Extent) -> _Extent:
    """An upper bound for a call: every node of the function may use its subgraph arguments."""
    return function[0] * (1 + bodies[0]), function[1] + bodies[1]


def _key(domain: str, name: str, overload: str) -> _Key:
    return "" if domain == "ai.onnx" else domain, name, overload


def _type_of(tensor: Tensor | None) -> Message:
    type_ = SCHEMA["TypeProto"]()
    if tensor is not None and tensor.dtype in TYPE_CODES:
        type_.tensor_type.elem_type = TYPE_CODES[tensor.dtype]
        if tensor.shape is not None:
            type_.tensor_type.shape.SetInParent()
        for dim in tensor.shape or ():
            type_.tensor_type.shape.dim.add(dim_value=dim if isinstance(dim, int) else None)
    return type_
