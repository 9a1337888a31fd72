"""Ops whose axes or steps are inputs, since they are not known until the model runs.

The output rank is known whenever the number of axes is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from graphwright.errors import InvalidModel, RankUnknown, Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.graph.inference import RANK_LIMIT
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.composite import Composite
from graphwright.ops.cumulative import CumSum, Cumulative
from graphwright.ops.elementwise import FloorMod, LessEqual
from graphwright.ops.reductions import ReduceProd, ReduceSum
from graphwright.ops.slicing import Gather, PadMode, Slice
from graphwright.ops.support.axes import resolve_axes


class SqueezeDynamic(Composite):
    """Squeeze. With no axes it removes every dim of size 1, so the rank depends on the sizes."""

    def decompose(self, b: Builder, x: Tensor, axes: Tensor | None = None) -> Tensor:
        if axes is None:
            if x.fact.static_shape is None:
                raise RankUnknown
            return b.squeeze(x, *(axis for axis, dim in enumerate(x.dims) if dim == 1))
        if axes.fact.ints is not None:
            return b.squeeze(x, *axes.fact.ints)
        _, numbers = _unlisted_axes(b, axes, x.rank)
        wanted = b.constant(np.arange(x.rank - _count(axes))[:, None], DType.i64)
        sources = b.reduce(ReduceSum, b.cast(b(LessEqual(), numbers, wanted), DType.i64), [1])
        return b.reshape(x, b.gather(b.shape_of(x), sources))

    def evaluate(self, x: Array, axes: Array | None = None) -> Array:
        return x.squeeze(None if axes is None else tuple(axes.ravel().tolist()))


class UnsqueezeDynamic(Composite):
    def decompose(self, b: Builder, x: Tensor, axes: Tensor) -> Tensor:
        if axes.fact.ints is not None:
            return b.unsqueeze(x, *axes.fact.ints)
        is_other, numbers = _unlisted_axes(b, axes, x.rank + _count(axes))
        return b.reshape(x, b.gather(b.vector([1, b.shape_of(x)]), b.mul(numbers, is_other)))


class SliceDynamic(Composite):
    """Slice whose starts, stops, axes and steps are all inputs.

    With a negative step and a start before the first element, Python's slice is empty. With
    `clamps_start`, the start is clamped to the first element, as in ONNX.
    """

    clamps_start: bool = False

    def infer(
        self, ctx: Inference, x: Fact, starts: Fact, stops: Fact, axes: Fact, steps: Fact
    ) -> Any:
        if axes.is_concrete and steps.is_concrete:
            return super().infer(ctx, x, starts, stops, axes, steps)
        cut = range(x.rank) if axes.ints is None else resolve_axes(axes.ints, x.rank)
        return x.with_shape([ctx.fresh(0, d) if i in cut else d for i, d in enumerate(x.dims)])

    def evaluate(self, x: Array, starts: Array, stops: Array, axes: Array, steps: Array) -> Array:
        if self.clamps_start:
            starts = np.maximum(starts, -np.array(x.shape, np.int64)[axes])
        return Slice(tuple(axes.tolist()), tuple(steps.tolist())).evaluate(x, starts, stops)

    def decompose(
        self, b: Builder, x: Tensor, starts: Tensor, stops: Tensor, axes: Tensor, steps: Tensor
    ) -> Tensor:
        along, strides = axes.fact.ints, steps.fact.ints
        if along is None or strides is None:
            raise Unsupported("the axes and steps must be known before the model runs")
        starts = self.python_starts(b, x, starts, axes)
        return b(Slice(axes_of(x, along), strides), x, starts, b.vector(stops))

    def python_starts(self, b: Builder, x: Tensor, starts: Tensor, axes: Tensor) -> Tensor:
        if not self.clamps_start:
            return b.vector(starts)
        return b.maximum(b.vector(starts), b.sub(0, b.gather(b.shape_of(x), axes)))


class PadDynamic(Composite):
    """Pad whose axes are an input. `pads` has the amounts before each axis, then those after."""

    mode: PadMode = "constant"

    def decompose(self, b: Builder, x: Tensor, pads: Tensor, value: Tensor, axes: Tensor) -> Tensor:
        if axes.fact.ints is not None:
            listed = resolve_axes(axes.fact.ints, x.rank)
            places = [listed.index(axis) if axis in listed else -1 for axis in range(x.rank)]
            before, after = (b.gather(b.vector([s, 0]), places) for s in b.split(pads, 0, 2))
        else:
            spread = b.mul(b.reshape(pads, [2, -1, 1]), _one_hot_axes(b, axes, x.rank))
            amounts = b.reduce(ReduceSum, spread, [1])
            before, after = b.gather(amounts, 0), b.gather(amounts, 1)
        return b.pad(x, before, after, value, self.mode)


class CumulativeDynamic(Composite):
    """The cumulative op `total`, along the axis that the second input gives."""

    total: Cumulative

    def infer(self, ctx: Inference, x: Fact, axis: Fact) -> Fact:
        return x.with_shape(x.shape)

    def decompose(self, b: Builder, x: Tensor, axis: Tensor) -> Tensor:
        if axis.fact.ints:
            return b(self.total.replace(axis=axis.fact.ints[0]), x)
        rows = b.reshape(x, sizes_around(b, b.shape_of(x), axis))
        return b.reshape(b(self.total.replace(axis=1), rows), b.shape_of(x))


class TransposeDynamic(Op):
    """Transpose whose permutation is an input. An empty permutation reverses the axes."""

    def infer(self, ctx: Inference, x: Fact, perm: Fact) -> Fact:
        return x.with_shape(ctx.fresh_shape(x.rank))

    def evaluate(self, x: Array, perm: Array) -> Array:
        return x.transpose(perm.tolist() or None)


class AxisDynamic(Composite):
    """A gather or a scatter, along the axis that an extra first input gives."""

    op: Op

    def infer(self, ctx: Inference, axis: Fact, x: Fact, indices: Fact, *updates: Fact) -> Fact:
        if isinstance(self.op, Gather):
            return x.with_shape(ctx.fresh_shape(x.rank + indices.rank - 1 - self.op.batch_dims))
        return x.with_shape(x.shape)

    def output_types(self, axis: Fact, x: Fact, *others: Fact) -> list[DType]:
        return [x.dtype]

    def evaluate(self, axis: Array, *inputs: Array) -> Any:
        return self.op.replace(axis=axis.item()).evaluate(*inputs)

    def decompose(self, b: Builder, axis: Tensor, *inputs: Tensor) -> Tensor:
        if not axis.fact.ints:
            raise Unsupported("the axis must be known before the model runs")
        return b(self.op.replace(axis=axis.fact.ints[0]), *inputs)


def sizes_around(b: Builder, shape: Tensor, axis: Tensor) -> Tensor:
    """The product of the sizes before an axis, its own size, and the product of those after."""
    rank = b.size(shape, 0)
    places, axis = b.range(0, rank), b(FloorMod(), b.scalar(b.cast(axis, DType.i64)), rank)
    sides = b.less(places, axis), b.equal(places, axis), b.less(axis, places)
    return b.vector(b.reduce(ReduceProd, b.select(side, shape, 1), [0]) for side in sides)


def _count(axes: Tensor) -> int:
    count = axes.fact.size
    if not isinstance(count, int):
        raise RankUnknown
    if count > RANK_LIMIT:
        raise Unsupported(f"{axes.fact} is too long to be a list of axes")
    return count


def _one_hot_axes(b: Builder, axes: Tensor, rank: int) -> Tensor:
    """The axes, one-hot encoded as a [len(axes), rank] matrix."""
    if isinstance(axes.fact.size, int) and axes.fact.size > rank:
        raise InvalidModel(f"{axes.fact.size} axes are too many for rank {rank}")
    column = b.apply(FloorMod(), b.unsqueeze(b.vector(axes), 1), rank)
    return b.cast(b.equal(column, b.vector(range(rank))), DType.i64)


def _unlisted_axes(b: Builder, axes: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """A 0/1 mask of the axes that are not in `axes`, and its inclusive cumulative sum."""
    is_other = b.sub(1, b.reduce(ReduceSum, _one_hot_axes(b, axes, rank), [0]))
    return is_other, b(CumSum(), is_other)
