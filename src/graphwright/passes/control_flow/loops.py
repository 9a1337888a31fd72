"""Rules that simplify Loop nodes."""

from __future__ import annotations

from graphwright import dims
from graphwright.graph import Tensor
from graphwright.ops.control import runs_at_least_once
from graphwright.passes.control_flow.plans import LoopPlan, needed_by, plan_rule
from graphwright.rewrite import Replacement, Rewriter


def _at_most(plan: LoopPlan, trips: int) -> bool:
    entries = plan.limit and plan.limit.fact.entries
    return bool(entries and dims.at_most(entries[0], trips))


@plan_rule(LoopPlan)
def remove_loop_that_never_runs(b: Rewriter, plan: LoopPlan) -> Replacement:
    if not (plan.going.fact.ints == (0,) or _at_most(plan, 0)):
        return None
    from graphwright.ops.support.bodies import no_rows

    empty = [no_rows(b, row.fact, plan.node.inputs[2:]) for row, _ in plan.scanned]
    for (row, _), rows in zip(plan.scanned, empty, strict=True):
        if row.shape != rows.dims[1:]:
            return None
    return [*(value.first for value in plan.carried), *empty]


@plan_rule(LoopPlan)
def inline_loop_that_runs_once(b: Rewriter, plan: LoopPlan) -> Replacement:
    stops = _at_most(plan, 1) or any(c.fact.ints == (0,) for c in plan.conditions)
    if not (stops and runs_at_least_once(plan.limit.fact if plan.limit else None, plan.going.fact)):
        return None
    _, *results = b.inline(plan.body, [b.constant(0), *plan.node.inputs[2:]])
    count = len(plan.carried)
    return [*results[:count], *(b.unsqueeze(row, 0) for row in results[count:])]


@plan_rule(LoopPlan)
def capture_unchanging_values(b: Rewriter, plan: LoopPlan) -> Replacement:
    fixed = [
        value
        for value in plan.carried
        if value.next is value.state
        or plan.outside.get(value.next) is value.first
        or (value.first.weight is not None and value.first.op == value.next.op)
    ]
    if not fixed:
        return None
    plan.carried = [value for value in plan.carried if value not in fixed]
    plan.outside |= {value.state: value.first for value in fixed}
    return plan.replacement(plan.build(b) | {value.output: value.first for value in fixed})


@plan_rule(LoopPlan)
def drop_unused_loop_values(b: Rewriter, plan: LoopPlan) -> Replacement:
    scanned = [value for value in plan.scanned if value.output.consumers]
    needed: set[Tensor] = set()
    wanted = [*plan.conditions, *(value.row for value in scanned)]
    wanted += [value.state for value in plan.carried if value.output.consumers]
    while wanted:
        needed |= needed_by(wanted, needed)
        wanted = [c.next for c in plan.carried if c.state in needed and c.next not in needed]
    carried = [value for value in plan.carried if value.state in needed]
    if (carried, scanned) == (plan.carried, plan.scanned) and not plan.has_idle_captures:
        return None
    plan.carried, plan.scanned = carried, scanned
    return plan.replacement(plan.build(b))


RULES = [
    remove_loop_that_never_runs,
    inline_loop_that_runs_once,
    capture_unchanging_values,
    drop_unused_loop_values,
]
