"""Ops whose result depends on an element's position alone: masks, reversals and rotations."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.axes import resolve_axes
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import FloorMod, GreaterEqual, LessEqual
from graphwright.ops.indexing import GatherElements


def diagonals(b: Builder, rows: Tensor, columns: Tensor) -> Tensor:
    """A matrix that numbers each element's diagonal: 0 is the main one, and 1 is above it."""
    return b.sub(b.range(0, columns), b.unsqueeze(b.range(0, rows), 1))


class Trilu(Composite):
    """Keeps what is on or above diagonal `k` of the last two axes, or on or below it."""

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


class ReverseSequence(Composite):
    """Reverses the first `lengths[i]` steps of each item `i` of the batch."""

    batch_axis: int
    time_axis: int

    def infer(self, ctx: Inference, x: Fact, lengths: Fact) -> Fact:
        batch, _ = resolve_axes((self.batch_axis, self.time_axis), x.rank)
        (count,) = ctx.ranked(lengths, 1, "the lengths")
        ctx.same(x.dims[batch], count, "the batch size and the number of lengths")
        return x.with_shape(x.shape)

    def decompose(self, b: Builder, x: Tensor, lengths: Tensor) -> Tensor:
        batch, time = resolve_axes((self.batch_axis, self.time_axis), x.rank)
        steps = b.unsqueeze(b.range(0, b.size(x, time)), *range(1, x.rank - time))
        ends = b.unsqueeze(b.cast(lengths, DType.i64), *range(1, x.rank - batch))
        sources = b.select(b.less(steps, ends), b.sub(b.sub(ends, 1), steps), steps)
        return b(GatherElements(time), x, b.expand(sources, b.shape_of(x)))


class Roll(Composite):
    """Rotates toward the end of each of `axes`, by one shift for each or one for all."""

    axes: tuple[int, ...]

    def infer(self, ctx: Inference, x: Fact, shifts: Fact) -> Fact:
        return x.with_shape(x.shape)

    def decompose(self, b: Builder, x: Tensor, shifts: Tensor) -> Tensor:
        each = b.expand(b.cast(shifts, DType.i64), [len(self.axes)])
        for index, axis in enumerate(self.axes):
            size = b.size(x, axis)
            cut = b(FloorMod(), b.sub(0, b.gather(each, index)), b.maximum(size, 1))
            x = b.concat([b.slice(x, axis, cut, None), b.slice(x, axis, 0, cut)], axis)
        return x
