"""The norms of vectors."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from graphwright.graph import Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, NotEqual, Power


def lp_norm(
    b: Builder, x: Tensor, p: float, axes: Sequence[int], *, keep_dims: bool = False
) -> Tensor:
    """The norm of any order, of a real tensor. Order 0 counts the elements that are not zero."""

    def reduced(kind: type[ops.Reduction], terms: Tensor) -> Tensor:
        return b.reduce(kind, terms, axes, keep_dims=keep_dims) if axes else terms

    if p == 0:
        return reduced(ops.ReduceSum, b.cast(b.apply(NotEqual(), x, 0), x.dtype))
    if p in (1, 2) and axes:
        return reduced(ops.ReduceL1 if p == 1 else ops.ReduceL2, x)
    sizes = b(Abs(), x)
    if abs(p) == inf or not axes:
        return reduced(ops.ReduceMax if p > 0 else ops.ReduceMin, sizes)
    return b.apply(Power(), reduced(ops.ReduceSum, b.apply(Power(), sizes, p)), 1 / p)
