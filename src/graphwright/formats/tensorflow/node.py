"""The view of a TensorFlow node that readers get, and the registry of readers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphwright.errors import InvalidModel
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.operators import Operators
from graphwright.formats.tensorflow.context import Context
from graphwright.formats.tensorflow.operations import Operation
from graphwright.formats.tensorflow.tensors import (
    PartialShape,
    dtype_of,
    shape_of,
    text_of,
    weight_of,
)
from graphwright.graph import Weight

OPERATORS = Operators("graphwright.formats.tensorflow.read")
reads = OPERATORS.reads
"""Registers a reader. It may omit the outputs that have no consumer.

An op with no output or several must also be listed in `ports.py`.
"""

# These attributes, and most that start with T, only repeat the inputs' types and count.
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


class TfNode(NodeView):
    """A node's attributes. Readers must pass TensorFlow's defaults, which SavedModels strip."""

    def __init__(self, operation: Operation, context: Context) -> None:
        super().__init__(operation.kind, operation.payload, operation.outputs)
        self.operation, self.context = operation, context
        self.unread = {
            name
            for name in self.unread - _DESCRIPTIVE
            if name[:1] not in "_T" or name in _NOT_DESCRIPTIVE
        }

    def shape(self, name: str) -> PartialShape:
        shape: PartialShape = self._get(name, "shape", None)
        return shape

    def tensor(self, name: str) -> Weight:
        return weight_of(self._get(name, "tensor", ...), self.context.file)

    def _decode(self, name: str, kind: str) -> object:
        attribute, (field, decode) = self.operation.payload[name], _DECODERS[kind]
        if not attribute.HasField(field) and attribute.ByteSize():
            raise InvalidModel(f"the attribute {name!r} has the wrong type")
        return decode(getattr(attribute, field))
