"""Rules that simplify If nodes."""

from __future__ import annotations

from graphwright.graph import Effect, Graph, Tensor
from graphwright.ops.control import If
from graphwright.passes.control_flow.plans import IfPlan, plan_rule
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(If)
def inline_decided_if(b: Rewriter, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    live = op.live_branches(condition.fact)
    if len(live) > 1:
        return None
    if op.effect is Effect.STATEFUL:  # stateful nodes are never pruned, so empty it first
        b.become(If(Graph(), Graph()), condition, *captures)
    return b.inline(live[0], captures)


@plan_rule(IfPlan)
def drop_unused_branch_values(b: Rewriter, plan: IfPlan) -> Replacement:
    used = [choice for choice in plan.choices if choice.output.consumers]
    if used == plan.choices and not plan.has_idle_captures:
        return None
    plan.choices = used
    return plan.replacement(plan.build(b))


@plan_rule(IfPlan)
def bypass_equal_branch_outputs(b: Rewriter, plan: IfPlan) -> Replacement:
    same = {}
    for then, otherwise, output in plan.choices:
        if then in plan.outside and plan.outside[then] is plan.outside.get(otherwise):
            same[output] = plan.outside[then]
        elif then.weight is not None and then.op == otherwise.op:
            same[output] = b(then.op)
    if not same:
        return None
    plan.choices = [choice for choice in plan.choices if choice.output not in same]
    return plan.replacement(plan.build(b) | same)


RULES = [inline_decided_if, drop_unused_branch_values, bypass_equal_branch_outputs]
