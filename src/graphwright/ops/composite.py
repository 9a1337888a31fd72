"""The base class of ops that are defined by a decomposition into simpler ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphwright.dims import SymbolTable, highest
from graphwright.graph import DType, Fact, Graph, Inference, Node, Op, Tensor
from graphwright.graph.execution import Program

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_SMALL_STEP = 1 << 20  # elements


class Composite(Op, generic=True):
    """An op defined by its decomposition. It is decomposed only if the target lacks it.

    A subclass needs only `decompose`: `infer` and `evaluate` default to using it. Override them
    where that gives more precise facts, or where the op is so common that the speed matters.
    """

    def decompose(self, b: Builder, /, *inputs: Any, **_: Any) -> Tensor | Sequence[Tensor]:
        """Builds the same outputs from simpler ops. It may rely on the inputs' facts."""
        raise NotImplementedError

    def infer(self, ctx: Inference, /, *inputs: Any, **_: Any) -> Fact | Sequence[Fact]:
        graph = self.expansion(ctx.symbols, inputs)
        for node in graph.ordered(graph.results):
            ctx.requirements += node.requirements
        return [tensor.fact for tensor in graph.outputs]

    def evaluate(self, *inputs: Any, **_: Any) -> Any:
        graph = self.expansion(SymbolTable(), [None if x is None else _fact(x) for x in inputs])
        return tuple(Program(graph).run([x for x in inputs if x is not None]))

    @property
    def runs_expansion(self) -> bool:
        """Whether `evaluate` runs the decomposition, and so costs what its steps do."""
        return type(self).evaluate is Composite.evaluate

    def is_costly_for(self, *inputs: Fact | None) -> bool:
        if self.costly or not self.runs_expansion:
            return self.costly
        return any(map(_is_costly_step, self.expansion(SymbolTable(), inputs).walk()))

    def evaluate_if_cheap(self, *inputs: Fact | None) -> Any:
        if self.costly or not self.runs_expansion:
            return super().evaluate_if_cheap(*inputs)
        graph = self.expansion(SymbolTable(), inputs)
        if any(map(_is_costly_step, graph.walk())):
            return None
        return tuple(Program(graph).run([x.array for x in inputs if x is not None]))

    def expansion(self, symbols: SymbolTable, facts: Sequence[Fact | None]) -> Graph:
        """The decomposition as a standalone graph, with an input for each fact."""
        from graphwright.ops.builder import Builder

        b = Builder(Graph(symbols))
        outputs = self.decompose(b, *(fact and b.input("", fact) for fact in facts))
        for tensor in as_tensors(outputs):
            b.output("", tensor)
        return b.graph


def as_tensors(outputs: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
    return [outputs] if isinstance(outputs, Tensor) else outputs


def _is_costly_step(node: Node) -> bool:
    if any(y.shape is not None and highest(y.fact.size) > _SMALL_STEP for y in node.outputs):
        return True
    return node.op.is_costly_for(*(x.fact if x else None for x in node.arguments))


def _fact(value: Any) -> Fact:
    if isinstance(value, list):
        return Fact(DType.list, [len(value)], items=tuple(map(_fact, value)))
    return Fact.of(value)
