"""The values that a model computes from its f16 and bf16 weights alone.

Folding stops at their cast to f32, so that they are stored as they are. That leaves the ops that
scale, split or join them in the graph, between a weight and its product.
"""

from __future__ import annotations

from graphwright.graph import DType, Effect, Graph, Node, Tensor, Weight
from graphwright.ops.elementwise import Convert, Elementwise
from graphwright.ops.reductions import Reduction
from graphwright.ops.shape import Rearrangement
from graphwright.passes.fold_budget import FoldBudget
from graphwright.passes.folding import RECIPE_COST_LIMIT, recipe_of

FLOATS = DType.f32, DType.f16, DType.bf16


def derived_weights(graph: Graph) -> dict[Tensor, Weight]:
    """A lazy weight for each such tensor, in bodies too. The graph is not changed."""
    values, budget = dict[Tensor, Weight](), FoldBudget(graph)
    for inner in (graph, *(body for node in graph.walk() for body in node.op.bodies)):
        for node in inner.ordered():
            sources = [weight for x in node.arguments if x and (weight := values.get(x, x.weight))]
            if len(sources) == len(node.arguments) and _is_derivable(node, sources):
                results = {y: recipe_of(node.op, sources, y.fact, y.index) for y in node.outputs}
                if budget.spend(0, sum(weight.work for weight in results.values())):
                    values |= results
    return values


def _is_derivable(node: Node, sources: list[Weight]) -> bool:
    if not isinstance(node.op, Elementwise | Rearrangement | Reduction):
        return False
    if node.op.effect is not Effect.PURE or not any(weight.dtype in FLOATS for weight in sources):
        return False
    if not isinstance(node.op, Convert) and node.op.decompresses(*(x.fact for x in node.inputs)):
        return False
    total = sum(weight.size for weight in sources)
    return sum(weight.cost for weight in sources) < RECIPE_COST_LIMIT and all(
        y.dtype in FLOATS and y.fact.static_shape and y.fact.size in range(1, total + 1)
        for y in node.outputs
    )
