"""Every stage of a conversion, in order. The first six functions are the whole pipeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from graphwright.errors import UsageError, unknown_name
from graphwright.formats.exporting.marks import sealing
from graphwright.formats.exporting.target import Target, Written
from graphwright.formats.exporting.workarounds import Workarounds
from graphwright.formats.extensions import REGISTERED, Extensions
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import Fact, Model, Op
from graphwright.ops.composite import Composite
from graphwright.ops.state import ReadValue
from graphwright.passes import fuse, simplify
from graphwright.passes.folding import fold_constants
from graphwright.passes.layout import RULE_NAMES as LAYOUT_RULES
from graphwright.passes.layout import flip_layouts
from graphwright.passes.legalise import DECOMPOSE, legalise
from graphwright.passes.precision.pins import PinTracker
from graphwright.passes.precision.sensitivity import forget
from graphwright.passes.shared_dims import (
    join_shared_dims,
    rely_on_shared_dims,
    separate_shared_dims,
)
from graphwright.passes.sizes import share_sizes
from graphwright.passes.tied_weights import SHARE_TIED_WEIGHTS, share_tied_weights
from graphwright.pipeline.optional import add_preprocessing, add_state, keep_cache, set_batch
from graphwright.pipeline.options import DEFAULT_GROUP_SIZE, LoadOptions, Read
from graphwright.rewrite import Rule, Trace, rewrite

SHARE_SIZES, LAYOUT = "share-sizes", "layout"  # the passes that are not rules


def load(read: Read, options: LoadOptions) -> Model:
    def batched(request: Request) -> Model:
        model = read(request)  # detect, cut and freeze, import, split complex numbers
        return set_batch(model, options.replace(request=request), read)

    adapt, request = options.adapter, options.request
    model = adapt(batched, request) if adapt else batched(request)
    add_preprocessing(model, options)
    add_state(model, options)
    keep_cache(model, options)
    return model


def optimise(model: Model, target: Target | None, skip: Collection[str] = ()) -> Trace:
    separate_shared_dims(model)  # a dim name that inputs share is only the exporter's claim
    trace = _rewrite(model, target, skip)
    return trace + rely_on_shared_dims(model, lambda joined: _rewrite(joined, target, skip))


def compress(model: Model, target: Target) -> Counter[str]:
    """Store matrices in the bits of `--weights`. Returns how many weights took each form."""
    if target.weights is None:
        return Counter()
    from graphwright.passes.compression.exposing import expose_products
    from graphwright.passes.compression.plan import apply_plan, choose, weight_counts

    separate_shared_dims(model)
    with _keeping_workarounds(model, target):
        expose_products(model.graph, target.is_legal)
    group_size = target.group_size or DEFAULT_GROUP_SIZE
    in_f16 = target.fp16 and target.computes_in_fp16
    plan = choose(model, group_size if target.weights == "int4" else None, in_f16=in_f16)
    plan = target.tune_weights(model, target, plan) if target.tune_weights else plan
    apply_plan(model.graph, plan, target.quantized_reader())
    return weight_counts(plan)


def make_legal(model: Model, target: Target, skip: Collection[str] | None = ()) -> Trace:
    """Decompose unsupported composites, and optimise the result. With `skip=None`, only fold."""
    separate_shared_dims(model)
    with _keeping_workarounds(model, target):
        if skip is None:
            rewrite(model.graph, [fold_constants])  # a writer may need constant inputs
            return legalise(model.graph, target.is_legal, [fold_constants])
        rules = _Rules(target, skip)
        trace = legalise(model.graph, target.is_legal, rules.cleanup)
        if trace and SHARE_SIZES not in skip:
            share_sizes(model.graph)
        return trace + rewrite(model.graph, rules.peepholes) if rules.peepholes else trace


def work_around(model: Model, target: Target, skip: Collection[str] = ()) -> Workarounds:
    """Avoid the faults of the target's runtime. No rule runs later, so none can undo this."""
    _check_names(skip, target)
    exempt = target.extensions.writers[target.format]
    workarounds = Workarounds(model, target.workarounds, target.release, skip, exempt)
    workarounds.apply()
    return workarounds


def write(
    model: Model,
    target: Target,
    path: Path,
    progress: Progress | None = None,
    workarounds: Workarounds | None = None,
) -> Written:
    """Lower and write. The `workarounds` also apply to the core ops that lowering builds."""
    tracker = PinTracker(model.graph) if target.fp16 else None
    target.lower(model, workarounds.patch if workarounds else None)
    if tracker:
        pins, tune = tracker.pins(), target.tune_fp16
        target.reduce_precision(model, tune(model, target, pins) if tune else pins)
    join_shared_dims(model)
    return target.write(model, path, progress)


class Finished(NamedTuple):
    written: Written
    fired: Trace
    variables: dict[str, Fact]


def finish(
    model: Model,
    target: Target,
    path: Path,
    skip: Collection[str] = (),
    progress: Progress | None = None,
    *,
    optimises: bool = True,
) -> Finished:
    """The last three stages: make legal, work around, and write."""
    fired = make_legal(model, target, skip if optimises else None)
    workarounds = work_around(model, target, skip)
    reads = ((node.op, node.outputs) for node in model.graph.walk())  # lowering replaces them
    variables = {op.variable: ys[0].fact for op, ys in reads if isinstance(op, ReadValue)}
    written = write(model, target, path, progress, workarounds)
    return Finished(written, fired + workarounds.trace, variables)


def _rewrite(model: Model, target: Target | None, skip: Collection[str]) -> Trace:
    graph, rules, trace = model.graph, _Rules(target, skip), Trace()
    with _keeping_workarounds(model, target):
        trace[SHARE_SIZES] += SHARE_SIZES not in skip and share_sizes(graph)
        trace += rewrite(graph, rules.simplify)
        if SHARE_TIED_WEIGHTS not in skip:
            trace += share_tied_weights(graph)
        if LAYOUT not in skip:
            trace += flip_layouts(graph, rules.simplify, skip=skip)
        forget(graph)
        trace += rewrite(graph, [*rules.simplify, *rules.fuse])
        trace[SHARE_SIZES] += SHARE_SIZES not in skip and share_sizes(graph)
    forget(graph)
    return +trace


def _keeping_workarounds(model: Model, target: Target | None) -> AbstractContextManager[None]:
    """Seal the workarounds that a model was read with, unless it is bound for another format."""
    stays = target is None or target.format == model.format
    return sealing(model.graph) if stays else nullcontext()


class _Rules:
    """The rules of each stage, without those named in `skip`."""

    def __init__(self, target: Target | None, skip: Collection[str]) -> None:
        extensions: Extensions = target.extensions if target else REGISTERED
        peepholes = target.rules() if target else ()
        _check_names(skip, target)

        def kept(rules: Sequence[Rule]) -> list[Rule]:
            return [rule for rule in rules if rule.name not in skip and rule.group not in skip]

        self.simplify = kept([*extensions.rules, *simplify.RULES])
        supports = target.supports if target else _suits_every_target
        may_quantize = not target or bool(target.weights) or target.may_get_weights
        self.fuse = kept(fuse.rules_for(supports, may_quantize=may_quantize))
        self.cleanup = [rule for rule in (*kept(simplify.RULES), *self.fuse) if not rule.makes]
        self.peepholes = kept(peepholes)


def _suits_every_target(kind: type[Op]) -> bool:
    return not issubclass(kind, Composite)


def _check_names(skip: Collection[str], target: Target | None) -> None:
    if not skip:
        return
    rules = [*(target.extensions if target else REGISTERED).rules, *simplify.RULES, *fuse.RULES]
    if target:
        rules += [*target.rules(), *(found.rule for found in target.workarounds.complete())]
    known = [SHARE_SIZES, SHARE_TIED_WEIGHTS, LAYOUT, *LAYOUT_RULES]
    known += [name for rule in rules for name in (rule.name, rule.group)]
    for name in skip:
        if name == DECOMPOSE:
            raise UsageError(f"{name!r} cannot be skipped: it replaces ops that the format lacks")
        if name not in known:
            raise unknown_name("rule", name, known)
