"""What a reader function is told about the ONNX node that it lowers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeVar

from graphwright.errors import InvalidModel
from graphwright.formats.importing.attributes import Attributes
from graphwright.formats.importing.attributes import Reader as Reader
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.tensors import dtype_of
from graphwright.formats.registry import Registry
from graphwright.graph import Tensor, Weight
from graphwright.ops.builder import Builder

if TYPE_CHECKING:
    from graphwright.formats.onnx.reader import Frame

D = TypeVar("D")
F = TypeVar("F", bound=Callable[..., Any])

READERS: Registry[tuple[str, str], Reader] = Registry(
    "graphwright.formats.onnx.read", lambda key: ".".join(filter(None, key))
)

_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}
_FIELDS |= {11: "sparse_tensor", 13: "tp"}


def reads(*op_types: str, domain: str = "") -> Callable[[F], F]:
    def register(function: F) -> F:
        for op_type in op_types:
            READERS.add((domain, op_type), function)
        return function

    return register


class OnnxNode(Attributes):
    def __init__(
        self, proto: Message, attributes: Mapping[str, Message], frame: Frame, scope: Scope
    ) -> None:
        super().__init__(attributes)
        self.op_type: str = proto.op_type
        self.outputs: Sequence[str] = proto.output
        self.opset = frame.opset(proto.domain)
        self._attributes, self._frame, self._scope = attributes, frame, scope

    def wants(self, output: int) -> bool:
        """Does the node list this optional output?"""
        return output < len(self.outputs) and bool(self.outputs[output])

    def tensor(self, name: str, default: D | EllipsisType = ...) -> Weight | D:
        if not self.has(name) and default is not ...:
            return default
        return self._frame.tensors.weight(self.message(name, "t"))

    def sparse_tensor(self, name: str) -> Weight:
        return self._frame.tensors.densified(self.message(name, "sparse_tensor"))

    def message(self, name: str, field: str) -> Message:
        """A graph (`g`) or a type (`tp`), as it is in the file."""
        return self._get(name, field, ...)

    def body(self, name: str, b: Builder, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Lower a graph attribute with `b`, and return its outputs."""
        return self._frame.lower_graph(b, self.message(name, "g"), inputs, self._scope)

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
