"""Simplifying branches."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import ABSENT, Effect, Graph, Node, Result, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import If
from graphwright.passes.branches.plans import IfPlan, copy_of, plan_rule
from graphwright.rewrite import Replacement, Rewriter, rewrite, rule

_FOLLOWER_LIMIT = 256
_DOUBLING_LIMIT = 6  # Ifs of unknown rank among the followers: each may double the work


@rule(If)
def inline_decided_if(b: Rewriter, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    live = op.live_branches(condition.fact)
    if len(live) > 1:
        return None
    if op.effect is Effect.STATEFUL:  # or it would stay, as a root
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


@plan_rule(IfPlan)
def keep_the_rank_that_can_run(b: Rewriter, plan: IfPlan) -> Replacement:
    """Where the branches give different ranks, what follows may work on only one of them."""
    split = [
        c.output for c in plan.choices if c.output.shape is None and any(map(_is_ranked, c[:2]))
    ]
    followers = _followers(plan.node, split)
    if not followers:
        return None
    live = [body for body in plan.op.bodies if _can_go_on(b, plan, body, followers)]
    return b.inline(live[0], plan.captures) if len(live) == 1 else None


def _is_ranked(tensor: Tensor) -> bool:
    return tensor.shape is not None


def _followers(node: Node, unranked: Sequence[Tensor]) -> list[Node]:
    """The nodes that read those tensors, or others whose rank is unknown because of them."""
    readers: dict[Node, None] = {}
    stack = list(unranked)
    while stack and len(readers) < _FOLLOWER_LIMIT:
        for reader in stack.pop().consumers:
            if reader not in readers and not isinstance(reader.op, Result):
                readers[reader] = None
                stack += [tensor for tensor in reader.outputs if tensor.shape is None]
    doubling = sum(isinstance(r.op, If) and not all(map(_is_ranked, r.outputs)) for r in readers)
    return list(readers) if doubling <= _DOUBLING_LIMIT else []


def _can_go_on(b: Builder, plan: IfPlan, body: Graph, followers: list[Node]) -> bool:
    """Try the followers on a branch's outputs, in a graph of their own."""
    wanted = [tensor for node in followers for tensor in node.outputs]
    reached = set(plan.node.outputs)
    trial = Builder(Graph(b.graph.symbols))
    given = {
        old: trial.input("", new.fact)
        for old, new in zip(plan.node.outputs, body.outputs, strict=True)
    }
    for node in b.graph.ordered(followers):
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
            given |= {t: trial.input("", t.fact) for t in node.inputs if t not in reached}
    given[ABSENT] = ABSENT
    try:
        for tensor in copy_of(trial, b.graph, wanted, given):
            trial.output("", tensor)
        rewrite(trial.graph, [inline_decided_if, keep_the_rank_that_can_run])
    except InvalidModel:
        return False
    except Unsupported:
        pass
    return True


RULES = [
    inline_decided_if,
    drop_unused_branch_values,
    bypass_equal_branch_outputs,
    keep_the_rank_that_can_run,
]
