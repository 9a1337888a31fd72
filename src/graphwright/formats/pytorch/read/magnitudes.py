"""Variances, and the norms of vectors and matrices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf
from typing import Literal

from graphwright.dims import lowest
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, computed_type, reads
from graphwright.formats.pytorch.operands import as_type, axes_for, axis_for
from graphwright.formats.pytorch.read.reductions import Dims, reduced, reduced_count
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder, Operand
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.support.axes import resolve_axes
from graphwright.ops.support.complex_numbers import magnitude, parts
from graphwright.ops.support.norms import lp_norm


@reads("var", "std", "var_mean", "std_mean")
def variance(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    correction: Operand | None = None,
    keepdim: bool = False,
) -> list[Tensor]:
    mean = reduced(b, ops.ReduceMean, x, dim, keepdim=True)
    centred = b.sub(x, mean)
    terms = [centred] if x.dtype.is_real else parts(b, centred)
    squares = reduce(b.add, [b.mul(term, term) for term in terms])
    correction = int(unbiased) if correction is None else correction
    if correction == 0:
        spread = reduced(b, ops.ReduceMean, squares, dim, keepdim)
    else:
        count = b.cast(reduced_count(b, x, dim), squares.dtype)
        freedom = b.maximum(b.sub(count, as_type(b, correction, count.dtype)), 0)
        spread = b.div(reduced(b, ops.ReduceSum, squares, dim, keepdim), freedom)
    return [
        b(Sqrt(), spread) if node.op_type.startswith("std") else spread,
        mean if keepdim else b.squeeze(mean, *axes_for(x, dim)),
    ]


def p_norm(b: Builder, x: Tensor, p: float, dim: Dims, keepdim: bool = False) -> Tensor:
    x = x if x.dtype.is_real else magnitude(b, x)
    return lp_norm(b, x, p, axes_for(x, dim), keep_dims=keepdim)


@reads("linalg_vector_norm", "frobenius_norm")
def vector_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    ord_: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    return p_norm(b, b.cast(x, computed_type(dtype or x.dtype)), ord_, dim, keepdim)


@reads("norm")
def norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    p: float | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    return vector_norm(b, node, x, 2 if p is None else p, dim, keepdim, dtype)


@reads("linalg_matrix_norm")
def matrix_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    ord_: float | Literal["fro", "nuc"] = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    if len(dim) != 2:
        raise InvalidModel(f"a matrix has 2 axes, not {len(dim)}")
    if ord_ == "fro":
        return vector_norm(b, node, x, 2, dim, keepdim, dtype)
    if isinstance(ord_, str) or abs(ord_) not in (1, inf):
        raise Unsupported(f"its norm of order {ord_!r} needs singular values")
    summed, compared = resolve_axes(dim, x.rank)[:: 1 if abs(ord_) == 1 else -1]
    sums = vector_norm(b, node, x, 1, summed, keepdim=True, dtype=dtype)
    best = reduced(b, ops.ReduceMax if ord_ > 0 else ops.ReduceMin, sums, compared, keepdim=True)
    if ord_ > 0 and lowest(x.dims[compared]) == 0:  # the maximum of nothing would be -inf
        best = b.select(b.equal(b.size(x, compared), 0), 0, best)
    return best if keepdim else b.squeeze(best, *dim)


@reads("linalg_norm")
def vector_or_matrix_norm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    ord_: float | Literal["fro", "nuc"] | None = None,
    dim: Sequence[int] | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    axes = range(x.rank) if dim is None else dim
    if isinstance(ord_, str) or (ord_ is not None and len(axes) == 2):
        return matrix_norm(b, node, x, ord_, axes, keepdim, dtype)
    return norm(b, node, x, ord_, dim, keepdim, dtype)


@reads("renorm")
def renormalise(
    b: Builder, node: TorchNode, x: Tensor, p: float, dim: int, maxnorm: float
) -> Tensor:
    others = [axis for axis in range(x.rank) if axis != axis_for(x, dim)]
    norms = p_norm(b, x, p, others, keepdim=True) if others else magnitude(b, x)
    factors = b.select(b.less(maxnorm, norms), b.div(maxnorm, b.add(norms, 1e-7)), 1)
    return b.mul(x, b.cast(factors, x.dtype))
