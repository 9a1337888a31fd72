"""Nodes as IR layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from graphwright.formats.exporting.lowering import Lowerers
from graphwright.graph import DType, Effect, Fact, Graph, Tensor
from graphwright.ops.opaque import Opaque
from graphwright.record import Record
from graphwright.rewrite import Rewriter

FORMAT = "IR"
WRITERS = Lowerers("graphwright.formats.ir.write")
writes = WRITERS.register

LayerInput: TypeAlias = Tensor | int | Sequence[int]  # numbers become an i64 constant


class PortLink(Record):
    """Ties a layer's input or output to its body's, each by index. -1 is no port of the layer."""

    outer: int
    inner: int
    details: Mapping[str, object] = {}


class BodyLinks(Record):
    """How a layer is wired to one body. `prefix` starts the XML tags, as in `then_body`."""

    inputs: Sequence[PortLink]
    outputs: Sequence[PortLink]
    back_edges: Sequence[tuple[int, int]] | None = None  # from a body output to a body input
    prefix: str = ""


class Layer(Opaque):
    """`attributes` are those of the `data` element."""

    links: tuple[BodyLinks, ...] = ()  # one for each of `graphs`
    rt_info: Sequence[Mapping[str, str]] = ()  # its own; those of the source are added


class LayerBuilder(Rewriter):
    """Name the oldest version of a layer that has the right meaning."""

    def layer(
        self, kind: str, opset: int | str, /, *inputs: LayerInput, **data: Any
    ) -> Sequence[Tensor]:
        """Make the root this layer, which has exactly the root's outputs. Return the result.

        `opset` is a number, or the name of a custom one.
        """
        return self.layer_with_bodies(kind, opset, inputs, (), (), **data)

    def from_fields(self, opset: int, *inputs: LayerInput) -> Sequence[Tensor]:
        """Make the root the layer of its op's name, with the op's fields as attributes."""
        op = self.root.op
        data = dict(zip(op.fields, op.field_values(), strict=True))
        return self.layer(op.kind, opset, *inputs, **data)

    def layer_with_bodies(
        self,
        kind: str,
        opset: int | str,
        inputs: Sequence[LayerInput],
        bodies: Sequence[Graph],
        links: Sequence[BodyLinks],
        /,
        **data: Any,
    ) -> Sequence[Tensor]:
        facts = tuple([tensor.fact for tensor in self.root.outputs])
        version = opset if isinstance(opset, str) else f"opset{opset}"
        op = Layer(FORMAT, kind, version, data, facts, tuple(bodies), links=tuple(links))
        if self.root.op.effect is Effect.STATEFUL:
            op = op.replace(stateful=True)
        return self.become(op, *map(self._tensor, inputs))

    def emit(
        self,
        kind: str,
        opset: int,
        inputs: Sequence[LayerInput],
        facts: Sequence[Fact],
        /,
        **data: Any,
    ) -> list[Tensor]:
        """Add a layer beside the root, with outputs of these facts."""
        op = Layer(FORMAT, kind, f"opset{opset}", data, tuple(facts))
        return self.node(op, *map(self._tensor, inputs)).outputs

    def _tensor(self, value: LayerInput) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value, DType.i64)
