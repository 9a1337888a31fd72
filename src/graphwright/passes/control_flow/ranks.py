"""Settling a rank that depends on sizes, where what follows can run on only one.

Exporters write `x.squeeze(axis)` as an If on the size, and later ops then need one of its ranks.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Fact, Graph, Node, Op, Result, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import If
from graphwright.ops.dynamic_axes import SqueezeDynamic
from graphwright.passes.control_flow.ifs import inline_decided_if
from graphwright.passes.control_flow.plans import IfPlan, copy_of, plan_rule
from graphwright.rewrite import Replacement, Rewriter, rewrite, rule

_FOLLOWER_LIMIT = 256
_DOUBT_LIMIT = 4  # each choice of rank that is tried within another doubles the work


@plan_rule(IfPlan)
def take_the_branch_whose_rank_can_run(b: Rewriter, plan: IfPlan) -> Replacement:
    if not any(c.output.shape is None and any(map(_is_ranked, c[:2])) for c in plan.choices):
        return None
    options = [[tensor.fact for tensor in body.outputs] for body in plan.op.bodies]
    index = _only_option(b.graph, plan.node, options)
    return None if index is None else b.inline(plan.op.bodies[index], plan.captures)


@rule(SqueezeDynamic)
def squeeze_to_the_rank_that_can_run(b: Rewriter, op: Op, x: Tensor, *axes: Tensor) -> Replacement:
    if axes or x.shape is None or _is_ranked(b.root.output):
        return None
    ones = [axis for axis, dim in enumerate(x.shape) if dim == 1]
    doubts = [axis for axis, dim in enumerate(x.shape) if dims.equal(dim, 1) is None]
    if len(doubts) > _DOUBT_LIMIT:
        return None
    squeezed = [
        b.squeeze(x, *ones, *chosen)
        for count in range(len(doubts) + 1)
        for chosen in combinations(doubts, count)
    ]
    index = _only_option(b.graph, b.root, [[tensor.fact] for tensor in squeezed])
    return None if index is None else squeezed[index]


def _is_ranked(tensor: Tensor) -> bool:
    return tensor.shape is not None


def _only_option(graph: Graph, node: Node, options: Sequence[Sequence[Fact]]) -> int | None:
    """Which facts the node's outputs must have, if the graph fails with all the others."""
    followers = _followers(node)
    live = [i for i, facts in enumerate(options) if _can_run(graph, node, facts, followers)]
    return live[0] if len(live) == 1 else None


def _followers(node: Node) -> list[Node]:
    """What reads its outputs of unknown rank, or others whose rank is unknown because of them."""
    readers: dict[Node, None] = {}
    stack, doubts = list(node.outputs), 0
    while stack and len(readers) < _FOLLOWER_LIMIT and doubts < _DOUBT_LIMIT:
        tensor = stack.pop()
        for reader in () if _is_ranked(tensor) else tensor.consumers:
            if reader not in readers and not isinstance(reader.op, Result):
                readers[reader] = None
                doubts += isinstance(reader.op, If | SqueezeDynamic)
                stack += reader.outputs
    return list(readers)


def _can_run(graph: Graph, source: Node, facts: Sequence[Fact], followers: list[Node]) -> bool:
    """Try the followers on outputs with these facts, in a graph of their own."""
    trial, reached = Builder(Graph(graph.symbols)), set(source.outputs)
    given = {t: trial.input("", fact) for t, fact in zip(source.outputs, facts, strict=True)}
    for node in graph.ordered(followers):
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
            others = (t for t in node.arguments if t and t not in reached and t not in given)
            given |= {tensor: trial.input("", tensor.fact) for tensor in others}
    try:
        for tensor in copy_of(trial, graph, [t for n in followers for t in n.outputs], given):
            trial.output("", tensor)
        rewrite(trial.graph, [inline_decided_if, *RULES])
    except InvalidModel:
        return False
    except Unsupported:
        pass
    return True


RULES = [take_the_branch_whose_rank_can_run, squeeze_to_the_rank_that_can_run]
