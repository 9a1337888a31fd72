"""Resolving a rank that depends on sizes, where the consumers are valid for only one rank.

Exporters write `x.squeeze(axis)` as an If on the axis's size, so its branches differ in rank. Later
ops often accept only one of those ranks.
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

_DOWNSTREAM_LIMIT = 256
_AMBIGUITY_LIMIT = 4  # each nested choice of rank doubles the work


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
    ambiguous = [axis for axis, dim in enumerate(x.shape) if dims.equal(dim, 1) is None]
    if len(ambiguous) > _AMBIGUITY_LIMIT:
        return None
    squeezed = [
        b.squeeze(x, *ones, *chosen)
        for count in range(len(ambiguous) + 1)
        for chosen in combinations(ambiguous, count)
    ]
    index = _only_option(b.graph, b.root, [[tensor.fact] for tensor in squeezed])
    return None if index is None else squeezed[index]


def _is_ranked(tensor: Tensor) -> bool:
    return tensor.shape is not None


def _only_option(graph: Graph, node: Node, options: Sequence[Sequence[Fact]]) -> int | None:
    """The index of the only candidate output facts that the downstream nodes accept, or None."""
    downstream = _downstream(node)
    live = [i for i, facts in enumerate(options) if _can_run(graph, node, facts, downstream)]
    return live[0] if len(live) == 1 else None


def _downstream(node: Node) -> list[Node]:
    """The downstream nodes that are reached from `node` through tensors of unknown rank."""
    consumers: dict[Node, None] = {}
    stack, ambiguous = list(node.outputs), 0
    while stack and len(consumers) < _DOWNSTREAM_LIMIT and ambiguous < _AMBIGUITY_LIMIT:
        tensor = stack.pop()
        for consumer in () if _is_ranked(tensor) else tensor.consumers:
            if consumer not in consumers and not isinstance(consumer.op, Result):
                consumers[consumer] = None
                ambiguous += isinstance(consumer.op, If | SqueezeDynamic)
                stack += consumer.outputs
    return list(consumers)


def _can_run(graph: Graph, source: Node, facts: Sequence[Fact], downstream: list[Node]) -> bool:
    """Do the downstream nodes pass inference in a scratch graph, given these output facts?"""
    trial, reached = Builder(Graph(graph.symbols)), set(source.outputs)
    given = {t: trial.input("", fact) for t, fact in zip(source.outputs, facts, strict=True)}
    for node in graph.ordered(downstream):
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
            others = (t for t in node.arguments if t and t not in reached and t not in given)
            given |= {tensor: trial.input("", tensor.fact) for tensor in others}
    try:
        for tensor in copy_of(trial, graph, [t for n in downstream for t in n.outputs], given):
            trial.output("", tensor)
        rewrite(trial.graph, [inline_decided_if, *RULES])
    except InvalidModel:
        return False
    except Unsupported:
        pass
    return True


RULES = [take_the_branch_whose_rank_can_run, squeeze_to_the_rank_that_can_run]
