"""Attention whose batch and heads are merged into one axis. Runtimes' kernels want them apart."""

from __future__ import annotations

from graphwright.graph import Shape, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Reshaping
from graphwright.ops.softmax import Softmax
from graphwright.rewrite import Replacement, Rewriter, rule

_STEPS = ops.Add | ops.Select | ops.Multiply | ops.Divide | ops.Maximum
_MOST_STEPS = 9


@rule(MatMul, makes=ScaledDotProductAttention)
def unmerge_heads(b: Rewriter, op: MatMul, weights: Tensor, v: Tensor) -> Replacement:
    """Compute attention at rank 4, if its values come from there."""
    match v:
        case Tensor(Reshaping(), [Tensor(shape=[batch, int(heads), *matrix]) as values, *_]):
            if len(matrix) != 2 or not heads or v.shape != (batch * heads, *matrix):
                return None
        case _:
            return None
    path = _path_from_product(weights, (batch, heads), _MOST_STEPS)
    if not path or weights.rank != 3 or not any(isinstance(x.op, Softmax) for x in path):
        return None
    lifted: dict[Tensor, Tensor] = {}
    for x in path:
        if isinstance(x.op, Reshaping):
            lifted[x] = lifted[x.operands[0]]
        else:
            operands = (
                lifted.get(y) or (_split(b, y, heads) if x.rank == 3 else y) for y in x.operands
            )
            lifted[x] = b(Softmax(3) if isinstance(x.op, Softmax) else x.op, *operands)
    y = b(op, lifted[weights], values)
    return b.reshape(y, [b.mul(b.size(y, 0), heads), b.sizes(y, 2)])


def _path_from_product(x: Tensor, leading: Shape, reach: int) -> list[Tensor]:
    """The steps from a product to `x`, if each treats the matrix of every head apart."""
    merged = leading[0] * leading[1]
    if not (reach and x.has_one_consumer and x.shape and x.shape[:-2] in (leading, (merged,))):
        return []
    if x.rank == 3 and not isinstance(x.op, Reshaping):
        stacks = (None if y.shape is None else y.shape[:-2] for y in x.operands)
        if any(stack not in ((), (1,), (merged,)) for stack in stacks):
            return []
    match x:
        case Tensor(MatMul(), operands) if all(len(y.shape or ()) == x.rank for y in operands):
            return [x]
        case Tensor(Reshaping(), [inner, *_]) if (inner.shape or ())[-2:] == x.dims[-2:]:
            earlier = [inner]
        case Tensor(Softmax(axis), [inner]) if axis in (-1, x.rank - 1):
            earlier = [inner]
        case Tensor(op, operands) if isinstance(op, _STEPS):
            earlier = operands
        case _:
            return []
    paths = (_path_from_product(y, leading, reach - 1) for y in earlier)
    return next(([*path, x] for path in paths if path), [])


def _split(b: Rewriter, x: Tensor, heads: int) -> Tensor:
    """From [batch * heads, rows, columns] to rank 4. What all heads share stays as it is."""
    if x.rank < 3 or x.dims[0] == 1 != heads:
        return x
    source = x.operands[0] if isinstance(x.op, Reshaping) else x
    if (source.shape or ())[1:] == (heads, *x.dims[1:]) and source.dims[0] * heads == x.dims[0]:
        return source
    return b.reshape(x, [b.div(b.size(x, 0), heads), heads, b.sizes(x, 1)])
