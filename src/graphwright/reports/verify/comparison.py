"""A verification from start to end: outputs first, and the tensors inside if those differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.request import InputSpec, Request
from graphwright.formats.tensorflow.recognition import is_tensorflow
from graphwright.graph import Model, Tensor
from graphwright.pipeline.api import read
from graphwright.record import Record
from graphwright.reports.verify import reference
from graphwright.reports.verify.locating import Search, Segment, blame, fault_at
from graphwright.reports.verify.measure import TOLERANCES, Gap, coarsest_precision, gap_between
from graphwright.reports.verify.opening import (
    WHOLE,
    Choice,
    graph_choice,
    open_reference,
    open_runtime,
)
from graphwright.reports.verify.pairing import Pairing, Renamed
from graphwright.reports.verify.reference import Sample
from graphwright.reports.verify.report import Fault, Outcome, Report
from graphwright.reports.verify.runtimes import (
    DEFAULT_SETTINGS,
    Evaluator,
    Refusal,
    Runtime,
    Settings,
    Unloaded,
)
from graphwright.reports.verify.tracing import Trace, shared_names

_RANDOM = Outcome("unchecked", Gap(inf, "random by design"))
_NO_NUMBERS = Outcome("unchecked", Gap(inf, "all NaN or infinite in both models"))
_RANKS = {"match": 0, "unchecked": 1, "differs": 2}


class Options(Record):
    inputs: Sequence[Path] = ()  # by default, `runs` are made up from `seed`
    runs: int | None = None  # by default, more for a small model
    seed: int = 0
    tolerance: float | None = None  # by default, what suits the precision
    runtime: Choice = "auto"
    settings: Settings = DEFAULT_SETTINGS  # for the converted model
    all_tensors: bool = False
    reproducer: Path | None = None


def verify(source: str, converted: str, request: Request, options: Options) -> Report:
    """`request` picks the source's outputs, and for TensorFlow its graph."""
    if options.tolerance is not None and not 0 <= options.tolerance < inf:
        raise UsageError("the tolerance must be a number from 0 up")
    notes: list[str] = []
    theirs = read(converted, WHOLE)
    ours = read(source, _keeping_inputs(source, theirs, request) if request.outputs else request)
    runtime = open_reference(ours, notes, options.runtime, request)
    return Comparison(runtime, theirs, options, notes, request).report()


def _keeping_inputs(source: str, converted: Model, request: Request) -> Request:
    """A runtime wants all of a model's inputs, also those that the chosen outputs do not need."""
    try:
        whole = read(source, graph_choice(request))
    except GraphwrightError:  # what is cut away may be what we cannot read
        return request
    names = [parameter.name for parameter in whole.graph.parameters]
    if is_tensorflow(Path(whole.source)):  # which is content with less
        names = [p.name for p in converted.graph.parameters if p.name in names]
    return request.replace(inputs=tuple(map(InputSpec, names)))


class Comparison:
    def __init__(
        self,
        source: Runtime,
        converted: Model,
        options: Options,
        notes: list[str],
        request: Request = WHOLE,
    ) -> None:
        self._source, self._options, self._notes, self._request = source, options, notes, request
        self._pairing = Pairing(source.model, converted, notes, is_cut=bool(request.outputs))
        self._converted = self._opened(converted)
        precision = coarsest_precision(options.settings.precision, source.model, converted)
        self._tolerance = TOLERANCES[precision] if options.tolerance is None else options.tolerance
        self._samples = self._gathered()
        self._random = [reference.random_outputs(self._source, sample) for sample in self._samples]

    def _opened(self, converted: Model) -> Renamed:
        options = self._options
        try:
            runtime = open_runtime(converted, self._notes, options.runtime, options.settings)
        except Refusal as refusal:
            runtime = Unloaded(converted, refusal)
        return Renamed(runtime, self._pairing)

    def _gathered(self) -> list[Sample]:
        options = self._options
        if options.inputs:
            return reference.given_samples(self._source, options.inputs)
        converted = self._converted.model
        runs = options.runs or reference.usual_runs(self._source.model)
        return reference.made_up_samples(self._source, converted, self._pairing, runs, options.seed)

    def worst_gap(self, other: Model) -> Gap:
        """Of another conversion with the same interface, over the outputs that can be checked."""
        runtime = self._opened(other)
        outcomes = [o for result in self._results(runtime) for o in result.values()]
        gaps = [outcome.gap for outcome in outcomes if outcome.status != "unchecked"]
        if not gaps:
            hint = "Give inputs for which that is not so, in an .npz file."
            raise UsageError(f"no error can be measured: the outputs are {outcomes[0].gap}", hint)
        return max(gaps, key=lambda gap: gap.severity)

    def _results(self, converted: Runtime) -> list[dict[str, Outcome]]:
        runs = zip(self._samples, self._random, strict=True)
        return [self._outcomes(converted, sample, random) for sample, random in runs]

    def report(self) -> Report:
        results = self._results(self._converted)
        outputs = {name: self._overall(name, results) for name in results[0]}
        worst = max(range(len(results)), key=lambda run: max(map(_badness, results[run].values())))
        tensors = {name: o.gap for name, o in outputs.items() if o.status != "unchecked"}
        fault, files = None, tuple[Path, ...]()
        if self._options.all_tensors or any(o.status != "match" for o in outputs.values()):
            inner, fault, files = self._look_inside(self._samples[worst], results[worst])
            tensors = inner | tensors
        return Report(
            (self._source.label, self._converted.label),
            self._tolerance,
            tuple(sample.shapes for sample in self._samples),
            *(outputs, tensors, fault, tuple(dict.fromkeys(self._notes)), files),
        )

    def _outcomes(self, converted: Runtime, sample: Sample, random: set[str]) -> dict[str, Outcome]:
        names = [name for name in sample.outputs if name in self._pairing.outputs]
        try:
            got = converted.run(sample.inputs, names) if names else {}
        except Refusal as refusal:
            self._notes.append(str(refusal))
            return dict.fromkeys(sample.outputs, Outcome("differs", Gap(inf, "it does not run")))
        outcomes = {}
        for name, wanted in sample.outputs.items():
            if name not in got:
                outcomes[name] = Outcome("differs", Gap(inf, "the converted model lacks it"))
            elif name in random:
                outcomes[name] = _RANDOM
            elif (gap := gap_between(got[name], wanted)).exceeds(self._tolerance):
                outcomes[name] = Outcome("differs", gap)
            elif getattr(wanted, "size", 0) and not reference.is_telling(wanted):
                outcomes[name] = _NO_NUMBERS
            else:
                outcomes[name] = Outcome("match", gap)
        return outcomes

    def _overall(self, name: str, results: Sequence[Mapping[str, Outcome]]) -> Outcome:
        own = [result[name] for result in results]
        worst = max([o for o in own if o is not _NO_NUMBERS] or own, key=_badness)
        if worst.status == "match" and not any(
            reference.is_telling(s.outputs[name]) for s in self._samples
        ):
            self._notes.append(f"{name!r} was empty in every run, so only its shape was compared")
        return worst

    def _look_inside(
        self, sample: Sample, outcomes: Mapping[str, Outcome]
    ) -> tuple[dict[str, Gap], Fault | None, tuple[Path, ...]]:
        wrong = [name for name, outcome in outcomes.items() if outcome.status == "differs"]
        trace = self._traced(sample)
        gaps = {trace.names[tensor]: gap for tensor, gap in trace.gaps.items()} if trace else {}
        symptoms = self._symptoms(trace, outcomes) if trace else []
        if not trace or not symptoms:
            return (
                gaps,
                self._unlocated(sample, wrong[0], outcomes[wrong[0]].gap) if wrong else None,
                (),
            )
        search = Search(trace, self._tolerance)
        segment, fault = search.first_wrong(symptoms)
        if trace.converted is not self._converted:
            fault = fault.replace(cause="graph")
        return gaps, fault, self._reproduced(search, segment, fault)

    def _traced(self, sample: Sample) -> Trace | None:
        """The evaluator stands in for a runtime that cannot show what is inside."""
        source, converted = self._source, self._converted
        our_source = Evaluator(source.model)
        our_converted = Renamed(Evaluator(converted.model), self._pairing)
        is_closed = len(shared_names(source, converted)) * 2 < len(
            shared_names(our_source, converted)
        )
        if is_closed and self._reproduces(our_source, sample):
            source = our_source
            self._notes.append("the tensors inside the source came from the evaluator")
        failure = None
        for runtime in (converted, our_converted):
            try:
                trace = Trace(source, runtime, sample.inputs)
            except GraphwrightError as error:
                failure = error
                continue
            if runtime is our_converted:
                self._notes.append("the tensors inside the converted model came from the evaluator")
            return trace
        self._notes.append(f"the tensors inside could not be compared: {failure}")
        return None

    def _reproduces(self, runtime: Runtime, sample: Sample) -> bool:
        try:
            got = runtime.run(sample.inputs)
        except GraphwrightError:
            return False
        steady = sample.outputs.keys() - set().union(*self._random)
        return not any(
            gap_between(got[n], sample.outputs[n]).exceeds(self._tolerance) for n in steady
        )

    def _symptoms(self, trace: Trace, outcomes: Mapping[str, Outcome]) -> list[Tensor]:
        """Those that are wrong of the outputs, and of the last tensors before a random one."""
        graph, ends = trace.source.model.graph, []
        for name, tensor in zip(graph.output_names, graph.outputs, strict=True):
            if outcomes[name].status == "differs":
                ends.append(tensor)
            elif outcomes[name] is _RANDOM:
                ends += Segment(tensor, trace.gaps).inputs
        symptoms = [t for t in ends if trace.gaps.get(t, Gap()).exceeds(self._tolerance)]
        if not symptoms and _RANDOM in outcomes.values():
            self._notes.append(f"{len(trace.gaps)} tensors that are not random show no fault")
        return symptoms

    def _unlocated(self, sample: Sample, name: str, gap: Gap) -> Fault:
        """No tensor inside is wrong. A runtime may well fuse less when it has to show them."""
        graph = self._source.model.graph
        node, wanted = graph.outputs[graph.output_names.index(name)].producer, sample.outputs[name]
        cause = (
            blame(self._converted, sample.inputs, {name: wanted}, self._tolerance, strict=True)
            if name in self._pairing.outputs
            else "graph"
        )
        if self._options.reproducer:
            self._notes.append("no part of the source shows the fault, so there is no reproducer")
        return fault_at(name, gap, [node], {}, cause)

    def _reproduced(self, search: Search, segment: Segment, fault: Fault) -> tuple[Path, ...]:
        folder = self._options.reproducer
        if folder is None:
            return ()
        from graphwright.reports.verify.reproducer import write_reproducer

        wanted, _ = search.values_around(segment)
        inputs = {search.name_of(tensor): wanted[tensor] for tensor in segment.inputs}
        output = {fault.tensor: wanted[segment.output]}
        try:
            return write_reproducer(folder, self._source.model, self._request, inputs, output)
        except GraphwrightError as error:
            self._notes.append(f"the reproducer could not be written: {error}")
            return ()


def _badness(outcome: Outcome) -> tuple[int, float]:
    return _RANKS[outcome.status], outcome.gap.severity
