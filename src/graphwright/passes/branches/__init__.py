"""Simplifying control flow, and the lists that come with it."""

from __future__ import annotations

from graphwright.graph import Op, Tensor
from graphwright.ops.control import ControlFlow, ListOp
from graphwright.passes.branches import counting, ifs, loops
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(ListOp, ControlFlow)
def turn_lists_into_tensors(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    """Stands for a whole set of rules, which most models need not load."""
    if not any(tensor.fact.items for tensor in (*b.root.inputs, *b.root.outputs)):
        return None
    from graphwright.passes.branches.lists import RULES

    tries = (own.function(b, op, *inputs) for own in RULES if isinstance(op, own.roots))
    return next((outputs for outputs in tries if outputs is not None), None)


RULES = [*ifs.RULES, *loops.RULES, *counting.RULES, turn_lists_into_tensors]
