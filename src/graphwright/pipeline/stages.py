"""The stages between reading and writing. Each changes the model in place.

read → cut and freeze → lower → simplify → layout → fuse → legalise → write
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphwright.errors import unknown_name
from graphwright.formats.exporting.target import Target
from graphwright.graph import Model, Op
from graphwright.ops.composite import Composite
from graphwright.passes import added, fuse, simplify
from graphwright.passes.folding import fold_constants
from graphwright.passes.layout import flip_layouts
from graphwright.passes.legalise import legalise
from graphwright.passes.sizes import share_sizes
from graphwright.rewrite import Rule, Trace, rewrite

SHARE_SIZES, LAYOUT = "share-sizes", "layout"  # the passes that are not rules


def optimise(model: Model, target: Target | None, skip: Collection[str] = ()) -> Trace:
    """Simplify, lay out and fuse. `skip` names the rules and passes to leave out."""
    graph, trace = model.graph, Trace()
    _check_names(skip, target)
    simplifying = _without(skip, [*added.RULES, *simplify.RULES])
    fusing = _without(skip, fuse.rules_for(target.supports if target else _suits_every_target))

    trace[SHARE_SIZES] += SHARE_SIZES not in skip and share_sizes(graph)
    trace += rewrite(graph, simplifying)
    if LAYOUT not in skip:
        trace += flip_layouts(graph, simplifying)
    trace += rewrite(graph, [*simplifying, *fusing])
    trace[SHARE_SIZES] += SHARE_SIZES not in skip and share_sizes(graph)
    return +trace


def make_legal(
    model: Model, target: Target, skip: Collection[str] = (), *, tidy: bool = True
) -> Trace:
    """Decompose what the target lacks. With `tidy`, optimise what that leaves."""
    graph = model.graph
    if not tidy:
        return legalise(graph, target.supports, [fold_constants])
    tidying = _without(skip, [*simplify.RULES, *fuse.rules_for(target.supports)])
    trace = legalise(graph, target.supports, [rule for rule in tidying if rule.makes is None])
    if trace and SHARE_SIZES not in skip:
        share_sizes(graph)
    if last := _without(skip, target.rules()):
        trace += rewrite(graph, last)
    return trace


def _suits_every_target(kind: type[Op]) -> bool:
    return not issubclass(kind, Composite)


def _without(skip: Collection[str], rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.name not in skip and rule.group not in skip]


def _check_names(skip: Collection[str], target: Target | None) -> None:
    rules = [*added.RULES, *simplify.RULES, *fuse.RULES, *(target.rules() if target else ())]
    known = [SHARE_SIZES, LAYOUT, *(name for rule in rules for name in (rule.name, rule.group))]
    for name in skip:
        if name not in known:
            raise unknown_name("rule", name, known)
