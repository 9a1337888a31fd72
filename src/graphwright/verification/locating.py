"""Locating the first wrong tensor, and deciding if the converter or the runtime caused it.

A replay tells a real fault from a propagated or rounding error: the source's nodes are evaluated
on the converted model's input values. Correctly converted nodes then give the same result.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from graphwright.errors import GraphwrightError
from graphwright.formats.runtime import Refusal, Values
from graphwright.graph import ABSENT, Constant, Graph, Node, Parameter, Tensor
from graphwright.graph.execution import Program
from graphwright.graph.text import format_op
from graphwright.verification.measure import Gap, gap_between
from graphwright.verification.pairing import Renamed
from graphwright.verification.report import Cause, Fault
from graphwright.verification.runtimes.fallback import Evaluator
from graphwright.verification.tracing import Trace

_JUMP = 10  # rounding seldom multiplies an error by this much in one step
_REPLAYS = 8


class Segment:
    """The source subgraph that computes a tensor from its nearest compared ancestors."""

    def __init__(self, tensor: Tensor, compared: Container[Tensor]) -> None:
        self.output, self.inputs = tensor, list[Tensor]()
        self.nodes: set[Node] = set()
        pending, seen = list(tensor.operands), {ABSENT}
        if isinstance(tensor.op, Parameter):
            pending.append(tensor)
        else:
            self.nodes.add(tensor.producer)
        for read in pending:  # grows during the loop
            if read not in seen:
                seen.add(read)
                if read in compared or isinstance(read.op, Parameter):
                    self.inputs.append(read)
                else:
                    self.nodes.add(read.producer)
                    pending += read.operands

    def evaluate(self, values: Sequence[object]) -> object:
        graph, copies = Graph(), {ABSENT: ABSENT}
        for tensor in self.inputs:
            copies[tensor] = Tensor(Node(Parameter("", tensor.fact), [], None), tensor.fact)
            copies[tensor].producer.outputs.append(copies[tensor])
            graph.inputs.append(copies[tensor])
        for node in self.ordered():
            counterpart = Node(node.op, [copies[tensor] for tensor in node.inputs], node.origin)
            counterpart.outputs = [Tensor(counterpart, tensor.fact) for tensor in node.outputs]
            copies = dict(zip(node.outputs, counterpart.outputs, strict=True)) | copies
        return Program(graph, [copies[self.output]]).run(values)[0]

    def ordered(self) -> list[Node]:
        needed = Graph().ordered([self.output.producer])
        return [node for node in needed if node in self.nodes]


class Search:
    def __init__(self, trace: Trace, tolerance: float) -> None:
        self._trace, self._converted, self._tolerance = trace, trace.converted, tolerance
        self._gaps = trace.gaps
        self.segments = {tensor: Segment(tensor, self._gaps) for tensor in self._gaps}

    def first_wrong(self, symptoms: Sequence[Tensor]) -> tuple[Segment, Fault]:
        """Find the fault behind `symptoms`: one or more tensors that exceed the tolerance."""
        for tensor in islice(self._suspects(symptoms), _REPLAYS):
            if not self._is_propagated(tensor):
                return self._described(tensor, self._cause(tensor))
        leads = self._leading_to(symptoms)
        first = next(t for t in leads if self._gaps[t].exceeds(self._tolerance))
        cause = self._cause(first)
        is_rounding = cause != "runtime" and self._is_propagated(first)
        return self._described(first, "rounding" if is_rounding else cause)

    def _leading_to(self, symptoms: Sequence[Tensor]) -> list[Tensor]:
        """Return, in topological order, the tensors on a path of errors to a symptom."""
        found = set(symptoms)
        for tensor in reversed(self._gaps):
            if tensor in found:
                inputs = self.segments[tensor].inputs
                found.update(t for t in inputs if self._gap(t).exceeds(self._tolerance / _JUMP))
        return [tensor for tensor in self._gaps if tensor in found]

    def _suspects(self, symptoms: Sequence[Tensor]) -> Iterator[Tensor]:
        """Return the tensors where an error appears or jumps, the likeliest fault first.

        Errors within the tolerance, or that leave a consumer's output correct, come last.
        """
        harmless = {
            read
            for tensor, segment in self.segments.items()
            if tensor.dtype.is_float and not self._gaps[tensor].exceeds(self._tolerance / _JUMP**2)
            for read in segment.inputs
        }
        ranked: list[tuple[bool, int, Tensor]] = []
        for tensor in self._leading_to(symptoms):
            own = self._gaps[tensor].severity
            given = max((self._gap(t).severity for t in self.segments[tensor].inputs), default=0)
            if own > given * _JUMP or given <= self._tolerance < own:
                ranked.append((tensor in harmless or own <= self._tolerance, len(ranked), tensor))
        return (tensor for *_, tensor in sorted(ranked))

    def name_of(self, tensor: Tensor) -> str:
        return tensor.op.name if isinstance(tensor.op, Parameter) else self._trace.names[tensor]

    def _gap(self, tensor: Tensor) -> Gap:
        return self._gaps.get(tensor, Gap())

    def values_around(self, segment: Segment) -> tuple[dict[Tensor, object], ...]:
        """Return a segment's input and output values in the source and the converted model."""
        trace, edges = self._trace, [*segment.inputs, segment.output]
        given = {t: trace.inputs[t.op.name] for t in edges if isinstance(t.op, Parameter)}
        inner = [tensor for tensor in edges if tensor not in given]
        return tuple(
            given | {t: side[trace.names[t]] for t in inner} for side in trace.values(inner)
        )

    def _is_propagated(self, tensor: Tensor) -> bool:
        segment = self.segments[tensor]
        if not any(self._gap(read).severity for read in segment.inputs):
            return False
        _, got = self.values_around(segment)
        try:
            replayed = segment.evaluate([got[read] for read in segment.inputs])
        except GraphwrightError:
            return False
        own = gap_between(got[tensor], replayed, strict=False)
        return not own.exceeds(min(self._tolerance, self._gaps[tensor].severity / 2))

    def _cause(self, tensor: Tensor) -> Cause:
        name, (wanted, _) = self._trace.names[tensor], self._trace.values([tensor])
        allowed = min(self._tolerance, self._gaps[tensor].severity / 2)
        return blame(self._converted, self._trace.inputs, {name: wanted[name]}, allowed)

    def _described(self, tensor: Tensor, cause: Cause) -> tuple[Segment, Fault]:
        segment, names = self.segments[tensor], self._trace.names
        inputs = {self.name_of(t): self._gap(t) for t in segment.inputs}
        inputs |= self._weight_gaps(segment)
        nodes = [node for node in segment.ordered() if not isinstance(node.op, Constant)]
        return segment, fault_at(names[tensor], self._gaps[tensor], nodes, inputs, cause)

    def _weight_gaps(self, segment: Segment) -> dict[str, Gap]:
        """Compare the segment's weights that have the same name and shape in both models."""
        theirs, gaps = self._converted.model.tensors(), {}
        for tensor in (node.output for node in segment.ordered()):
            for name in tensor.names:
                counterpart = theirs[name].weight if name in theirs else None
                if tensor.weight and counterpart and counterpart.shape == tensor.weight.shape:
                    gaps[name] = gap_between(
                        counterpart.array(), tensor.weight.array(), strict=False
                    )
        return gaps


def blame(
    converted: Renamed,
    inputs: Mapping[str, Any],
    wanted: Values,
    tolerance: float,
    *,
    strict: bool = False,
) -> Cause:
    """Decide the cause: the runtime if the evaluator gets right values from the converted graph."""
    if isinstance(converted.inner, Evaluator):
        return "graph"
    try:
        got = converted.around(Evaluator(converted.model)).run(inputs, list(wanted))
    except Refusal:
        return "graph"
    except GraphwrightError:
        return "unknown"
    gaps = (gap_between(got[name], value, strict=strict) for name, value in wanted.items())
    return "graph" if any(gap.exceeds(tolerance) for gap in gaps) else "runtime"


def fault_at(
    name: str, gap: Gap, nodes: Sequence[Node], inputs: Mapping[str, Gap], cause: Cause
) -> Fault:
    """Describe a fault. It lists the attributes of every op imported from the last source node."""
    span = tuple(dict.fromkeys(node.origin for node in reversed(nodes) if node.origin))[::-1]
    ops = (format_op(node.op) for node in nodes if span and node.origin == span[-1])
    return Fault(name, gap, span, ", ".join(dict.fromkeys(ops)), inputs, cause)
