"""Comparing the intermediate tensors that have the same name in two models, on one input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

from graphwright.dims import Expr
from graphwright.errors import GraphwrightError
from graphwright.evaluation.inputgen.shapes import size_of
from graphwright.formats.runtime import Runtime, Values
from graphwright.graph import Effect, Graph, Model, Node, Parameter, Result, Tensor
from graphwright.graph.execution import Program
from graphwright.verification.measure import Gap, gap_at, gap_between
from graphwright.verification.pairing import Renamed
from graphwright.verification.runtimes.fallback import Evaluator

_BATCH = 1 << 26  # the most tensor elements to fetch in one run
_UNKNOWN_SIZE = 256  # the size assumed for a data-dependent dim


def nondeterministic_tensors(graph: Graph) -> set[Tensor]:
    """Return the tensors that may change between runs: those downstream of an impure op."""
    return _downstream(graph, (n for n in graph.nodes if _may_vary(n)))


def _may_vary(node: Node) -> bool:
    return not isinstance(node.op, Parameter | Result) and node.op.effect is not Effect.PURE


def _downstream(graph: Graph, starts: Iterable[Node]) -> set[Tensor]:
    found = {tensor for node in starts for tensor in node.outputs}
    for node in graph.ordered() if found else ():
        if not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


class Trace:
    """The error of each shared, input-dependent source tensor, as `gaps` in topological order."""

    def __init__(self, source: Runtime, converted: Renamed, inputs: Mapping[str, Any]) -> None:
        self.source, self.converted, self.inputs = source, converted, inputs
        self.names = shared_names(source, converted)
        self.gaps: dict[Tensor, Gap] = {}
        self._cached: tuple[Values, Values] = {}, {}
        varying = nondeterministic_tensors(source.model.graph)
        for batch in self._batches():
            wanted, got = self.values(batch)
            may_vary = not varying.isdisjoint(batch)
            again = source.run(inputs, [self.names[t] for t in batch]) if may_vary else {}
            for tensor in batch:
                name = self.names[tensor]
                if tensor not in varying or gap_between(again[name], wanted[name]) == Gap():
                    self.gaps[tensor] = gap_at(tensor, got[name], wanted[name], strict=False)

    def values(self, tensors: Sequence[Tensor]) -> tuple[Values, Values]:
        """Return the values of at least these tensors, in the source and in the converted model."""
        names = [self.names[tensor] for tensor in tensors]
        if not all(name in self._cached[0] for name in names):
            self._cached = {}, {}  # free the old values before the next run
            self._cached = (
                self.source.run(self.inputs, names),
                self.converted.run(self.inputs, names),
            )
        return self._cached

    def _batches(self) -> Iterator[list[Tensor]]:
        graph, sizes = self.source.model.graph, {}
        for parameter in graph.parameters:
            actual = getattr(self.inputs.get(parameter.name), "shape", ())
            for dim, size in zip(parameter.declared.shape or (), actual, strict=False):
                if isinstance(dim, Expr) and dim.symbol:
                    sizes[dim.symbol.name] = size
        batch, total = list[Tensor](), 0
        for tensor in self.names:
            shape = (size_of(dim, sizes) for dim in tensor.shape or ())
            count = prod(dim if isinstance(dim, int) else _UNKNOWN_SIZE for dim in shape)
            if batch and total + count > _BATCH:
                yield batch
                batch, total = [], 0
            batch.append(tensor)
            total += count
        if batch:
            yield batch


class PartialEvaluator(Evaluator):
    """An evaluator that exposes only the tensors it computed before any failure on `inputs`."""

    def __init__(self, model: Model, inputs: Mapping[str, Any]) -> None:
        super().__init__(model)
        graph, reached = model.graph, set[Tensor]()
        self.failure: GraphwrightError | None = None
        try:
            values = [inputs[parameter.name] for parameter in graph.parameters]
            Program(graph).run(values, lambda tensor, _: reached.add(tensor))
        except GraphwrightError as error:
            self.failure = error
        outputs = zip(graph.output_names, graph.outputs, strict=True)
        self._reached = {n for n, t in (*model.tensors().items(), *outputs) if t in reached}

    def exposes(self, name: str) -> bool:
        return name in self._reached


def shared_names(source: Runtime, converted: Runtime) -> dict[Tensor, str]:
    """Map each source tensor that both runtimes can expose to its shared name."""
    graph, names = source.model.graph, {}
    outputs = dict(zip(graph.outputs, graph.output_names, strict=True))
    computed = _downstream(graph, (x.producer for x in graph.inputs)).difference(graph.inputs)
    for tensor in (tensor for node in graph.ordered() for tensor in node.outputs):
        own = [outputs[tensor]] if tensor in outputs else []
        if tensor in computed and tensor.dtype.is_native:
            own += tensor.names
        for name in own:
            if tensor not in names and source.exposes(name) and converted.exposes(name):
                names[tensor] = name
    return names
