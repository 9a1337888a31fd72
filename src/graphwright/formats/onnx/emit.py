"""The builder and writer table that lower our ops to ONNX nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphwright.errors import Unsupported
from graphwright.formats.exporting.lowering import Lowerer, Lowerers
from graphwright.formats.onnx.opsets import FIRST_OPSET
from graphwright.formats.onnx.schema import OLDEST_OPSET
from graphwright.graph import DType, Effect, Fact, Graph, Op, Tensor
from graphwright.ops.opaque import Opaque
from graphwright.record import Record
from graphwright.rewrite import Rewriter

FORMAT = "ONNX"

NodeInput: TypeAlias = Tensor | int | Sequence[int] | None  # numbers become an i64 constant

_NO_OUTPUT = Fact(DType.dynamic, None)


class OnnxLowerers(Lowerers):
    def __init__(self, package: str) -> None:
        super().__init__(package)
        self._availability: dict[type[Op], tuple[int | None, str | None]] = {}

    def register(
        self, *kinds: type[Op], since: int | None = None, domain: str | None = None
    ) -> Callable[[Lowerer], Lowerer]:
        """Register a writer, available from opset `since` or when the source uses `domain`.

        With neither, it is always available. A composite whose writer is unavailable is decomposed,
        and never fused.
        """
        first = OLDEST_OPSET if since is None and domain is None else since
        self._availability.update(dict.fromkeys(kinds, (first, domain)))
        return super().register(*kinds)

    def is_available(self, kind: type[Op], opset: int, domains: Container[str]) -> bool:
        self.get(kind)  # imports the writer's module, which registers its availability
        since, domain = self._availability.get(kind, (OLDEST_OPSET, None))
        return (since is not None and since <= opset) or (domain is not None and domain in domains)


WRITERS = OnnxLowerers("graphwright.formats.onnx.write")
writes = WRITERS.register


class GraphAttribute(NamedTuple):
    """A subgraph attribute. Its last inputs are not written: they refer to `captures` by name."""

    graph: Graph
    captures: Sequence[Tensor] = ()


class BodyLink(Record):
    """An attribute value that refers to one of the node's subgraphs."""

    index: int  # in `graphs`
    captures: range  # positions among the node's inputs


class OnnxOp(Opaque):
    """A lowered ONNX node. Its `arity` ONNX inputs come first, then its subgraphs' captures."""

    arity: int = 0
    omitted: tuple[int, ...] = ()  # optional outputs that are not asked for


class OnnxBuilder(Rewriter):
    """Builds ONNX nodes. Prefix a non-standard op with its domain, as in `com.microsoft.Gelu`.

    An attribute is a number, a string, a DType, a Weight, a Fact (for a type), a GraphAttribute, or
    a sequence of numbers or strings. One that is None is left out. An op that is newer than the
    opset raises Unsupported.
    """

    def __init__(self, graph: Graph, opset: int, domains: Container[str] = ()) -> None:
        super().__init__(graph)
        self.opset = opset
        self.domains = domains  # non-standard domains the source uses; no others are written

    def onnx(self, kind: str, /, *inputs: NodeInput, **attributes: Any) -> Sequence[Tensor]:
        """Turn the root into an ONNX node with the same outputs. A writer returns the result."""
        op, operands = self._prepare(kind, inputs, [t.fact for t in self.root.outputs], attributes)
        if self.root.op.effect is Effect.STATEFUL:
            op = op.replace(stateful=True)
        return self.become(op, *operands)

    def emit(
        self,
        kind: str,
        inputs: Sequence[NodeInput],
        facts: Sequence[Fact | None],
        /,
        **attributes: Any,
    ) -> list[Tensor]:
        """Add an extra ONNX node whose outputs have these facts. None omits an output."""
        op, operands = self._prepare(kind, inputs, facts, attributes)
        return self.node(op, *operands).outputs

    def within(self, body: Graph) -> OnnxBuilder:
        """A builder that adds to a body."""
        builder = OnnxBuilder(body, self.opset, self.domains)
        builder.origin = self.origin
        return builder

    def needs(self, opset: int, what: str) -> None:
        """Raise Unsupported for `what` if the target opset is older than `opset`."""
        if self.opset < opset:
            raise Unsupported(
                f"{what} needs opset {opset}, but this is opset {self.opset}",
                f"Try --opset {max(opset, 13)}",
            )

    def _prepare(
        self,
        kind: str,
        inputs: Sequence[NodeInput],
        facts: Sequence[Fact | None],
        attributes: Mapping[str, Any],
    ) -> tuple[OnnxOp, list[Tensor | None]]:
        domain, _, name = kind.rpartition(".")
        if not domain:
            self.needs(FIRST_OPSET.get(name, OLDEST_OPSET), name)
        elif domain not in self.domains:
            raise Unsupported(f"{name} is in the domain {domain!r}, which the source does not use")
        operands = [
            x if x is None or isinstance(x, Tensor) else self.constant(x, DType.i64) for x in inputs
        ]
        kept = {key: value for key, value in attributes.items() if value is not None}
        graphs: list[Graph] = []
        for key, value in kept.items():
            if isinstance(value, GraphAttribute):
                captures = range(len(operands), len(operands) + len(value.captures))
                kept[key] = BodyLink(len(graphs), captures)
                graphs.append(value.graph)
                operands += value.captures
        outputs = tuple([fact or _NO_OUTPUT for fact in facts])
        omitted = tuple([index for index, fact in enumerate(facts) if fact is None])
        op = OnnxOp(
            FORMAT, name, domain, kept, outputs, tuple(graphs), arity=len(inputs), omitted=omitted
        )
        return op, operands
