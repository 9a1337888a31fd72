"""`verify`: reading the two models, and choosing how to compare them."""

from __future__ import annotations

from math import inf
from typing import Protocol

from graphwright.errors import GraphwrightError, UsageError
from graphwright.evaluation.archives import read_arrays
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.runtime import Refusal, Runtime
from graphwright.graph import Model
from graphwright.passes.kv_cache.decoder import BEAMS
from graphwright.pipeline.api import Source, exported, read
from graphwright.pipeline.port_options import input_names
from graphwright.verification.comparison import Comparison, VerifyOptions, open_converted
from graphwright.verification.language.comparison import DecoderComparison
from graphwright.verification.language.divergence import compression
from graphwright.verification.language.playing import Player
from graphwright.verification.language.ports import (
    Ports,
    may_be_decoder,
    ports_of,
    ports_with_state,
)
from graphwright.verification.measure import Gap
from graphwright.verification.pairing import inputs_kept_as_state
from graphwright.verification.report import Report
from graphwright.verification.runtimes.select import native_runtime, open_reference


class Check(Protocol):
    def report(self) -> Report: ...

    def worst_gap(self, other: Model) -> Gap: ...


def verify(source: Source, converted: str, request: Request, options: VerifyOptions) -> Report:
    """Compare two models. `request` selects the source's outputs and its format options."""
    if options.tolerance is not None and not 0 <= options.tolerance < inf:
        raise UsageError("the tolerance must be a finite number, 0 or more")
    notes: list[str] = []
    source, theirs = exported(source), read(converted, Request())
    ours = read(source, _keeping_inputs(source, theirs, request) if request.outputs else request)
    runtime = open_reference(ours, notes, options.runtime)
    if request.outputs:
        return Comparison(runtime, theirs, options, notes, is_cut=True).report()
    return check_of(runtime, theirs, options, notes).report()


def _keeping_inputs(source: Source, converted: Model, request: Request) -> Request:
    """Keep inputs that the selected outputs do not need, since a runtime may require them."""
    try:
        whole = read(source, request.uncut)
    except GraphwrightError:  # an unsupported op may be in the part that is cut away
        return request
    names = [parameter.name for parameter in whole.graph.parameters]
    if (runtime := native_runtime(whole)) and not runtime.needs_every_input:
        names = [p.name for p in converted.graph.parameters if p.name in names]
    return request.replace(inputs=tuple(map(InputSpec, names)))


def check_of(source: Runtime, converted: Model, options: VerifyOptions, notes: list[str]) -> Check:
    """Decoders are compared as they generate. Other models are compared call by call."""
    found = _decoders_with_state(source.model, converted) or _decoders(source.model, converted)
    is_stateless = found and not any(ports.has_state for ports in found)
    if not found or (is_stateless and _gives_every_input(options, source.model)):
        return Comparison(source, converted, options, notes)
    ours, theirs = Player(source, found[0]), found[1]
    is_ordinary = is_stateless and not (options.inputs or source.is_language_model)
    if not is_ordinary or options.weights or compression(source.model, converted):
        player = Player(open_converted(converted, options, notes), theirs)
        return DecoderComparison(ours, player, options, notes)
    calls = Comparison(source, converted, options, notes)
    try:
        player = Player(calls.converted_runtime, theirs)
        return _Both(calls, DecoderComparison(ours, player, options.replace(runs=None), notes))
    except Refusal as refusal:
        notes.append(f"generation was not checked, as {refusal}")
        return calls


def _decoders(source: Model, converted: Model) -> tuple[Ports, Ports] | None:
    if not (may_be_decoder(source.graph) and may_be_decoder(converted.graph)):
        return None
    ours, theirs = ({*input_names(m.graph), *m.graph.output_names} for m in (source, converted))
    try:
        ports = ports_of(source)
        # A faulty or lowered cache may not be recognised, so equal names go first.
        others = _with_windows(ports, converted) if ours == theirs else ports_of(converted)
    except GraphwrightError as error:
        if (BEAMS in ours) == (BEAMS in theirs):
            return None
        raise UsageError(f"the decoders cannot be compared: {error.cause}") from error
    if others.beams and others.positions and not ports.positions:
        ports = ports.replace(takes_left_padding=False)  # it may count padding among its positions
    return ports, others


def _decoders_with_state(source: Model, converted: Model) -> tuple[Ports, Ports] | None:
    """A decoder, and the same one with caches that `--state` has made into variables."""
    kept = inputs_kept_as_state(source, converted)
    if not (kept and may_be_decoder(source.graph)):
        return None
    try:
        ports = ports_of(source)
    except GraphwrightError:
        return None
    fed = {*input_names(source.graph)} - kept
    if fed != {*input_names(converted.graph)} or not kept <= ports.caches.keys():
        return None
    others = ports_with_state(ports, converted)
    needed = {others.logits, *(output for output, _ in others.caches.values())}
    return (ports, others) if needed <= {*converted.graph.output_names} else None


def _with_windows(ports: Ports, model: Model) -> Ports:
    """The source's ports for a model with the same names, which may have other windows."""
    try:
        return ports.replace(windows=ports_of(model).windows)
    except GraphwrightError:
        return ports


def _gives_every_input(options: VerifyOptions, source: Model) -> bool:
    names = set(input_names(source.graph))
    return any(read_arrays(file).keys() >= names for file in options.inputs)


class _Both:
    """Decoders with the cache as ports are ordinary models too, which any inputs may be fed to."""

    def __init__(self, calls: Comparison, generation: DecoderComparison) -> None:
        self._calls, self._generation = calls, generation

    def worst_gap(self, other: Model) -> Gap:
        gaps = self._calls.worst_gap(other), self._generation.worst_gap(other)
        return max(gaps, key=lambda gap: gap.severity)

    def report(self) -> Report:
        report = self._calls.report()
        if report.match is None:  # a random model would seem to differ
            return report
        generated = self._generation.report(locates=report.match)
        if report.match and generated.match is False:
            return generated.replace(outputs={**report.outputs, **generated.outputs})
        return report.replace(generation=generated.generation, notes=generated.notes)
