"""What a reader function is told about the ONNX node that it lowers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.tensors import dtype_of
from graphwright.formats.protobuf import Message
from graphwright.formats.reading import Scope
from graphwright.formats.registry import Registry
from graphwright.graph import DType, Tensor, Weight
from graphwright.ops.builder import Builder

if TYPE_CHECKING:
    from graphwright.formats.onnx.reader import Frame

D = TypeVar("D")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Int = int  # OnnxNode has methods of these two names
Float = float

Reader = Callable[..., "Tensor | Sequence[Tensor | None]"]
"""`(b, node, *inputs)`. Give an optional input the default None. Raise Unsupported to refuse."""

READERS: Registry[tuple[str, str], Reader] = Registry(
    "graphwright.formats.onnx.read",
    *("shape", "elementwise", "slicing", "matmul", "activations", "reductions"),
    *("normalization", "convolution", "pooling", "indexing", "control"),
)

_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings"}
_FIELDS |= {11: "sparse_tensor", 13: "tp"}


def reads(*op_types: str, domain: str = "") -> Callable[[F], F]:
    def register(function: F) -> F:
        for op_type in op_types:
            READERS.add((domain, op_type), function)
        return function

    return register


class OnnxNode:
    """An attribute without a default is required. One that no reader asks for is refused."""

    def __init__(
        self, proto: Message, attributes: Mapping[str, Message], frame: Frame, scope: Scope
    ) -> None:
        self.op_type: str = proto.op_type
        self.outputs: Sequence[str] = proto.output
        self.opset = frame.opset(proto.domain)
        self.unread = set(attributes)
        self._attributes, self._frame, self._scope = attributes, frame, scope

    def wants(self, output: Int) -> bool:
        """Does the node list this optional output?"""
        return output < len(self.outputs) and bool(self.outputs[output])

    def has(self, name: str) -> bool:
        return name in self._attributes

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change the results."""
        self.unread.difference_update(names)

    def int(self, name: str, default: D | EllipsisType = ...) -> Int | D:
        return self._get(name, "i", default, int)

    def flag(self, name: str, default: bool = False) -> bool:
        return self._get(name, "i", default, bool)

    def float(self, name: str, default: D | EllipsisType = ...) -> Float | D:
        return self._get(name, "f", default, float)

    def string(self, name: str, default: D | EllipsisType = ...) -> str | D:
        return self._get(name, "s", default, _text)

    def choice(self, name: str, default: str, meanings: Mapping[str, D]) -> D:
        """What a string attribute's value stands for."""
        value = self.string(name, default)
        if value not in meanings:
            raise Unsupported(f"{name} is {value!r}, which is none of {', '.join(meanings)}")
        return meanings[value]

    def ints(self, name: str, default: D | EllipsisType = ...) -> tuple[Int, ...] | D:
        return self._get(name, "ints", default, tuple)

    def floats(self, name: str, default: D | EllipsisType = ...) -> tuple[Float, ...] | D:
        return self._get(name, "floats", default, tuple)

    def strings(self, name: str, default: D | EllipsisType = ...) -> tuple[str, ...] | D:
        return self._get(name, "strings", default, lambda values: tuple(map(_text, values)))

    def dtype(self, name: str, default: D | EllipsisType = ...) -> DType | D:
        return self._get(name, "i", default, dtype_of)

    def tensor(self, name: str, default: D | EllipsisType = ...) -> Weight | D:
        return self._get(name, "t", default, self._frame.tensors.weight)

    def sparse_tensor(self, name: str) -> Weight:
        return self._get(name, "sparse_tensor", ..., self._frame.tensors.densified)

    def message(self, name: str, field: str) -> Message:
        """A graph (`g`) or a type (`tp`), as it is in the file."""
        return self._get(name, field, ..., lambda message: message)

    def body(self, name: str, b: Builder, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Lower a graph attribute with `b`, and return its outputs."""
        return self._frame.lower_graph(b, self.message(name, "g"), inputs, self._scope)

    def _get(
        self, name: str, field: str, default: D | EllipsisType, read: Callable[..., T]
    ) -> T | D:
        attribute = self._attributes.get(name)
        if attribute is None:
            if default is ...:
                raise InvalidModel(f"the attribute {name!r} is missing")
            return default
        if attribute.type and _FIELDS.get(attribute.type) != field:
            raise InvalidModel(f"the attribute {name!r} has the wrong type")
        self.unread.discard(name)
        return read(getattr(attribute, field))


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")
