"""What a reader function is told about the TensorFlow node that it lowers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.attributes import Attributes, Reader
from graphwright.formats.registry import Registry
from graphwright.formats.tensorflow.operations import Operation
from graphwright.formats.tensorflow.tensors import (
    PartialShape,
    dtype_of,
    shape_of,
    text_of,
    weight_of,
)
from graphwright.graph import Tensor, Weight

if TYPE_CHECKING:
    from graphwright.formats.tensorflow.frame import Frame

F = TypeVar("F", bound=Callable[..., Any])

READERS: Registry[str, Reader] = Registry("graphwright.formats.tensorflow.read")

# These, and most that start with T, tell the types and the number of the inputs, as the inputs do.
_DESCRIPTIVE = frozenset({"N", "U", "SrcT", "Index", "shape_type"})
_NOT_DESCRIPTIVE = frozenset({"Tout", "Toutput", "Truncate"})

_DECODERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "int": ("i", int),
    "flag": ("b", bool),
    "float": ("f", float),
    "string": ("s", text_of),
    "dtype": ("type", dtype_of),
    "shape": ("shape", shape_of),
    "tensor": ("tensor", lambda tensor: tensor),
    "ints": ("list", lambda values: tuple(values.i)),
    "floats": ("list", lambda values: tuple(values.f)),
    "strings": ("list", lambda values: tuple(map(text_of, values.s))),
}


def reads(*op_types: str) -> Callable[[F], F]:
    """Register `(b, node, *inputs)`. It may leave out the outputs that the node does not want.

    An op with other than one output must also be listed in `ports.py`.
    """

    def register(function: F) -> F:
        for op_type in op_types:
            READERS.add(op_type, function)
        return function

    return register


def known_ints(tensor: Tensor, what: str) -> tuple[int, ...]:
    """An input that TensorFlow may compute, but that we must know."""
    values = tensor.fact.ints
    if values is None:
        raise Unsupported(f"its {what} must be constant")
    return values


def known_int(tensor: Tensor, what: str) -> int:
    (value,) = known_ints(tensor, what)
    return value


class TfNode(Attributes):
    """A SavedModel leaves out every attribute that has its default, so give TensorFlow's own."""

    def __init__(self, operation: Operation, frame: Frame) -> None:
        super().__init__(operation.payload)
        self.op_type = operation.kind
        self.operation, self.frame = operation, frame
        self.unread = {
            name
            for name in self.unread - _DESCRIPTIVE
            if name[:1] not in "_T" or name in _NOT_DESCRIPTIVE
        }

    def wants(self, output: int) -> bool:
        """Does anything read this output?"""
        outputs = self.operation.outputs
        return output < len(outputs) and bool(outputs[output])

    def shape(self, name: str) -> PartialShape:
        shape: PartialShape = self._get(name, "shape", None)
        return shape

    def tensor(self, name: str) -> Weight:
        return weight_of(self._get(name, "tensor", ...), self.frame.file)

    def _decode(self, name: str, kind: str) -> object:
        attribute, (field, decode) = self.operation.payload[name], _DECODERS[kind]
        if not attribute.HasField(field) and attribute.ByteSize():
            raise InvalidModel(f"the attribute {name!r} has the wrong type")
        return decode(getattr(attribute, field))
