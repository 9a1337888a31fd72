"""Ops that read or write elements at given indices. A negative index counts from the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel, RankUnknown
from graphwright.graph import Array, DType, Fact, Inference, Op, Shape, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import FloorDivide, FloorMod
from graphwright.ops.shape import Rearrangement
from graphwright.ops.support.axes import resolve_axes, resolve_axis, with_dim
from graphwright.ops.support.known import is_never_negative

Combine: TypeAlias = Literal["none", "add", "mul", "min", "max", "mean"]
Index: TypeAlias = tuple[Array, ...]

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mean": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


class GatherND(Rearrangement, conforms=True):
    """The last axis of `indices` holds coordinates. The first `batch_dims` axes are shared."""

    batch_dims: int = 0

    def infer(self, ctx: Inference, x: Fact, indices: Fact) -> Fact:
        return x.with_shape(_gather_nd_shape(ctx, x, indices, self.batch_dims))

    def evaluate(self, x: Array, indices: Array) -> Array:
        rows = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        taken = np.asarray(x[(*rows, *np.moveaxis(indices, -1, 0))], x.dtype)
        rest = x.shape[self.batch_dims + indices.shape[-1] :]
        return np.broadcast_to(taken, (*indices.shape[:-1], *rest))


class GatherElements(Rearrangement, conforms=True):
    """`y[i, j] = x[i, indices[i, j]]` for axis 1. On other axes, `indices` may be smaller."""

    axis: int = 0

    def infer(self, ctx: Inference, x: Fact, indices: Fact) -> Fact:
        if x.shape is None:
            return x.with_shape(indices.dims)
        resolve_axis(self.axis, x.rank)
        return x.with_shape(ctx.ranked(indices, x.rank, "the indices"))

    def evaluate(self, x: Array, indices: Array) -> Array:
        return x[_element_index(indices, self.axis)]


class ScatterND(Op):
    """A copy of `x`, with `updates` where GatherND would read. A mean of integers rounds down."""

    reduction: Combine = "none"

    def infer(self, ctx: Inference, x: Fact, indices: Fact, updates: Fact) -> Fact:
        dtype = ctx.same_type(x, updates)
        known = x.shape is not None and indices.shape and isinstance(indices.shape[-1], int)
        if known and updates.shape is not None:
            expected = _gather_nd_shape(ctx, x, indices, 0)
            ctx.same_shape(updates.shape, expected, "the shapes of the updates and the target")
        return Fact(dtype, x.shape)

    def infer_values(self, x: Fact, indices: Fact, updates: Fact) -> Array | None:
        places = indices.array
        if self.reduction != "none" or places is None or x.elements is None:
            return None
        return None if (new := updates.elements) is None else self.evaluate(x.elements, places, new)

    def evaluate(self, x: Array, indices: Array, updates: Array) -> Array:
        # A leading axis of size 1 makes the indexing work for index tuples of length 0.
        places = np.zeros(indices.shape[:-1], np.intp), *np.moveaxis(indices, -1, 0)
        return _scattered(x[None], places, updates, self.reduction).reshape(x.shape)


class ScatterElements(Op):
    """A copy of `x`, with `updates` where GatherElements would read.

    Without `include_self`, the reduction at an updated element omits its original value.
    """

    axis: int = 0
    reduction: Combine = "none"
    include_self: bool = True

    def infer(self, ctx: Inference, x: Fact, indices: Fact, updates: Fact) -> Fact:
        resolve_axis(self.axis, x.rank)
        places = ctx.ranked(indices, x.rank, "the indices")
        if indices.shape is not None and updates.shape is not None:
            ctx.same_shape(places, updates.shape, "the shapes of the indices and the updates")
        return Fact(ctx.same_type(x, updates), x.shape)

    def evaluate(self, x: Array, indices: Array, updates: Array) -> Array:
        places = _element_index(indices, self.axis)
        return _scattered(x, places, updates, self.reduction, include_self=self.include_self)


class ScatterSlices(Composite):
    """A copy of `x`, with `updates` where Gather would read."""

    axis: int = 0

    def decompose(self, b: Builder, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        axis = resolve_axis(self.axis, x.rank)
        listed = range(axis, axis + indices.rank)
        perm = [*listed, *(other for other in range(updates.rank) if other not in listed)]
        places = b.unsqueeze(b.cast(indices, DType.i64), -1)
        written = b(ScatterND(), b.move_axis(x, axis, 0), places, b.transpose(updates, perm))
        return b.move_axis(written, 0, axis)


class TensorScatter(Composite):
    """A KV cache update: writes `update` along `axis`, at a start index for each batch item."""

    axis: int = -2
    circular: bool = False

    def decompose(
        self, b: Builder, cache: Tensor, update: Tensor, starts: Tensor | None = None
    ) -> Tensor:
        axis = resolve_axis(self.axis, cache.rank)
        if axis == 0:
            raise InvalidModel("the sequence axis cannot be the batch axis")
        places = b.unsqueeze(b.range(0, b.size(update, axis)), *range(1, cache.rank - axis))
        if starts is not None:
            places = b.add(places, b.unsqueeze(starts, *range(1, cache.rank)))
        if self.circular:
            places = b(FloorMod(), places, b.size(cache, axis))
        return b(ScatterElements(axis), cache, b.expand(places, b.shape_of(update)), update)


class NonZero(Op):
    """The indices of the nonzero elements, as [rank, count]. A scalar is treated as a vector."""

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if x.shape is None:
            return Fact(DType.i64, [ctx.fresh(1), ctx.fresh()])
        known = x.array
        count = ctx.fresh(at_most=x.size) if known is None else int(np.count_nonzero(known))
        return Fact(DType.i64, [max(x.rank, 1), count])

    def evaluate(self, x: Array) -> Array:
        return np.array(np.atleast_1d(x).nonzero(), np.int64)


class Compress(Composite):
    """Selects the slices along `axis` where `condition`, which may be shorter, is true.

    With no axis, `x` is flattened.
    """

    axis: int | None = None

    def infer(self, ctx: Inference, x: Fact, condition: Fact) -> Fact:
        (length,) = ctx.ranked(condition, 1, "the condition")
        shape = x.dims if self.axis is not None else (ctx.fresh() if x.shape is None else x.size,)
        axis = resolve_axis(self.axis or 0, len(shape))
        most = dims.minimum(length, shape[axis])
        count = ctx.fresh(at_most=most) if condition.ints is None else sum(condition.ints)
        return x.with_shape(with_dim(shape, axis, count))

    def decompose(self, b: Builder, x: Tensor, condition: Tensor) -> Tensor:
        source = b.reshape(x, [-1]) if self.axis is None else x
        return b.gather(source, b.squeeze(b(NonZero(), condition), 0), self.axis or 0)


class OneHot(Composite):
    """One-hot encoding, from indices, a depth and the values `[off, on]`.

    An out-of-range index gives all `off`, and so does a negative one unless `wraps`. Float indices
    and depth are truncated.
    """

    axis: int = -1
    wraps: bool = False

    def infer(self, ctx: Inference, indices: Fact, depth: Fact, values: Fact) -> Fact:
        known = depth.scalar
        size = ctx.entries(depth, 1)[0] if known is None else int(known)
        axis = resolve_axis(self.axis, indices.rank + 1)
        shape = [*indices.dims[:axis], ctx.size_from(size, "the depth"), *indices.dims[axis:]]
        return values.with_shape(shape)

    def output_types(self, indices: Fact, depth: Fact, values: Fact) -> Sequence[DType]:
        return [values.dtype]

    def decompose(self, b: Builder, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
        indices, depth = self.plain(b, indices, depth)
        later = indices.rank - resolve_axis(self.axis, indices.rank + 1)
        classes = b.unsqueeze(b.range(0, depth), *range(1, later + 1))
        hot = b.equal(b.unsqueeze(indices, self.axis), classes)
        return b.gather(values, b.cast(hot, DType.i32))

    def plain(self, b: Builder, indices: Tensor, depth: Tensor) -> tuple[Tensor, Tensor]:
        """The indices and the depth as i64, with negative indices resolved if `wraps`."""
        indices, depth = b.cast(indices, DType.i64), b.scalar(b.cast(depth, DType.i64))
        return from_front(b, indices, depth) if self.wraps else indices, depth


def from_front(b: Builder, indices: Tensor, size: Tensor) -> Tensor:
    """The indices with `size` added to the negative ones."""
    if is_never_negative(indices):
        return indices
    return b.select(b.less(indices, 0), b.add(indices, b.cast(size, indices.dtype)), indices)


def scattered_mean(
    b: Builder, op: ScatterND | ScatterElements, x: Tensor, indices: Tensor, updates: Tensor
) -> Tensor:
    """Decomposes a scatter with mean reduction into scattered sums divided by counts."""
    wide = x.dtype if x.dtype.bits >= 32 else DType.f32 if x.dtype.is_float else DType.i32
    summing = op.replace(reduction="add")
    totals = b(summing, b.cast(x, wide), indices, b.cast(updates, wide))
    own, added = (b.full(b.shape_of(tensor), 1, wide) for tensor in (x, updates))
    counts = b(summing, own, indices, added)
    return b.cast(
        b.div(totals, counts) if wide.is_float else b(FloorDivide(), totals, counts), x.dtype
    )


def _gather_nd_shape(ctx: Inference, x: Fact, indices: Fact, shared: int) -> Shape:
    if not 0 <= shared < indices.rank:
        raise InvalidModel(f"the indices {indices} need more than {shared} axes")
    depth = indices.dims[-1]
    if not isinstance(depth, int):
        raise RankUnknown
    if shared + depth > x.rank:
        raise InvalidModel(f"the indices {indices} address more axes than {x} has")
    batch = ctx.same_shape(x.dims[:shared], indices.dims[:shared], "the batch dims")
    return (*batch, *indices.dims[shared:-1], *x.dims[shared + depth :])


def _element_index(indices: Array, axis: int) -> Index:
    return with_dim(np.indices(indices.shape, sparse=True), axis, indices)


def _scattered(
    x: Array, places: Index, updates: Array, reduction: Combine, *, include_self: bool = True
) -> Array:
    result = x.copy()
    if reduction == "none":
        result[places] = updates
        return result
    if reduction == "mean":  # widen, since the sum may overflow
        result = x.astype(object if x.dtype.kind in "iu" else np.float64)
        updates = updates.astype(result.dtype)
    if not include_self:
        result[places] = updates if reduction in ("min", "max") else reduction == "mul"
    _UFUNCS[reduction].at(result, places, updates)
    if reduction == "mean":
        counts = np.full(x.shape, include_self, np.int64)
        np.add.at(counts, places, 1)
        counts = np.maximum(counts, 1).astype(result.dtype)
        result = result // counts if x.dtype.kind in "iu" else result / counts
    return result.astype(x.dtype, copy=False)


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
    """A circular shift toward the end of each of `axes`, with one shift per axis or one for all."""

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
