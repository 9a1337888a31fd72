"""A call as its reader sees it, and the table of readers.

A reader is `(b, node, first, ...)`, and its parameters mirror the op's schema. The first argument
goes by position, and the others by their names; `self` and `input` are `x`. The file leaves out
arguments that have their default, so the reader states it. The annotations are checked: see
`binding.py`. A reader is registered as `op` for all overloads, or as `op.overload` for one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from graphwright.errors import InvalidModel
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.operators import Operators
from graphwright.formats.pytorch.program import Body, Call, Meta, refs_in
from graphwright.graph import DType, Origin, Tensor
from graphwright.ops.builder import Builder

OPERATORS = Operators("graphwright.formats.pytorch.read")
reads = OPERATORS.reads

HALF_TYPES = frozenset({DType.f16, DType.bf16})
_ATTRIBUTE_TYPES: dict[str, Any] = {
    "int": int,
    "flag": int,
    "float": int | float,
    "string": str,
    "dtype": DType,
}


def computed_type(dtype: DType) -> DType:
    """Half-precision tensors are stored as they are, and computed in f32."""
    return DType.f32 if dtype in HALF_TYPES else dtype


def as_computed(b: Builder, x: Tensor) -> Tensor:
    return b.cast(x, computed_type(x.dtype))


class Context(Protocol):
    """What a node needs of the importer."""

    notes: dict[str, Origin]

    def inline(self, b: Builder, body: Body, inputs: Sequence[Tensor]) -> list[Tensor]: ...


class TorchNode(NodeView):
    """An extension's reader gets the tensors by position, and the rest as attributes."""

    def __init__(
        self,
        call: Call,
        scope: Mapping[str, Tensor],
        importer: Context,
        outputs: Sequence[str],
    ) -> None:
        pairs = zip(call.names, call.args, strict=True)
        given = (name for name, arg in pairs if name and arg is not None and not any(refs_in(arg)))
        super().__init__(call.op, given, outputs)
        self.call, self.scope, self._importer = call, scope, importer
        self.metas: dict[Tensor, Meta] = {}  # what tracing recorded of each tensor argument

    @property
    def traced_input(self) -> Meta:
        """What tracing recorded of the first tensor argument."""
        return self.call.inputs[0].meta

    @property
    def traced_result(self) -> Meta:
        """What tracing recorded of the first result."""
        for ref in self.call.outputs:
            if ref:
                return ref.meta
        raise InvalidModel("it has no result")

    @cached_property
    def result_type(self) -> DType:
        """The type that the first result is computed in, after torch's type promotion."""
        return computed_type(self.traced_result.dtype)

    def note(self, text: str) -> None:
        """Tell the user something in the conversion's summary. Each text is shown once."""
        self._importer.notes.setdefault(text, self.call.origin)

    def inline(self, b: Builder, body: Body, inputs: Sequence[Tensor]) -> list[Tensor]:
        return self._importer.inline(b, body, inputs)

    def _decode(self, name: str, kind: str) -> object:
        value, wanted = self.call.arg(name), _ATTRIBUTE_TYPES.get(kind.removesuffix("s"), ())
        items = value if kind.endswith("s") else (value,)
        if not isinstance(items, tuple) or not all(isinstance(item, wanted) for item in items):
            raise InvalidModel(f"its argument {name!r} is {value!r}, which is not of type {kind}")
        return value
