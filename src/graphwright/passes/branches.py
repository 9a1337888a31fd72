"""Simplifying control flow."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.ops.control import If
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(If)
def inline_decided_if(b: Rewriter, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    live = op.live_branches(condition.fact)
    return b.inline(live[0], captures) if len(live) == 1 else None


RULES = [inline_decided_if]
