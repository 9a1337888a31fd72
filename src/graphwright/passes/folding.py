"""Constant folding. Large results stay lazy: they are computed block by block when written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from graphwright.dims import highest
from graphwright.errors import Unsupported
from graphwright.graph import Array, Constant, Effect, Fact, Node, Op, Tensor, Weight
from graphwright.graph.execution import apply
from graphwright.graph.recipes import Computed, Mapped, Transposed
from graphwright.graph.search import downstream, reachable
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.elementwise import Elementwise
from graphwright.ops.shape import Reshaping, ShapeOf, Transpose
from graphwright.passes.fold_budget import current_budget, work_of
from graphwright.rewrite import Replacement, Rewriter, rule

GROWTH_LIMIT = 4 << 20  # bytes; a fold may produce this much, or the size of its inputs
WHOLE_LIMIT = 512 << 20  # for a result that cannot be computed block by block
_EAGER_LIMIT = 64 << 10
_COPY_LIMIT = 16 << 10  # a copy this small is better than the node that would make it
_REACH = 64  # how many nodes a search follows
RECIPE_COST_LIMIT = 24


@rule(Op)
def fold_constants(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    if not _is_function(b.root):
        return None
    facts = [tensor.fact for tensor in b.root.outputs]
    if all(fact.is_concrete for fact in facts):
        return [b.constant(fact.array) for fact in facts]
    if all(map(_is_empty, facts)):  # also avoids empty-tensor ops that crash OpenVINO
        return [b.constant(np.empty(fact.static_shape or 0, fact.dtype.numpy)) for fact in facts]
    for tensor in inputs:
        if tensor is not None and not isinstance(tensor.op, Constant):
            return None
    weights = None if _decompresses(b.root) else _folded(b.root)
    return None if weights is None else [b.constant(weight) for weight in weights]


def _is_empty(fact: Fact) -> bool:
    return 0 in (fact.shape or ()) and fact.dtype.is_real and fact.static_shape is not None


def _folded(node: Node) -> list[Weight] | None:
    """The values of a node whose inputs are constants, unless they would cost too much."""
    op, facts = node.op, [tensor.fact for tensor in node.outputs]
    if any(fact.shape is None or not fact.dtype.bits for fact in facts):
        return None
    inputs = [tensor.weight if tensor else None for tensor in node.arguments]
    sources = [weight for weight in inputs if weight is not None]
    shapes = [shape for fact in facts if (shape := fact.static_shape) is not None]
    if len(shapes) < len(facts):
        return _folded_with_unknown_sizes(node, inputs)
    if _stores_twice(node):
        return None
    if isinstance(op, Reshaping):
        return [recipe_of(op, sources, facts[0], 0)]
    sizes = [prod(s) * fact.dtype.bits // 8 for s, fact in zip(shapes, facts, strict=True)]
    if sum(sizes) > _size_limit(node):
        return None
    work = work_of(node)
    is_shallow = sum(weight.cost for weight in sources) < RECIPE_COST_LIMIT
    if min(sizes) > _EAGER_LIMIT and is_shallow and len(sources) == len(inputs):
        recipes = [recipe_of(op, sources, fact, index) for index, fact in enumerate(facts)]
        for recipe in recipes:
            recipe.work += work
        return recipes if _afford(node, sum(sizes), sum(r.work for r in recipes)) else None
    work += sum(weight.work for weight in sources)
    return _evaluated(op, inputs) if _afford(node, sum(sizes), work) else None


def _folded_with_unknown_sizes(node: Node, inputs: Sequence[Weight | None]) -> list[Weight] | None:
    """For an op such as NonZero. It is evaluated if its inputs and its bound are both small."""
    bound = sum(highest(x.fact.size) * x.dtype.bits / 8 for x in node.outputs)
    if any(weight and weight.nbytes > _EAGER_LIMIT for weight in inputs) or bound > GROWTH_LIMIT:
        return None
    weights = _evaluated(node.op, inputs) if _afford(node, 0, work_of(node)) else None
    return weights if weights and _afford(node, sum(w.nbytes for w in weights), 0) else None


def is_worth_sharing(weight: Weight) -> bool:
    """Quantised weights are not, as runtimes match them only next to their dequantisation."""
    return weight.dtype.is_float and weight.dtype.bits > 8 and weight.nbytes > _COPY_LIMIT


def _stores_twice(node: Node) -> bool:
    """Would the result hold much of a weight that must be stored for other nodes too?

    The node then stays, and the runtime folds it. It does not do so for what a body captures.
    """
    for x in node.inputs:
        if (weight := x.weight) and is_worth_sharing(weight) and 1 < len(x.consumers) <= _REACH:
            own = _bytes_of(weight, _stored_forms(node.outputs))
            total = _bytes_of(weight, _stored_forms([x]))
            if own > _COPY_LIMIT and total > weight.nbytes + _COPY_LIMIT:
                return not any(user.op.bodies for y in node.outputs for user in y.consumers)
    return False


def _stored_forms(tensors: Sequence[Tensor]) -> set[Tensor]:
    """What would be written for these tensors, once all that follows from constants is folded."""
    return {
        y
        for x in tensors
        for y in downstream(x, _will_fold, _REACH)
        if not all(isinstance(user.op, ShapeOf) or _will_fold(user) for user in y.consumers)
    }


def _will_fold(node: Node) -> bool:
    def unfolded_sources(user: Node) -> Iterator[Node]:
        return (x.producer for x in user.arguments if x and not (x.weight or x.fact.is_concrete))

    for count, step in enumerate(reachable([node], unfolded_sources)):
        if count > _REACH or not _is_function(step) or _decompresses(step):
            return False
    return True


def _is_function(node: Node) -> bool:
    """Does it compute results from its inputs alone, with no body and no effect?"""
    op = node.op
    return bool(node.inputs and node.outputs) and not op.bodies and op.effect is Effect.PURE


def _decompresses(node: Node) -> bool:
    return node.op.decompresses(*(tensor and tensor.fact for tensor in node.arguments))


def _bytes_of(weight: Weight, forms: Iterable[Tensor]) -> int:
    """A form that is larger than the weight owes that to other inputs."""
    sizes = (min(highest(x.fact.size), weight.size) if x.shape else 1 for x in forms)
    return int(sum(sizes)) * weight.dtype.bits // 8


def _size_limit(node: Node) -> int:
    limit = max(GROWTH_LIMIT, sum(x.weight.nbytes for x in set(node.inputs) if x.weight))
    return limit if isinstance(node.op, Elementwise | Transpose) else min(limit, WHOLE_LIMIT)


def _afford(node: Node, size: int, work: float) -> bool:
    """Charge the budget. The bytes of an input that only this node reads are freed."""
    freed = sum(x.weight.nbytes for x in set(node.inputs) if x.weight and x.has_one_consumer)
    return current_budget().spend(size - freed, work)


def _evaluated(op: Op, inputs: Sequence[Weight | None]) -> list[Weight] | None:
    try:
        with np.errstate(all="ignore"):
            arrays = apply(op, [weight and weight.array() for weight in inputs])
    except (Unsupported, ArithmeticError, IndexError, MemoryError, ValueError):
        return None  # the node may be in a branch that never runs
    return [ArrayWeight(array) for array in arrays]


def recipe_of(op: Op, sources: list[Weight], fact: Fact, index: int) -> Weight:
    """One result of the op, as a lazy weight."""

    def compute(*arrays: Array) -> Array:
        result: Array = apply(op, arrays)[index]
        return result

    if isinstance(op, Reshaping):
        return sources[0].reshaped(fact.static_shape or ())
    if isinstance(op, Elementwise):
        return Mapped(fact.dtype, compute, op, *sources)
    if isinstance(op, Transpose):
        return Transposed(sources[0], op.perm)
    return Computed(fact.dtype, fact.static_shape or (), compute, (op, index), *sources)
