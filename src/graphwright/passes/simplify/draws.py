"""Removing random draws that cannot change the result, as in a dropout that drops nothing."""

from __future__ import annotations

from graphwright.graph import Effect, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.passes.matching import either_order, scalar_of
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(ops.Floor, ops.GreaterEqual, ops.Less)
def decide_random_mask(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    """`floor(1 + u)`, `u >= 0` and `u < 1` always give 1, for `u` uniform in [0, 1).

    The largest draw would round `1 + u` up to 2, but no model means that.
    """
    match op, inputs:
        case ops.Floor(), [Tensor(ops.Add(), [x, y])]:
            pairs, bound = list(either_order(x, y)), 1
        case ops.GreaterEqual() | ops.Less(), [x, y]:
            pairs, bound = [(x, y)], int(isinstance(op, ops.Less))
        case _:
            return None
    for draw, number in pairs:
        if scalar_of(number) == bound and _is_unit_draw(draw):
            one = b.unsqueeze(b.constant(1, b.root.output.dtype), *range(number.rank))
            return b.expand(one, draw.operands[0])
    return None


def _is_unit_draw(x: Tensor) -> bool:
    if x.op.effect is not Effect.RANDOM or not x.dtype.is_float:
        return False
    from graphwright.ops.random import RandomUniform

    return isinstance(x.op, RandomUniform) and 0 <= x.op.low < x.op.high <= 1


RULES = [decide_random_mask]
