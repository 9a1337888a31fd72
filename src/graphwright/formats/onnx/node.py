"""The ONNX reader table, and the view of a NodeProto that readers receive."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, TypeVar

from graphwright.errors import InvalidModel
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.operators import Operators
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.tensors import TensorDecoder, dtype_of
from graphwright.graph import Tensor, Weight
from graphwright.ops.builder import Builder

D = TypeVar("D")
ConvertGraph = Callable[[Builder, Message, Sequence[Tensor]], list[Tensor]]

OPERATORS = Operators("graphwright.formats.onnx.read")
reads = OPERATORS.reads

_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}
_FIELDS |= {11: "sparse_tensor", 13: "tp"}


class OnnxNode(NodeView):
    def __init__(
        self,
        proto: Message,
        attributes: Mapping[str, Message],
        opset: int,
        tensors: TensorDecoder,
        convert_graph: ConvertGraph,
    ) -> None:
        super().__init__(proto.op_type, attributes, proto.output)
        self.opset = opset
        self._attributes, self._tensors, self._convert_graph = attributes, tensors, convert_graph

    def tensor(self, name: str, default: D | EllipsisType = ...) -> Weight | D:
        if not self.has(name) and default is not ...:
            return default
        return self._tensors.weight(self.message(name, "t"))

    def sparse_tensor(self, name: str) -> Weight:
        return self._tensors.densified(self.message(name, "sparse_tensor"))

    def message(self, name: str, field: str) -> Message:
        """An attribute's raw protobuf field, such as a graph (`g`) or a type (`tp`)."""
        return self._get(name, field, ...)

    def body(self, name: str, b: Builder, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Import a graph attribute with `b`, and return its outputs."""
        return self._convert_graph(b, self.message(name, "g"), inputs)

    def _decode(self, name: str, kind: str) -> object:
        attribute = self._attributes[name]
        field, convert = _DECODERS.get(kind, (kind, lambda message: message))
        if attribute.type and _FIELDS.get(attribute.type) != field:
            raise InvalidModel(f"the attribute {name!r} has the wrong type")
        return convert(getattr(attribute, field))


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


_DECODERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "int": ("i", int),
    "flag": ("i", bool),
    "dtype": ("i", dtype_of),
    "float": ("f", float),
    "string": ("s", _text),
    "ints": ("ints", tuple),
    "floats": ("floats", tuple),
    "strings": ("strings", lambda values: tuple(map(_text, values))),
}
