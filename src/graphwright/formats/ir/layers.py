"""The op that represents an IR layer, and the builder that lowers nodes to layers."""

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
    """A port map entry: links a layer's port (`outer`) to a body's input or output (`inner`).

    Both are indices. `outer` is -1 if the entry has no port on the layer.
    """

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
    """An IR layer. `attributes` are those of its `data` element."""

    links: tuple[BodyLinks, ...] = ()  # one for each of `graphs`
    rt_info: Sequence[Mapping[str, str]] = ()  # written along with the source layer's rt_info


class LayerBuilder(Rewriter):
    """Lowers nodes to IR layers. Give each layer the oldest opset with the needed semantics."""

    def layer(
        self, kind: str, opset: int | str, /, *inputs: LayerInput, **data: Any
    ) -> Sequence[Tensor]:
        """Replace the root with a layer that has exactly the root's outputs, and return those.

        `opset` is a number, or the name of a custom opset.
        """
        return self.layer_with_bodies(kind, opset, inputs, (), (), **data)

    def from_fields(self, opset: int, *inputs: LayerInput) -> Sequence[Tensor]:
        """Replace the root with the layer named like its op, with the op's fields as attributes."""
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
        """Add a layer without replacing the root. `facts` describe its outputs."""
        op = Layer(FORMAT, kind, f"opset{opset}", data, tuple(facts))
        return self.node(op, *map(self._tensor, inputs)).outputs

    def _tensor(self, value: LayerInput) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value, DType.i64)
