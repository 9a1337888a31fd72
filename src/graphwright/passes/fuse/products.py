"""Removing transposes and reshapes around matrix products, and transposes that only reshape."""

from __future__ import annotations

from graphwright.graph import Op, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.elementwise import Add
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.passes.matching import either_order
from graphwright.passes.simplify.reshapes import keeps_order, reshaped
from graphwright.rewrite import Replacement, Rewriter, rule


def _swaps_last_axes(x: Tensor) -> bool:
    if not isinstance(x.op, Transpose) or (rank := len(x.op.perm)) < 2:
        return False
    return x.op.perm == (*range(rank - 2), rank - 1, rank - 2)


@rule(MatMul, Gemm)
def fold_transpose_into_product(
    b: Rewriter, op: MatMul | Gemm, x: Tensor, y: Tensor, *rest: Tensor
) -> Replacement:
    if _swaps_last_axes(x):
        return b(op.replace(transpose_a=not op.transpose_a), x.operands[0], y, *rest)
    if _swaps_last_axes(y):
        return b(op.replace(transpose_b=not op.transpose_b), x, y.operands[0], *rest)
    return None


def _dense(y: Tensor) -> tuple[Tensor, Tensor, Tensor | None] | None:
    """The input, the weights and the bias of a dense layer."""
    match y if y.has_one_consumer else None:
        case Tensor(MatMul(False) | Gemm(False, _, 1, 1), [x, weights, *bias]):
            if weights.shape and weights.rank == 2 and all(map(_is_row, bias)):
                return x, weights, bias[0] if bias else None
        case Tensor(Add(), operands):
            for product, offset in either_order(*operands):
                if isinstance(product.op, MatMul) and _is_row(offset) and product.shape == y.shape:
                    found = _dense(product)
                    return found and (*found[:2], offset)
    return None


def _is_row(bias: Tensor) -> bool:
    return bias.weight is not None and all(size == 1 for size in bias.dims[:-1])


@rule(Reshaping)
def unflatten_product(b: Rewriter, op: Op, y: Tensor, *_: Tensor) -> Replacement:
    """Remove the flattening around a dense layer, since MatMul accepts any leading axes."""
    found = _dense(y)
    if found is None or not isinstance(found[0].op, Reshaping):
        return None
    flat, weights, bias = found
    x, shape = flat.operands[0], b.root.output.shape
    if not x.shape or not flat.shape or not shape:
        return None
    if not b.graph.symbols.is_positive(flat.shape[-1]):  # else the rows need not correspond
        return None
    product = y if isinstance(y.op, MatMul | Gemm) else next(t for t in y.operands if t is not bias)
    if x.shape[-1] != flat.shape[-1]:  # one reshape of the input then replaces both
        if shape[-1] != y.dims[-1] or element_count(shape[:-1]) != element_count(flat.shape[:-1]):
            return None
        rows = reshaped(b, x, (*shape[:-1], flat.shape[-1]))
        if rows is None:
            return None
        x = rows
    result = b.matmul(x, weights, transpose_b=getattr(product.op, "transpose_b", False))
    if bias is not None:
        result = b.add(result, b.squeeze(bias, *range(bias.rank - 1)))
    return reshaped(b, result, shape)


@rule(Transpose)
def transpose_as_reshape(b: Rewriter, op: Transpose, x: Tensor) -> Replacement:
    """Replace a Transpose that moves only axes of size 1 with a reshape.

    This is among the fusions so that it runs after the layout pass, which needs the Transpose.
    """
    if x.shape is None or not keeps_order(op.perm, x.shape):
        return None
    return reshaped(b, x, b.root.output.shape)


RULES = [fold_transpose_into_product, unflatten_product, transpose_as_reshape]
