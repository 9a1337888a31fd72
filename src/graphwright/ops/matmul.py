"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Op, Shape, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.slicing import Gather
from graphwright.ops.support.precision import widened

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

__all__ = ["Gemm", "GroupedMatMul", "MatMul"]


class MatMul(Op):
    """NumPy's `matmul`. `transpose_a` and `transpose_b` first swap that input's last two axes."""

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, ctx: Inference, a: Fact, b: Fact) -> Fact:
        if not a.rank or not b.rank:
            raise InvalidModel(f"a matrix product needs vectors or matrices, but has {a} and {b}")
        left, right = _swapped(a.dims, self.transpose_a), _swapped(b.dims, self.transpose_b)
        ctx.same(left[-1], right[-2:][0], f"to multiply {a} by {b}, the inner dims")
        columns = right[-1:] if len(right) > 1 else ()
        batch = ctx.broadcast(left[:-2], right[:-2])
        return Fact(ctx.same_type(a, b), [*batch, *left[-2:-1], *columns])

    def infer_values(self, a: Fact, b: Fact) -> Array | None:
        left, right = a.elements, b.elements
        if left is None or right is None or not a.dtype.is_integer:
            return None
        return np.asarray(np.matmul(*self._oriented(left, right)), object)

    def evaluate(self, a: Array, b: Array) -> Array:
        dtype = a.dtype
        a, b = self._oriented(widened(a), widened(b))
        if a.ndim > 2 and b.ndim == 2 and a.size:  # one large matmul is faster than a batch
            product = (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])
            return np.asarray(product, dtype)
        return np.asarray(a @ b, dtype)

    def _oriented(self, a: Array, b: Array) -> tuple[Array, Array]:
        a = a.swapaxes(-1, -2) if self.transpose_a and a.ndim > 1 else a
        return a, b.swapaxes(-1, -2) if self.transpose_b and b.ndim > 1 else b


class Gemm(Composite):
    """`alpha * a @ b + beta * c`, where `c` is optional.

    `b` has rank 2, and so has `a` unless `any_rank`.
    """

    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0
    any_rank: bool = False

    def infer(self, ctx: Inference, a: Fact, b: Fact, c: Fact | None = None) -> Fact:
        left = a if self.any_rank else a.with_shape(ctx.ranked(a, 2, "the first input of Gemm"))
        right = b.with_shape(ctx.ranked(b, 2, "the second input of Gemm"))
        return MatMul(self.transpose_a, self.transpose_b).infer(ctx, left, right)

    def decompose(self, b: Builder, x: Tensor, y: Tensor, c: Tensor | None = None) -> Tensor:
        def scaled(tensor: Tensor, factor: float) -> Tensor:
            if factor == 1:
                return tensor
            if tensor.dtype.is_float or float(factor).is_integer():
                return b.mul(tensor, factor)
            return b.cast(b.mul(b.cast(tensor, DType.f64), factor), tensor.dtype)

        product = scaled(b(MatMul(self.transpose_a, self.transpose_b), x, y), self.alpha)
        return product if c is None or self.beta == 0 else b.add(product, scaled(c, self.beta))


class GroupedMatMul(Composite):
    """`x[m] @ weights[g] + bias[g]`, for each group `g` that row `m` of `groups` lists."""

    transpose_b: bool = False

    def evaluate(self, x: Array, weights: Array, groups: Array, bias: Array | None = None) -> Array:
        result = np.zeros((*groups.shape, weights.shape[1 if self.transpose_b else 2]), x.dtype)
        for group in np.unique(groups):
            chosen = np.nonzero(groups == group)
            product = MatMul(transpose_b=self.transpose_b).evaluate(x[chosen[0]], weights[group])
            result[chosen] = product if bias is None else product + bias[group]
        return result

    def decompose(
        self, b: Builder, x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        """Multiplies every row by every group: gathering weights per row takes more memory."""
        products = b.transpose(b.matmul(x, weights, transpose_b=self.transpose_b), (1, 0, 2))
        return b(Gather(1, batch_dims=1), b.add(products, bias) if bias else products, groups)


def _swapped(shape: Shape, transposed: bool) -> Shape:
    return (*shape[:-2], *shape[:-3:-1]) if transposed else shape
