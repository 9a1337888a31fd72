"""Simplifying control flow, and the lists that come with it.

Two of the rules each stand for a set of others, which most models need not load.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Op, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.control import ControlFlow, If, ListOp
from graphwright.passes.branches import counting, ifs, loops
from graphwright.rewrite import Replacement, Rewriter, Rule, rule


@rule(If, Composite)
def keep_the_rank_that_can_run(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    if all(tensor.shape is not None for tensor in b.root.outputs):
        return None
    from graphwright.passes.branches import ranks

    return _first_of(ranks.RULES, b)


@rule(ListOp, ControlFlow)
def turn_lists_into_tensors(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    if not any(tensor.fact.items for tensor in (*b.root.inputs, *b.root.outputs)):
        return None
    from graphwright.passes.branches import list_flow

    return _first_of(list_flow.RULES, b)


def _first_of(rules: Sequence[Rule], b: Rewriter) -> Replacement:
    op, inputs = b.root.op, b.root.arguments
    tries = (each.function(b, op, *inputs) for each in rules if isinstance(op, each.roots))
    return next((outputs for outputs in tries if outputs is not None), None)


RULES = [
    *ifs.RULES,
    keep_the_rank_that_can_run,
    *loops.RULES,
    *counting.RULES,
    turn_lists_into_tensors,
]
