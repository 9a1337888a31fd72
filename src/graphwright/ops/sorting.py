"""Sorting and searching ops: TopK, ArgMax, ArgMin, Unique and SearchSorted."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import ClassVar

import numpy as np

from graphwright import dims
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Less, LessEqual
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.support.axes import resolve_axis, with_dim


class TopK(Op):
    """The `k` largest or smallest values along `axis`, and their i64 indices.

    Ties go to the lower index. `k` has one element, and is at most the dim. The most extreme value
    comes first if `sorted`; otherwise the order is unspecified.
    """

    axis: int = -1
    largest: bool = True
    sorted: bool = True

    def infer(self, ctx: Inference, x: Fact, k: Fact) -> list[Fact]:
        size = x.dims[resolve_axis(self.axis, x.rank)]
        count = ctx.size_from(ctx.entries(k, 1)[0], "k")
        if dims.less(size, count):
            ctx.require(size, ">=", count, "k is larger than the dim")
        shape = with_dim(x.dims, self.axis, count)
        return [x.with_shape(shape), Fact(DType.i64, shape)]

    def output_types(self, x: Fact, k: Fact) -> Sequence[DType]:
        return [x.dtype, DType.i64]

    def evaluate(self, x: Array, k: Array) -> tuple[Array, Array]:
        size = x.shape[self.axis]
        if not 0 <= k.item() <= size:
            raise ValueError(f"k is {k.item()}, but the dim is {size}")
        keys = _comparable(x)
        if self.largest:  # negating the keys would overflow
            backward = np.argsort(np.flip(keys, self.axis), self.axis, kind="stable")
            order = size - 1 - np.flip(backward, self.axis)
        else:
            order = np.argsort(keys, self.axis, kind="stable")
        best = order.take(np.arange(k.item()), self.axis).astype(np.int64)
        return np.take_along_axis(x, best, self.axis), best


class ArgExtreme(Composite):
    """Base of ArgMax and ArgMin. Ties give the first i64 index, or the last if `last`."""

    axis: int = 0
    keep_dims: bool = False
    last: bool = False

    largest: ClassVar[bool]

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return Fact(DType.i64, with_dim(x.dims, self.axis, *[1] * self.keep_dims))

    def output_types(self, x: Fact) -> Sequence[DType]:
        return [DType.i64]

    def evaluate(self, x: Array) -> Array:
        find = np.argmax if self.largest else np.argmin
        keys = _comparable(np.flip(x, self.axis) if self.last else x)
        index = np.asarray(find(keys, self.axis, keepdims=self.keep_dims), np.int64)
        return x.shape[self.axis] - 1 - index if self.last else index

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        keys = b.slice(x, self.axis, None, None, -1) if self.last else x
        _, index = b.node(TopK(self.axis, self.largest), keys, b.constant(1)).outputs
        if self.last:
            index = b.sub(b.sub(b.size(x, self.axis), 1), index)
        return index if self.keep_dims else b.squeeze(index, self.axis)


class ArgMax(ArgExtreme, conforms=True):
    largest = True


class ArgMin(ArgExtreme, conforms=True):
    largest = False


class Unique(Op):
    """The unique slices along `axis`, their first indices, the inverse indices, and the counts.

    With no axis, `x` is flattened. Unless `sorted`, the slices are in order of first occurrence.
    """

    axis: int | None = None
    sorted: bool = True

    def infer(self, ctx: Inference, x: Fact) -> list[Fact]:
        shape = x.dims if self.axis is not None else (ctx.fresh() if x.shape is None else x.size,)
        axis = resolve_axis(self.axis or 0, len(shape))
        size = shape[axis]
        count = size if dims.at_most(size, 1) else ctx.fresh(dims.minimum(size, 1), size)
        vectors = (Fact(DType.i64, [length]) for length in (count, size, count))
        return [x.with_shape(with_dim(shape, axis, count)), *vectors]

    def output_types(self, x: Fact) -> Sequence[DType]:
        return [x.dtype, DType.i64, DType.i64, DType.i64]

    def evaluate(self, x: Array) -> tuple[Array, ...]:
        source, axis = (x.ravel(), 0) if self.axis is None else (x, self.axis)
        keys = _comparable(np.moveaxis(source, axis, 0))
        if keys.ndim > 1:  # encode values as integers, then each row as one integer
            codes = np.unique(keys.ravel(), return_inverse=True)[1]
            rows = codes.reshape(len(keys), prod(keys.shape[1:]))
            keys = np.unique(rows, return_inverse=True, axis=0)[1].ravel()
        _, first, which, counts = np.unique(keys, True, True, True, equal_nan=False)
        if not self.sorted:
            order = np.argsort(first)
            first, which, counts = first[order], np.argsort(order)[which], counts[order]
        return source.take(first, axis), *(a.astype(np.int64) for a in (first, which, counts))


class SearchSorted(Composite):
    """Each value's i64 insertion index in a sorted row: before equal elements, or after if `right`.

    `rows` is one vector for all values, or has one row for each row of `values`.
    """

    right: bool = False

    def decompose(self, b: Builder, rows: Tensor, values: Tensor) -> Tensor:
        bounds = rows if rows.rank == 1 else b.unsqueeze(rows, -2)
        passed = b(LessEqual() if self.right else Less(), bounds, b.unsqueeze(values, -1))
        return b.reduce(ReduceSum, b.cast(passed, DType.i64), [-1])

    def output_types(self, rows: Fact, values: Fact) -> Sequence[DType]:
        return [DType.i64]


def _comparable(x: Array) -> Array:
    return x if DType.of(x.dtype).is_native else x.astype(np.float32)
