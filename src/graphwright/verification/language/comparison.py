"""Comparing two decoders by their logits, call after call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from graphwright.errors import GraphwrightError
from graphwright.formats.runtime import Refusal
from graphwright.graph import Array, Model
from graphwright.verification.comparison import VerifyOptions, open_converted
from graphwright.verification.language import divergence, scripts
from graphwright.verification.language.playing import Player, Scores
from graphwright.verification.language.reference import Reference, Run
from graphwright.verification.language.replay import diagnose
from graphwright.verification.language.scripts import Script
from graphwright.verification.locating import fault_at
from graphwright.verification.measure import TOLERANCES, Gap, describe, gap_between
from graphwright.verification.reference import is_comparable
from graphwright.verification.report import (
    MISSING,
    NOT_RUN,
    Cause,
    Generation,
    Outcome,
    Report,
    checked_gaps,
    largest_gap,
    outcome_of,
    worst_outcome,
)
from graphwright.verification.runtimes.fallback import Evaluator


class _Step(NamedTuple):
    """The result of one call. `divergences` and `agreements` are for each scored position."""

    run: Run
    number: int
    outcomes: Mapping[str, Outcome]
    divergences: Array = np.empty(0)
    agreements: Array = np.empty(0)
    logits: Array = np.empty(0)  # kept for the last call of a run only

    @property
    def differs(self) -> bool:
        return any(outcome.status == "differs" for outcome in self.outcomes.values())

    def __str__(self) -> str:
        call, title = self.run.script.calls[self.number], self.run.script.title
        past = call.mask.shape[1] - call.tokens.shape[1]
        if not self.number:
            return f"the prompt of {title}"
        return f"step {self.number} of {title}, with {past} tokens in the cache"


class DecoderComparison:
    def __init__(
        self, source: Player, converted: Player, options: VerifyOptions, notes: list[str]
    ) -> None:
        self._source, self._converted = source, converted
        self._options, self._notes, self._logits = options, notes, source.ports.logits
        self._reference = Reference(source, converted, options, notes)
        models = source.runtime.model, converted.runtime.model
        precisions = options.settings.precision, source.runtime.precision
        self._rounding = divergence.arithmetic_tolerance(precisions, *models)
        self._weights, self._limit = options.weights or divergence.compression(*models), None
        if options.tolerance is not None:
            self._tolerance = options.tolerance
        elif self._weights:
            logits = np.concatenate([logits for logits, _ in self._reference.runs[0].expected])
            self._limit = divergence.divergence_limit(self._weights, logits)
            self._tolerance = max(self._rounding, TOLERANCES[self._weights])
        else:
            self._tolerance = max(self._rounding, divergence.weight_tolerance(*models))

    def worst_gap(self, other: Model) -> Gap:
        """Return the largest error of `other`, another conversion with the same ports."""
        player = Player(open_converted(other, self._options, self._notes), self._converted.ports)
        steps = (step for run in self._reference.runs for step in self._steps(player, run))
        return largest_gap([outcome for step in steps for outcome in step.outcomes.values()])

    def report(self, *, locates: bool = True) -> Report:
        runs = self._reference.runs
        steps = [step for run in runs for step in self._judged(self._converted, run)]
        outputs = {
            name: worst_outcome([step.outcomes[name] for step in steps if name in step.outcomes])
            for name in steps[0].outcomes
        }
        wrong = next((step for step in steps if step.differs), None)
        report = Report(
            runtimes=(self._source.runtime.label, self._converted.runtime.label),
            tolerance=self._tolerance,
            runs=tuple({self._source.ports.tokens: _prompt_of(run.script)} for run in runs),
            outputs=outputs,
            tensors=checked_gaps(outputs),
            generation=self._figures(steps, wrong),
        )
        if locates and (wrong or self._options.all_tensors):
            report = self._diagnosed(report, wrong or steps[len(runs[0].expected) - 1])
        if self._limit is not None:
            self._notes.append(
                f"the error of {self._weights} weights may hide a small fault; "
                "a conversion with exact weights is checked tightly"
            )
        return report.replace(notes=tuple(dict.fromkeys(self._notes)))

    def _steps(self, player: Player, run: Run) -> Iterator[_Step]:
        others = list(run.expected[0].others)
        shared = [name for name in others if name in player.runtime.model.graph.output_names]
        results = player.play(run.script, shared)
        for number, wanted in enumerate(run.expected):
            try:
                yield self._step(run, number, next(results), wanted)
            except Refusal as refusal:
                self._notes.append(str(refusal))
                yield _Step(run, number, dict.fromkeys([self._logits, *others], NOT_RUN))
                return

    def _step(self, run: Run, number: int, got: Scores, wanted: Scores) -> _Step:
        outcomes = {self._logits: self._outcome(got.logits, wanted.logits)}
        for name, value in wanted.others.items():
            is_given = name in got.others
            outcomes[name] = self._outcome(got.others[name], value) if is_given else MISSING
        last = got.logits if number == len(run.expected) - 1 else np.empty(0)
        if got.logits.shape != wanted.logits.shape or not is_comparable(wanted.logits):
            return _Step(run, number, outcomes, logits=last)
        divergences = divergence.divergences(wanted.logits, got.logits)
        agreements = got.logits.argmax(1) == wanted.logits.argmax(1)
        # The error is relative to the largest logit, so an offset or a banned token may hide it.
        is_exact = self._options.tolerance is None and not self._weights
        status, gap = outcomes[self._logits].status, outcomes[self._logits].gap
        mean = divergence.mean_of_finite(divergences)
        if is_exact and status == "match" and mean > self._tolerance:
            problem = f"the next token's distribution diverges by {mean:.3g}"
            outcomes[self._logits] = Outcome("differs", Gap(gap.error, problem))
        return _Step(run, number, outcomes, divergences, agreements, last)

    def _outcome(self, got: Array, wanted: Array) -> Outcome:
        gap = gap_between(got, wanted)
        return outcome_of(gap, self._tolerance, has_numbers=is_comparable(wanted))

    def _judged(self, player: Player, run: Run) -> list[_Step]:
        """The steps. Logits from compressed weights are judged over the whole run."""
        steps = list(self._steps(player, run))
        measured = np.concatenate([step.divergences for step in steps])
        if self._limit is not None and measured.size:
            is_close = bool(measured.mean() <= self._limit)
            steps = [self._by_divergence(step, self._limit, is_close=is_close) for step in steps]
        if self._weights and not any(step.differs for step in steps):
            gap = self._inconsistency(player, run.script, steps[-1].logits)
            # Some models compute their positions from the length, and so differ by design.
            if gap.exceeds(self._rounding) and gap.exceeds(
                self._inconsistency(self._source, run.script, run.expected[-1].logits).severity * 10
            ):
                problem = f"through its cache, it differs from its own run of the whole text: {gap}"
                wrong = Outcome("differs", Gap(gap.error, problem))
                steps[-1] = steps[-1]._replace(outcomes={**steps[-1].outcomes, self._logits: wrong})
        return steps

    def _by_divergence(self, step: _Step, limit: float, *, is_close: bool) -> _Step:
        gap = step.outcomes[self._logits].gap
        if gap.problem or not step.divergences.size:
            return step
        is_right = is_close or step.divergences.mean() <= limit
        outcome = Outcome("match" if is_right else "differs", gap)
        return step._replace(outcomes={**step.outcomes, self._logits: outcome})

    def _inconsistency(self, player: Player, script: Script, last: Array) -> Gap:
        """How a model's `last` logits differ from those that it gives for each sequence at once.

        Compression changes both alike, so this holds the cache to the tolerance of exact weights.
        """
        limits, rows = self._reference.limits, len(script.sequences)
        if limits.tokens[0] > 1:
            return Gap()
        try:
            wholes = [_last_logits(player, scripts.at_once(x, limits)) for x in script.sequences]
        except Refusal as refusal:
            return Gap(inf, str(refusal))
        stepped = last.reshape(rows, -1, last.shape[1])[:, -1]
        wanted = np.stack([whole[-1] for whole in wholes])
        gap = gap_between(stepped, wanted)
        mean = divergence.mean_of_finite(divergence.divergences(wanted, stepped))
        return gap.replace(error=max(gap.error, mean))

    def _figures(self, steps: Sequence[_Step], wrong: _Step | None) -> Generation:
        runs = self._reference.runs
        measured = np.concatenate([step.divergences for step in steps])
        agreements = np.concatenate([step.agreements for step in steps])
        return Generation(
            text=self._reference.text,
            runs=tuple(dict.fromkeys(run.script.title for run in runs)),
            steps=sum(len(run.script.calls) - 1 for run in runs),
            positions=measured.size,
            divergence=float(measured.mean()) if measured.size else inf,
            largest_divergence=float(measured.max()) if measured.size else inf,
            agreement=float(agreements.mean()) if agreements.size else 0.0,
            divergence_limit=self._limit,
            first_wrong_call=wrong and str(wrong),
        )

    def _diagnosed(self, report: Report, step: _Step) -> Report:
        script = step.run.script
        if script.is_padded or (self._weights and step.outcomes[self._logits].gap.problem):
            # Padding positions and compression make inner tensors differ where nothing is wrong.
            gap, graph = step.outcomes[self._logits].gap, self._source.runtime.model.graph
            producer = graph.outputs[graph.output_names.index(self._logits)].producer
            fault = fault_at(self._logits, gap, [producer], {}, self._cause(step.run))
            if self._options.reproducer:
                self._notes.append("the fault was not traced, so there is no reproducer")
            return report.replace(first_wrong=fault)
        calls = script.calls[: step.number + 1]
        found = diagnose(self._source, self._converted, calls, step.outcomes, self._tolerance)
        report = report.replace(tensors={**found.gaps, **report.tensors}, first_wrong=found.fault)
        if self._weights and found.fault and not found.fault.gap.exceeds(self._tolerance):
            report = report.replace(first_wrong=found.fault.replace(cause="compression"))
        if folder := self._options.reproducer:
            report = report.replace(reproducer=found.write_reproducer(folder, self._options.inputs))
        self._notes += found.notes
        return report

    def _cause(self, run: Run) -> Cause:
        evaluator = Player(Evaluator(self._converted.runtime.model), self._converted.ports)
        try:
            return "graph" if any(s.differs for s in self._judged(evaluator, run)) else "runtime"
        except GraphwrightError:
            return "unknown"


def _last_logits(player: Player, script: Script) -> Array:
    return list(player.play(script))[-1].logits


def _prompt_of(script: Script) -> str:
    return describe(script.calls[0].tokens)
