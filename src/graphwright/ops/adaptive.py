"""Pooling to given sizes. Output `i` of `m` covers all that `[i, i + 1) * n / m` touches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.checked import CheckedComposite
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceSum
from graphwright.ops.windows import product

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class AdaptiveAveragePool(CheckedComposite):
    def infer(self, ctx: Inference, x: Fact, sizes: Fact) -> Fact:
        return _pooled(ctx, x, sizes)

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor) -> Tensor:
        for axis in range(2, x.rank):
            places, inside = _taps(b, x, sizes, axis)
            inside = b.unsqueeze(inside, *range(2, x.rank - axis + 1))
            total = b.reduce(ReduceSum, b.select(inside, b.gather(x, places, axis), 0), [axis])
            x = b.div(total, b.reduce(ReduceSum, b.cast(inside, x.dtype), [0]))
        return x


class AdaptiveMaxPool(CheckedComposite):
    """A second output tells where each first maximum lies in its flat channel."""

    def infer(self, ctx: Inference, x: Fact, sizes: Fact) -> Sequence[Fact]:
        y = _pooled(ctx, x, sizes)
        return y, y.with_dtype(DType.i64)

    def output_types(self, x: Fact, sizes: Fact) -> Sequence[DType]:
        return x.dtype, DType.i64

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor) -> Sequence[Tensor]:
        count = product(b, b.sizes(x, 2))
        indices = b.expand(b.reshape(b.range(0, count), b.sizes(x, 2)), b.shape_of(x))
        for axis in range(2, x.rank):
            places, _ = _taps(b, x, sizes, axis)
            values = b.gather(x, places, axis)
            x = b.reduce(ReduceMax, values, [axis])
            lesser = b.less(values, b.unsqueeze(x, axis))
            candidates = b.select(lesser, count, b.gather(indices, places, axis))
            indices = b.reduce(ReduceMin, candidates, [axis])
        return x, indices


def _pooled(ctx: Inference, x: Fact, sizes: Fact) -> Fact:
    outputs = [ctx.size_from(size, "a pooled size") for size in ctx.entries(sizes, x.rank - 2)]
    return x.with_shape([*x.dims[:2], *outputs])


def _taps(b: Builder, x: Tensor, sizes: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Places as `[taps, outputs]`, and which of them are not a short window's last again."""
    old, new = b.size(x, axis), b.gather(sizes, axis - 2)
    scaled = b.mul(b.range(0, new), old)
    first, last = b.div(scaled, new), b.div(b.add(scaled, b.sub(old, 1)), new)
    places = b.add(b.unsqueeze(b.range(0, b.add(b.div(old, new), 2)), 1), first)
    inside = b.minimum(places, last)
    return inside, b.equal(places, inside)
