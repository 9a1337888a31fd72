"""Shape ops: ShapeOf, reshapes, Transpose, Expand, Tile and Range."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, isfinite, prod
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel
from graphwright.graph import VALUE_LIMIT, Array, DType, Fact, Inference, Op, Shape, Tensor
from graphwright.graph.facts import element_count, format_shape
from graphwright.ops.composite import Composite
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.support.axes import resolve_axes

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

__all__ = [
    "Expand",
    "Flatten",
    "Range",
    "Reshape",
    "ShapeOf",
    "Size",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
]


class Rearrangement(Op):
    """An op that only moves elements of its `data` inputs, so it can propagate symbolic values."""

    data: ClassVar[slice] = slice(0, 1)

    def infer_values(self, *inputs: Fact | None) -> Any:
        moved = range(len(inputs))[self.data]
        arrays = []
        for index, fact in enumerate(inputs):
            if fact is not None and index not in moved and not fact.is_concrete:
                return None
            arrays.append(fact and (fact.elements if index in moved else fact.array))
        try:
            return self.evaluate(*arrays)
        except (IndexError, ValueError) as error:
            raise InvalidModel(f"it fails on its constant inputs: {error}") from error


class Reshaping(Rearrangement, conforms=True):
    """An op that changes only the shape, and keeps the elements in row-major order."""

    def reshaped(self, x: Fact, shape: Sequence[Dim]) -> Fact:
        fact = Fact(x.dtype, shape)
        keeps_values = fact.static_shape is not None and Reshaping in self.counts_as
        return Fact(x.dtype, shape, x.values) if keeps_values else fact


class ShapeOf(Op):
    """The shape of `x`, as an i64 vector."""

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if x.shape is None:
            return Fact(DType.i64, [ctx.fresh()])
        return Fact(DType.i64, [len(x.shape)], x.shape)

    def evaluate(self, x: Array) -> Array:
        return np.array(x.shape, np.int64)


class Size(Composite):
    """The number of elements."""

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.reduce(ReduceProd, b.shape_of(x), [0])


class Reshape(Reshaping, conforms=True):
    """Gives `x` the shape `target`.

    A -1 in the target shape is inferred. With `special_zero`, a 0 copies the input's dim.
    """

    special_zero: bool = False

    def infer(self, ctx: Inference, x: Fact, target: Fact) -> Fact:
        entries = ctx.entries(target)
        if entries.count(-1) > 1 or any(dims.highest(entry) < -1 for entry in entries):
            raise InvalidModel(f"{format_shape(entries)} is not a valid target shape")
        sizes = [self._size(ctx, x, axis, entries) for axis in range(len(entries))]
        known = [size for size in sizes if size is not None]
        if x.shape is not None and len(sizes) - len(known) == 1:
            rest = self._inferred_dim(ctx, x, known, certain=-1 in entries)
            return self.reshaped(x, [rest if size is None else size for size in sizes])
        if x.shape is not None and len(sizes) == len(known):
            what = f"to reshape {x} to {format_shape(known)}, the element counts"
            ctx.same(x.size, element_count(known), what)
        return self.reshaped(x, [ctx.fresh() if size is None else size for size in sizes])

    def _size(self, ctx: Inference, x: Fact, axis: int, entries: Shape) -> Dim | None:
        """The output dim for one entry of the target shape, or None if the entry may be -1."""
        entry = entries[axis]
        if x.shape is not None and x.shape[axis : axis + 1] == (entry,):
            return entry
        if entry == -1 or (dims.lowest(entry) < 0 and -1 not in entries):
            return None
        size = ctx.size_from(entry, "a size in the target shape")
        if not self.special_zero or ctx.symbols.is_positive(size):
            return size
        if x.shape is None:
            return ctx.fresh()
        if axis < len(x.shape):
            return dims.nonzero_or(size, x.shape[axis])
        ctx.require(size, ">=", 1, "a 0 in the target shape has no dim to copy")
        return size

    def _inferred_dim(self, ctx: Inference, x: Fact, others: list[Dim], *, certain: bool) -> Dim:
        taken = element_count(others)
        if certain and self.special_zero:
            for size in others:
                ctx.require(size, ">=", 1, "beside a -1, no size of the target shape may be 0")
        elif dims.lowest(taken) < 1 and not certain:
            return ctx.fresh()
        if taken == 0:
            return ctx.fresh()
        ctx.require(x.size, "is a multiple of", taken, f"{x} cannot be reshaped")
        return dims.floordiv(x.size, taken)

    def evaluate(self, x: Array, target: Array) -> Array:
        shape = target.ravel().tolist()
        if self.special_zero:
            shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
        elif 0 in shape and -1 in shape and x.size == 0:
            # ONNX forbids this, but onnxruntime and TensorFlow infer the -1 from the nonzero dims.
            shape[shape.index(-1)] = prod(filter(None, x.shape)) // -prod(filter(None, shape))
        return x.reshape(shape)


class Flatten(Reshaping, Composite, conforms=True):
    """Reshapes to a matrix: the axes before `axis` form the rows, and the rest the columns."""

    axis: int = 1

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if x.shape is None:
            return x.with_shape([ctx.fresh() if self.axis else 1, ctx.fresh()])
        if abs(self.axis) > x.rank:
            raise InvalidModel(f"axis {self.axis} is out of range for rank {x.rank}")
        parts = x.shape[: self.axis], x.shape[self.axis :]
        return self.reshaped(x, [element_count(part) for part in parts])

    def evaluate(self, x: Array) -> Array:
        return x.reshape(prod(x.shape[: self.axis]), prod(x.shape[self.axis :]))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        parts = b.sizes(x, 0, self.axis), b.sizes(x, self.axis)
        return b.reshape(x, [b.reduce(ReduceProd, part, [0], keep_dims=True) for part in parts])


class Squeeze(Reshaping, conforms=True):
    """Removes `axes`, which must have size 1."""

    axes: tuple[int, ...]

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        axes = resolve_axes(self.axes, x.rank)
        for axis in axes:
            ctx.same(x.dims[axis], 1, "a squeezed dim and 1")
        return self.reshaped(x, [dim for axis, dim in enumerate(x.dims) if axis not in axes])

    def evaluate(self, x: Array) -> Array:
        return x.squeeze(self.axes)


class Unsqueeze(Reshaping, conforms=True):
    """Inserts dims of size 1. `axes` are positions in the output."""

    axes: tuple[int, ...]

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        shape = list(x.dims)
        for axis in sorted(resolve_axes(self.axes, x.rank + len(self.axes))):
            shape.insert(axis, 1)
        return self.reshaped(x, shape)

    def evaluate(self, x: Array) -> Array:
        return np.expand_dims(x, self.axes)


class Transpose(Rearrangement, conforms=True):
    """Permutes the axes: axis `i` of the output is axis `perm[i]` of `x`."""

    perm: tuple[int, ...]

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if sorted(self.perm) != list(range(len(self.perm))):
            raise InvalidModel(f"{list(self.perm)} is not a permutation")
        shape = ctx.ranked(x, len(self.perm), "the input")
        return x.with_shape([shape[axis] for axis in self.perm])

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.perm)


class Expand(Rearrangement, conforms=True):
    """Broadcasts `x` and a shape bidirectionally. With a scalar `x`, it is a fill."""

    def infer(self, ctx: Inference, x: Fact, shape: Fact) -> Fact:
        sizes = tuple(ctx.size_from(entry, "a size to expand to") for entry in ctx.entries(shape))
        return x.with_shape(ctx.broadcast(x.dims, sizes))

    def evaluate(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.ravel().tolist())))


class Tile(Rearrangement, conforms=True):
    """Repeats `x`. `repeats` has a count for each axis."""

    def infer(self, ctx: Inference, x: Fact, repeats: Fact) -> Fact:
        counts = [ctx.size_from(n, "a repeat count") for n in ctx.entries(repeats, x.rank)]
        return x.with_shape([dim * count for dim, count in zip(x.dims, counts, strict=True)])

    def evaluate(self, x: Array, repeats: Array) -> Array:
        return np.tile(x, repeats.ravel().tolist())


class Range(Op):
    """Like NumPy's `arange`, from three scalars: start, stop and step."""

    def infer(self, ctx: Inference, start: Fact, stop: Fact, step: Fact) -> Fact:
        dtype = ctx.same_type(start, stop, step)
        first, last, stride = (
            fact.values[0] if fact.values else None for fact in (start, stop, step)
        )
        if stride == 0:
            raise InvalidModel("the step is 0")
        if start.is_concrete and stop.is_concrete and step.is_concrete:
            return Fact(dtype, [self._length(start.array, stop.array, step.array)])
        first, last, stride = (as_size(value) for value in (first, last, stride))
        if first is None or last is None or not isinstance(stride, int):
            return Fact(dtype, [ctx.fresh()])
        span = last - first if stride > 0 else first - last
        length = dims.maximum(dims.ceildiv(span, abs(stride)), 0)
        if isinstance(length, int) and length <= VALUE_LIMIT and dtype.is_integer:
            return Fact(dtype, [length], tuple(first + i * stride for i in range(length)))
        return Fact(dtype, [length])

    def evaluate(self, start: Array, stop: Array, step: Array) -> Array:
        wide = np.int64 if start.dtype.kind in "iu" else np.float64
        steps = np.arange(self._length(start, stop, step), dtype=wide)
        values: Array = (steps * step.astype(wide) + start.astype(wide)).astype(start.dtype)
        return values

    @staticmethod
    def _length(*scalars: Any) -> int:
        start, stop, step = (scalar.item() for scalar in scalars)
        if isinstance(step, int):
            return max(0, -((start - stop) // step))
        count = float(stop - start) / float(step)
        if not isfinite(count):
            raise InvalidModel(f"the range from {start} to {stop} by {step} has no end")
        return max(0, ceil(count))


def as_size(value: object) -> Dim | None:
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    return value if isinstance(value, int | dims.Expr) else None


def merged_axes(b: Builder, x: Tensor, axis: int) -> Tensor:
    """Reshapes `x` to merge `axis` with the next axis."""
    length = b.mul(b.size(x, axis), b.size(x, axis + 1))
    return b.reshape(x, [b.sizes(x, 0, axis), length, b.sizes(x, axis + 2)])
