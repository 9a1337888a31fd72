"""The values that a model computes from its f16 and bf16 weights alone.

Folding stops at their cast to f32, so that they are stored as they are. That leaves the ops that
scale, split or join them in the graph. To a runtime, their results are still constants.
"""

from __future__ import annotations

from graphwright.graph import DType, Effect, Graph, Node, Tensor, Weight
from graphwright.graph.search import with_bodies
from graphwright.ops.elementwise import Convert, Elementwise
from graphwright.ops.reductions import Reduction
from graphwright.ops.shape import Rearrangement
from graphwright.passes.captures import captured
from graphwright.passes.fold_budget import FoldBudget
from graphwright.passes.folding import RECIPE_COST_LIMIT, recipe_of

FLOATS = DType.f32, DType.f16, DType.bf16

_Derivable = Elementwise | Rearrangement | Reduction
_REACH = 16  # ops
_WORK_LIMIT = 1 << 24  # element operations


def known_weight(x: Tensor, reach: int = _REACH) -> Weight | None:
    """The value of a constant, or of a tensor that cheap ops derive from stored ones.

    Nothing is derived from a lazy weight, since one such as a matrix's scales is slow to read.
    """
    node = x.producer
    if outer := captured(x):
        return known_weight(outer, reach)
    if x.weight or not reach or x.dtype not in FLOATS or not isinstance(node.op, _Derivable):
        return x.weight
    sources = []
    for operand in node.arguments:
        source = operand and known_weight(operand, reach - 1)
        if not operand or not source or (operand.weight and source.cost):
            return None
        sources.append(source)
    if not _is_derivable(node, sources):
        return None
    weight = recipe_of(node.op, sources, x.fact, x.index)
    return weight if weight.work <= _WORK_LIMIT else None


def derived_weights(graph: Graph) -> dict[Tensor, Weight]:
    """A lazy weight for each such tensor, in bodies too. The graph is not changed."""
    values, budget = dict[Tensor, Weight](), FoldBudget(graph)
    for inner in with_bodies(graph):
        for node in inner.ordered():
            sources = [weight for x in node.arguments if x and (weight := values.get(x, x.weight))]
            if len(sources) == len(node.arguments) and _is_derivable(node, sources):
                results = {y: recipe_of(node.op, sources, y.fact, y.index) for y in node.outputs}
                if budget.spend(0, sum(weight.work for weight in results.values())):
                    values |= results
    return values


def _is_derivable(node: Node, sources: list[Weight]) -> bool:
    if not isinstance(node.op, _Derivable):
        return False
    if node.op.effect is not Effect.PURE or not any(weight.dtype in FLOATS for weight in sources):
        return False
    if not isinstance(node.op, Convert) and node.op.decompresses(*(x.fact for x in node.inputs)):
        return False
    total = sum(weight.size for weight in sources)
    return sum(weight.cost for weight in sources) < RECIPE_COST_LIMIT and all(
        y.dtype in FLOATS and y.fact.static_shape is not None and y.fact.size in range(1, total + 1)
        for y in node.outputs
    )
