"""Diagnosing a mismatch: compare intermediate tensors on the run with the largest error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from graphwright.errors import GraphwrightError
from graphwright.formats.runtime import Runtime
from graphwright.graph import Tensor
from graphwright.graph.source_files import SourceFiles
from graphwright.verification.locating import Search, Segment, blame, fault_at
from graphwright.verification.measure import Gap, gap_at
from graphwright.verification.pairing import Renamed
from graphwright.verification.reference import Sample
from graphwright.verification.report import NOT_RUN, RANDOM, Cause, Fault, Outcome
from graphwright.verification.runtimes.fallback import Evaluator
from graphwright.verification.tracing import PartialEvaluator, Trace, shared_names


class Diagnosis:
    """The error of each compared tensor (`gaps`), and the first wrong one (`fault`), if any."""

    def __init__(
        self,
        source: Runtime,
        converted: Renamed,
        sample: Sample,
        outcomes: Mapping[str, Outcome],
        tolerance: float,
    ) -> None:
        self._source, self._converted, self._tolerance = source, converted, tolerance
        self._sample, self._outcomes = sample, outcomes
        self._located: tuple[Search, Segment] | None = None
        self.notes: list[str] = []
        trace = self._traced()
        self.gaps = {trace.names[t]: gap for t, gap in trace.gaps.items()} if trace else {}
        self.fault = (trace and self._first_wrong(trace)) or self._first_wrong_output()
        if not self.fault and RANDOM in outcomes.values():
            self.notes.append(f"{len(self.gaps)} tensors are not random, and show no fault")

    def write_reproducer(self, folder: Path, samples: Sequence[Path]) -> tuple[Path, ...]:
        if not self.fault:
            return ()
        if not self._located:
            self.notes.append("the fault was not traced to a subgraph, so there is no reproducer")
            return ()
        from graphwright.verification.reproducer import write_reproducer

        search, segment = self._located
        wanted, _ = search.values_around(segment)
        inputs = {search.name_of(tensor): wanted[tensor] for tensor in segment.inputs}
        output = {self.fault.tensor: wanted[segment.output]}
        source = self._source.model
        protected = source.files, self._converted.model.files, *map(SourceFiles, samples)
        try:
            return write_reproducer(folder, source, inputs, output, protected)
        except GraphwrightError as error:
            self.notes.append(f"the reproducer could not be written: {error}")
            return ()

    def _traced(self) -> Trace | None:
        """Compare intermediate tensors, using the evaluator if a runtime cannot expose them."""
        source, converted, inputs = self._source, self._converted, self._sample.inputs
        evaluator = Evaluator(source.model)
        shown, named = (len(shared_names(side, converted)) for side in (source, evaluator))
        if shown * 2 < named and self._agrees_with_source(evaluator):
            source = evaluator
            self.notes.append("the source's intermediate tensors came from the evaluator")
        with suppress(GraphwrightError):
            return Trace(source, converted, inputs)
        try:
            attempt = PartialEvaluator(converted.model, converted.feeds(inputs))
            trace = Trace(source, converted.around(attempt), inputs)
        except GraphwrightError as error:
            self.notes.append(f"the intermediate tensors could not be compared: {error}")
            return None
        stop = f", which stops at {attempt.failure}" if attempt.failure else ""
        self.notes.append(
            f"the converted model's intermediate tensors came from the evaluator{stop}"
        )
        return trace

    def _agrees_with_source(self, runtime: Runtime) -> bool:
        try:
            got = runtime.run(self._sample.inputs)
        except GraphwrightError:
            return False
        repeatable = (name for name, outcome in self._outcomes.items() if outcome != RANDOM)
        tensors, wanted = self._source.model.tensors(), self._sample.outputs
        gaps = (gap_at(tensors[name], got[name], wanted[name]) for name in repeatable)
        return not any(gap.exceeds(self._tolerance) for gap in gaps)

    def _first_wrong(self, trace: Trace) -> Fault | None:
        """Locate the fault, searching back from the wrong outputs.

        For a random or failed output, the search starts at its nearest compared ancestors.
        """
        graph, ends = self._source.model.graph, list[Tensor]()
        for name, tensor in zip(graph.output_names, graph.outputs, strict=True):
            if self._outcomes[name].status == "differs" and tensor in trace.gaps:
                ends.append(tensor)
            elif self._outcomes[name] in (RANDOM, NOT_RUN):
                ends += Segment(tensor, trace.gaps).inputs
        symptoms = [t for t in ends if trace.gaps.get(t, Gap()).exceeds(self._tolerance)]
        if not symptoms:
            return None
        search = Search(trace, self._tolerance)
        segment, fault = search.first_wrong(symptoms)
        self._located = search, segment
        return fault

    def _first_wrong_output(self) -> Fault | None:
        """Report the first wrong output, when no intermediate tensor is wrong.

        That can happen because a runtime fuses fewer ops when it must expose their outputs.
        """
        graph, (inputs, wanted) = self._source.model.graph, self._sample
        for name, tensor in zip(graph.output_names, graph.outputs, strict=True):
            if self._outcomes[name].status == "differs":
                cause: Cause = "graph"
                if name in self._converted.pairing.outputs:
                    right = {name: wanted[name]}
                    cause = blame(self._converted, inputs, right, self._tolerance, strict=True)
                return fault_at(name, self._outcomes[name].gap, [tensor.producer], {}, cause)
        return None
