"""Constant folding. Large results stay lazy: they are computed block by block when written."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import Array, Constant, Effect, Fact, Op, Tensor, Weight
from graphwright.graph.execution import apply
from graphwright.graph.recipes import Computed, Mapped, Transposed
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.elementwise import Elementwise
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.rewrite import Replacement, Rewriter, rule

GROWTH_LIMIT = 4 << 20  # bytes; a fold may produce this much, or the size of its inputs
WHOLE_LIMIT = 512 << 20  # for a result that cannot be computed block by block
_EAGER_LIMIT = 64 << 10
_RECIPE_COST_LIMIT = 24


@rule(Op)
def fold_constants(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    if not inputs or not b.root.outputs or op.bodies or op.effect is not Effect.PURE:
        return None
    facts = [tensor.fact for tensor in b.root.outputs]
    if all(fact.is_concrete for fact in facts):
        return [b.constant(fact.array) for fact in facts]
    if all(map(_is_empty, facts)):  # also avoids empty-tensor ops that crash OpenVINO
        return [b.constant(np.empty(fact.static_shape or 0, fact.dtype.numpy)) for fact in facts]
    for tensor in inputs:
        if tensor is not None and not isinstance(tensor.op, Constant):
            return None
    if op.decompresses(*(tensor and tensor.fact for tensor in inputs)):
        return None
    weights = _folded(op, [tensor.weight if tensor else None for tensor in inputs], facts)
    return None if weights is None else [b.constant(weight) for weight in weights]


def _is_empty(fact: Fact) -> bool:
    return 0 in (fact.shape or ()) and fact.dtype.is_real and fact.static_shape is not None


def _folded(op: Op, inputs: Sequence[Weight | None], facts: list[Fact]) -> list[Weight] | None:
    if any(fact.shape is None or not fact.dtype.bits for fact in facts):
        return None
    sources = [weight for weight in inputs if weight is not None]
    allowed = max(GROWTH_LIMIT, sum({id(weight): weight.nbytes for weight in sources}.values()))
    if not isinstance(op, Elementwise | Transpose):
        allowed = min(allowed, WHOLE_LIMIT)
    shapes = [shape for fact in facts if (shape := fact.static_shape) is not None]
    if len(shapes) == len(facts):
        if isinstance(op, Reshaping):
            return [sources[0].reshaped(shapes[0])]
        sizes = [prod(s) * fact.dtype.bits // 8 for s, fact in zip(shapes, facts, strict=True)]
        if sum(sizes) > allowed:
            return None
        cheap = sum(weight.cost for weight in sources) < _RECIPE_COST_LIMIT
        if min(sizes) > _EAGER_LIMIT and cheap and len(sources) == len(inputs):
            return [_recipe(op, sources, fact, index) for index, fact in enumerate(facts)]
    elif not all(weight.nbytes <= _EAGER_LIMIT for weight in sources):
        return None
    try:
        with np.errstate(all="ignore"):
            arrays = apply(op, [weight and weight.array() for weight in inputs])
    except (Unsupported, ArithmeticError, IndexError, MemoryError, ValueError):
        return None  # not an error: the node may be in a branch that never runs
    if sum(array.nbytes for array in arrays) > allowed:
        return None
    return [ArrayWeight(array) for array in arrays]


def _recipe(op: Op, sources: list[Weight], fact: Fact, index: int) -> Weight:
    def compute(*arrays: Array) -> Array:
        result: Array = apply(op, arrays)[index]
        return result

    if isinstance(op, Elementwise):
        return Mapped(fact.dtype, compute, op, *sources)
    if isinstance(op, Transpose):
        return Transposed(sources[0], op.perm)
    return Computed(fact.dtype, fact.static_shape or (), compute, (op, index), *sources)
