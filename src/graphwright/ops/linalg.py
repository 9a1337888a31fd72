"""Linear algebra on the last two axes: Det, Inverse, Trilu and EyeLike."""

from __future__ import annotations

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Shape, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, GreaterEqual, LessEqual
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.sorting import ArgMax
from graphwright.ops.support.precision import in_f32


class Det(Composite):
    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_shape(_square(ctx, x)[:-2])

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.linalg.det(x.astype(np.float64)), x.dtype)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        _, pivots = gauss_jordan(b, in_f32(b, x))
        return b.cast(b.reduce(ReduceProd, pivots, [-1]), x.dtype)


class Inverse(Composite):
    """The matrix inverse, or with `adjoint` the inverse of the transpose."""

    adjoint: bool = False

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_shape(_square(ctx, x))

    def evaluate(self, x: Array) -> Array:
        inverse = np.linalg.inv(x.astype(np.float64)).astype(x.dtype)
        return inverse.swapaxes(-1, -2) if self.adjoint else inverse

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        wide, size = in_f32(b, b.move_axis(x, -1, -2) if self.adjoint else x), b.size(x, -1)
        identity = b.cast(b.equal(diagonals(b, size, size), 0), wide.dtype)
        solved, _ = gauss_jordan(b, b.concat([wide, b.expand(identity, b.shape_of(x))], -1))
        return b.cast(b.slice(solved, -1, size, None), x.dtype)


def _square(ctx: Inference, x: Fact) -> Shape:
    if x.rank < 2:
        raise InvalidModel(f"{x} is not a matrix")
    size = ctx.same(x.dims[-2], x.dims[-1], "the numbers of rows and of columns")
    return (*x.dims[:-2], size, size)


def gauss_jordan(b: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    """Gauss-Jordan elimination with row pivoting: the reduced matrix, and the pivots.

    A pivot that swaps two rows is negated, so that the product of them all is the determinant.
    """
    size, shape = b.size(x, -2), b.shape_of(x)
    rows = b.unsqueeze(b.range(0, size), 1)

    def step(
        b: Builder, k: Tensor, matrix: Tensor, pivots: Tensor
    ) -> tuple[None, list[Tensor], list[Tensor]]:
        here = b.vector([k])
        magnitudes = b.select(b.less(rows, k), -1, b(Abs(), b.gather(matrix, here, -1)))
        best = b(ArgMax(x.rank - 2, keep_dims=True), magnitudes)
        order = b.select(b.equal(rows, k), best, b.select(b.equal(rows, best), k, rows))
        matrix = b(GatherElements(x.rank - 2), matrix, b.expand(order, shape))
        row, column = b.gather(matrix, here, -2), b.gather(matrix, here, -1)
        pivot = b.gather(row, here, -1)
        row = b.div(row, b.select(b.equal(pivot, 0), 1, pivot))
        matrix = b.select(b.equal(rows, k), row, b.sub(matrix, b.mul(column, row)))
        signed = b.select(b.equal(best, k), pivot, b.sub(0, pivot))
        return None, [matrix, b.select(b.equal(rows, k), signed, pivots)], []

    ones = b.full([b.sizes(x, 0, -1), 1], 1, x.dtype)
    # The body cannot be built for a matrix that is known to be empty.
    matrix, pivots = (x, ones) if x.dims[-2] == 0 else b.loop(size, None, [x, ones], step)
    return matrix, b.squeeze(pivots, -1)


def diagonals(b: Builder, rows: Tensor, columns: Tensor) -> Tensor:
    """The matrix of diagonal offsets, `column - row`: 0 on the main diagonal, positive above it."""
    return b.sub(b.range(0, columns), b.unsqueeze(b.range(0, rows), 1))


class Trilu(Composite):
    """Keeps the triangle on and above diagonal `k` if `upper`, or else on and below it."""

    upper: bool = True

    def infer(self, ctx: Inference, x: Fact, k: Fact | None = None) -> Fact:
        if x.rank < 2:
            raise InvalidModel(f"{x} is not a matrix")
        return x.with_shape(x.shape)

    def decompose(self, b: Builder, x: Tensor, k: Tensor | None = None) -> Tensor:
        numbers = diagonals(b, b.size(x, -2), b.size(x, -1))
        side = GreaterEqual() if self.upper else LessEqual()
        return b.select(b.apply(side, numbers, b.scalar(k) if k else 0), x, 0)


class EyeLike(Composite):
    """A matrix of the input's shape, with ones on diagonal `k`."""

    dtype: DType
    k: int = 0

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return Fact(self.dtype, ctx.ranked(x, 2, "the input"))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.cast(b.equal(diagonals(b, b.size(x, 0), b.size(x, 1)), self.k), self.dtype)
