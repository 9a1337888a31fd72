"""Comparing two models call by call: the outputs, then the inner tensors if those differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from graphwright.formats.runtime import DEFAULT_SETTINGS, Refusal, Runtime, Settings
from graphwright.graph import Model
from graphwright.record import Record
from graphwright.verification import reference
from graphwright.verification.diagnosis import Diagnosis
from graphwright.verification.measure import TOLERANCES, Gap, coarsest_precision, gap_at
from graphwright.verification.pairing import Pairing, Renamed
from graphwright.verification.reference import Sample
from graphwright.verification.report import (
    MISSING,
    NOT_RUN,
    RANDOM,
    Outcome,
    Report,
    checked_gaps,
    largest_gap,
    outcome_of,
    worst_outcome,
)
from graphwright.verification.runtimes.fallback import Unloaded
from graphwright.verification.runtimes.select import (
    Choice,
    open_runtime,
)


class VerifyOptions(Record):
    inputs: Sequence[Path] = ()  # .npz files; by default, inputs are generated from `seed`
    runs: int | None = None  # the default depends on the model's size
    seed: int = 0
    tolerance: float | None = None  # the default depends on the precision
    runtime: Choice = "auto"
    settings: Settings = DEFAULT_SETTINGS  # for the converted model
    all_tensors: bool = False
    reproducer: Path | None = None
    weights: str | None = None  # the type that the conversion was asked to round weights to


def open_converted(model: Model, options: VerifyOptions, notes: list[str]) -> Runtime:
    """A converted model that does not load is a difference, and not an error."""
    try:
        return open_runtime(model, notes, options.runtime, options.settings)
    except Refusal as refusal:
        return Unloaded(model, refusal)


class Comparison:
    def __init__(
        self,
        source: Runtime,
        converted: Model,
        options: VerifyOptions,
        notes: list[str],
        *,
        is_cut: bool = False,
    ) -> None:
        self._source, self._options, self._notes = source, options, notes
        self._pairing = Pairing(source.model, converted, notes, is_cut=is_cut)
        self._converted = self._open(converted)
        precisions = options.settings.precision, source.precision, options.weights or "f32"
        precision = coarsest_precision(precisions, source.model, converted)
        self._outputs = dict(
            zip(source.model.graph.output_names, source.model.graph.outputs, strict=True)
        )
        self._tolerance = TOLERANCES[precision] if options.tolerance is None else options.tolerance
        self._samples = self._collect_samples()
        self._random = [reference.random_outputs(self._source, sample) for sample in self._samples]

    @property
    def converted_runtime(self) -> Runtime:
        return self._converted.inner

    def _open(self, converted: Model) -> Renamed:
        return Renamed(open_converted(converted, self._options, self._notes), self._pairing)

    def _collect_samples(self) -> list[Sample]:
        options = self._options
        if options.inputs:
            return reference.given_samples(self._source, options.inputs)
        converted = self._converted.model
        runs = options.runs or reference.default_runs(self._source.model)
        return reference.generated_samples(
            self._source, converted, self._pairing, runs, options.seed
        )

    def worst_gap(self, other: Model) -> Gap:
        """Return the largest error over the checkable outputs of `other`.

        `other` is another conversion of the source, with the same inputs and outputs.
        """
        runtime = self._open(other)
        outcomes = [o for result in self._results(runtime) for o in result.values()]
        hint = "Give an .npz file of inputs that produce finite, repeatable outputs."
        return largest_gap(outcomes, hint)

    def _results(self, converted: Runtime) -> list[dict[str, Outcome]]:
        runs = zip(self._samples, self._random, strict=True)
        return [self._outcomes(converted, sample, random) for sample, random in runs]

    def report(self) -> Report:
        options, results = self._options, self._results(self._converted)
        outputs = {name: self._overall(name, results) for name in results[0]}
        report = Report(
            runtimes=(self._source.label, self._converted.label),
            tolerance=self._tolerance,
            runs=tuple(sample.shapes for sample in self._samples),
            outputs=outputs,
            tensors=checked_gaps(outputs),
        )
        if options.all_tensors or not report.match:
            runs = zip(self._samples, results, strict=True)
            worst = max(runs, key=lambda run: max(o.severity for o in run[1].values()))
            found = Diagnosis(self._source, self._converted, *worst, self._tolerance)
            tensors = {**found.gaps, **report.tensors}
            report = report.replace(tensors=tensors, first_wrong=found.fault)
            if folder := options.reproducer:
                written = found.write_reproducer(folder, options.inputs)
                report = report.replace(reproducer=written)
            self._notes += found.notes
        return report.replace(notes=tuple(dict.fromkeys(self._notes)))

    def _outcomes(self, converted: Runtime, sample: Sample, random: set[str]) -> dict[str, Outcome]:
        names = [name for name in sample.outputs if name in self._pairing.outputs]
        try:
            got = converted.run(sample.inputs, names) if names else {}
        except Refusal as refusal:
            self._notes.append(str(refusal))
            return dict.fromkeys(sample.outputs, NOT_RUN)
        outcomes = {}
        for name, wanted in sample.outputs.items():
            if name not in got:
                outcomes[name] = MISSING
            elif name in random:
                outcomes[name] = RANDOM
            else:
                gap = gap_at(self._outputs[name], got[name], wanted)
                has_numbers = not getattr(wanted, "size", 0) or reference.is_comparable(wanted)
                outcomes[name] = outcome_of(gap, self._tolerance, has_numbers=has_numbers)
        return outcomes

    def _overall(self, name: str, results: Sequence[Mapping[str, Outcome]]) -> Outcome:
        worst = worst_outcome([result[name] for result in results])
        values = (sample.outputs[name] for sample in self._samples)
        if worst.status == "match" and not any(map(reference.is_comparable, values)):
            self._notes.append(f"{name!r} was empty in every run, so only its shape was compared")
        return worst
