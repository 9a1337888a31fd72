"""Comparing the tensors that two models both name, on one set of inputs."""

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
from graphwright.verification.measure import Gap, gap_between
from graphwright.verification.pairing import Renamed
from graphwright.verification.runtimes.fallback import Evaluator

_BATCH = 1 << 26  # elements that one run exposes
_UNKNOWN_SIZE = 256  # of a dim that depends on data


def chance_tensors(graph: Graph) -> set[Tensor]:
    """Those that may change from run to run."""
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
    """`gaps` has the source's tensors in order: the shared ones that are computed from inputs."""

    def __init__(self, source: Runtime, converted: Renamed, inputs: Mapping[str, Any]) -> None:
        self.source, self.converted, self.inputs = source, converted, inputs
        self.names = shared_names(source, converted)
        self.gaps: dict[Tensor, Gap] = {}
        self._held: tuple[Values, Values] = {}, {}
        chance = chance_tensors(source.model.graph)
        for batch in self._batches():
            wanted, got = self.values(batch)
            unsteady = not chance.isdisjoint(batch)
            again = source.run(inputs, [self.names[t] for t in batch]) if unsteady else {}
            for tensor in batch:
                name = self.names[tensor]
                if tensor not in chance or gap_between(again[name], wanted[name]) == Gap():
                    self.gaps[tensor] = gap_between(got[name], wanted[name], strict=False)

    def values(self, tensors: Sequence[Tensor]) -> tuple[Values, Values]:
        """These tensors, and perhaps more, in the source and in the converted model."""
        names = [self.names[tensor] for tensor in tensors]
        if not all(name in self._held[0] for name in names):
            self._held = {}, {}  # to free them first
            self._held = self.source.run(self.inputs, names), self.converted.run(self.inputs, names)
        return self._held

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


class Attempt(Evaluator):
    """The evaluator, as far as it gets on some inputs."""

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
    """The name under which both runtimes give each tensor."""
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
