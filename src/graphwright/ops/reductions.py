"""The Reduce ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel, RankUnknown
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, And, Exp, Log, Sqrt
from graphwright.ops.support.axes import resolve_axes, resolve_axis
from graphwright.ops.support.precision import in_f32, largest, value_range, widened

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

__all__ = [
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceOver",
    "ReduceProd",
    "ReduceSum",
    "ReduceSumSquare",
]


class Reduction(Op):
    """Reduces one input over `axes`, whatever their order. With none, each element alone."""

    axes: tuple[int, ...]
    keep_dims: bool = False

    exact: ClassVar[Callable[..., Any] | None] = None  # combines two dims, for value inference

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        axes = resolve_axes(self.axes, x.rank)
        if self.keep_dims:
            return x.with_shape([1 if axis in axes else dim for axis, dim in enumerate(x.dims)])
        return x.with_shape([dim for axis, dim in enumerate(x.dims) if axis not in axes])

    def infer_values(self, x: Fact) -> Any:
        exact = type(self).exact
        if exact is None or not x.dtype.is_integral or x.size == 0:
            return None
        combine = np.frompyfunc(exact, 2, 1)
        along = sorted(resolve_axes(self.axes, x.rank), reverse=True)
        return reduce(lambda part, axis: combine.reduce(part, axis), along, x.elements)

    def evaluate(self, x: Array) -> Array:
        reduced = self.reduced(widened(x), axis=self.axes, keepdims=self.keep_dims)
        return np.asarray(reduced).astype(x.dtype, copy=False)

    def reduced(self, x: Array, **along: Any) -> Any:
        raise NotImplementedError


class ReduceSum(Reduction, conforms=True):
    """The sum."""

    exact = staticmethod(lambda a, b: a + b)

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.sum(x, dtype=x.dtype, **along)


class ReduceProd(Reduction, conforms=True):
    """The product."""

    exact = staticmethod(lambda a, b: a * b)

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.prod(x, dtype=x.dtype, **along)


class ReduceMean(Reduction, conforms=True):
    """The arithmetic mean.

    The mean of integers is truncated toward zero.
    """

    def reduced(self, x: Array, **along: Any) -> Any:
        count = np.prod([x.shape[axis] for axis in self.axes], dtype=np.int64)
        total = np.sum(x, **along)
        return (
            total / int(count)
            if x.dtype.kind == "f"
            else (total - np.fmod(total, int(count))) // int(count)
        )


class ReduceMax(Reduction, conforms=True):
    """The maximum.

    On booleans, this is logical any.
    """

    exact = dims.maximum

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.max(x, initial=value_range(DType.of(x.dtype))[0], **along)


class ReduceMin(Reduction, conforms=True):
    """The minimum.

    On booleans, this is logical all.
    """

    exact = dims.minimum

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.min(x, initial=value_range(DType.of(x.dtype))[1], **along)


class ReduceL1(Reduction, Composite, conforms=True):
    """`sum(abs(x))`."""

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.sum(np.abs(x), **along)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b(ReduceSum(self.axes, self.keep_dims), b(Abs(), x))


class ReduceSumSquare(Reduction, Composite, conforms=True):
    """`sum(x * x)`."""

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.sum(x * x, **along)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b(ReduceSum(self.axes, self.keep_dims), b.mul(x, x))


class ReduceL2(Reduction, Composite, conforms=True):
    """`sqrt(sum(x * x))`."""

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.sqrt(np.sum(x * x, **along))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        squares = b(ReduceSumSquare(self.axes, self.keep_dims), _as_float(b, x))
        return b.cast(b(Sqrt(), squares), x.dtype)


class ReduceLogSum(Reduction, Composite, conforms=True):
    """`log(sum(x))`."""

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.log(np.sum(x, **along))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        total = b(ReduceSum(self.axes, self.keep_dims), _as_float(b, x))
        return b.cast(b(Log(), total), x.dtype)


class ReduceLogSumExp(Reduction, Composite, conforms=True):
    """`log(sum(exp(x)))`.

    Subtracts the maximum first, if it is finite, so that `exp` does not overflow.
    """

    def reduced(self, x: Array, **along: Any) -> Any:
        real = x if x.dtype.kind == "f" else x.astype(np.float64)
        peak = real.max(self.axes, keepdims=True, initial=-inf)
        peak = np.where(np.isfinite(peak), peak, 0)
        total = np.sum(np.exp(real - peak), **along)
        return np.log(total) + peak.reshape(np.shape(total))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        real = _as_float(b, x)
        limit = largest(real.dtype)
        peak = b.minimum(b.maximum(b(ReduceMax(self.axes, True), real), -limit), limit)
        total = b(ReduceSum(self.axes, True), b(Exp(), b.sub(real, peak)))
        result = b.cast(b.add(b(Log(), total), peak), x.dtype)
        return result if self.keep_dims else b.squeeze(result, *self.axes)


REDUCTIONS = {
    kind.__name__: kind
    for kind in (
        *(ReduceSum, ReduceProd, ReduceMean, ReduceMax, ReduceMin),
        *(ReduceL1, ReduceL2, ReduceSumSquare, ReduceLogSum, ReduceLogSumExp),
    )
}


class ReduceOver(Composite):
    """A reduction whose axes are an input. With `all_if_empty`, empty axes mean all axes."""

    reduction: type[Reduction]
    keep_dims: bool = False
    all_if_empty: bool = False

    def over(self, axes: Iterable[int], x: Fact) -> Reduction:
        """The equivalent reduction with constant axes."""
        listed = tuple(axes) or tuple(range(x.rank) if self.all_if_empty else ())
        resolved = listed if x.shape is None else [resolve_axis(axis, x.rank) for axis in listed]
        return self.reduction(tuple(sorted(set(resolved))), self.keep_dims)

    def infer(self, ctx: Inference, x: Fact, axes: Fact) -> Fact:
        if axes.ints is not None:
            return self.over(axes.ints, x).infer(ctx, x)
        if self.keep_dims:
            return x.with_shape([1 if dim == 1 else _dim_or_one(ctx, dim) for dim in x.dims])
        return x.with_shape(ctx.fresh_shape(self._output_rank(x, axes)))

    def evaluate(self, x: Array, axes: Array) -> Array:
        return self.over(axes.ravel().tolist(), Fact(DType.of(x.dtype), x.shape)).evaluate(x)

    def decompose(self, b: Builder, x: Tensor, axes: Tensor) -> Tensor:
        """Reshapes each axis to (size, 1) if kept or (1, size) if not, and reduces the odd axes."""
        if axes.fact.ints is not None:
            return b(self.over(axes.fact.ints, x.fact), x)
        rank, shape = x.rank, b.shape_of(x)
        if rank == 0:
            return b(self.reduction(()), x)
        listed = b.cast(b.reshape(axes, [-1, 1]), DType.i64)
        listed = b.select(b.less(listed, 0), b.add(listed, rank), listed)
        hits = b.cast(b.equal(listed, b.vector(range(rank))), DType.i64)
        is_kept = b.equal(b.reduce(ReduceSum, hits, [0]), 0)
        if self.all_if_empty and not dims.less(0, axes.fact.size):
            is_kept = b(And(), is_kept, b.less(0, b.size(listed, 0)))
        kept, reduced = b.select(is_kept, shape, 1), b.select(is_kept, 1, shape)
        split = b.reshape(x, b.reshape(b.stack([kept, reduced], 1), [-1]))
        result = b.reduce(self.reduction, split, range(1, 2 * rank, 2))
        if self.keep_dims:
            return result
        # A kept axis's position in the output is the number of kept axes before it.
        earlier = b.constant(np.tri(rank, k=-1), DType.i64)
        places = b.reduce(ReduceSum, b.select(is_kept, earlier, 0), [1])
        wanted = b.unsqueeze(b.vector(range(self._output_rank(x.fact, axes.fact))), 1)
        sizes = b.select(b.equal(places, wanted), b.select(is_kept, shape, 0), 0)
        return b.reshape(result, b.reduce(ReduceSum, sizes, [1]))

    @staticmethod
    def _output_rank(x: Fact, axes: Fact) -> int:
        count = axes.size
        if not isinstance(count, int):
            raise RankUnknown
        if count > x.rank:
            raise InvalidModel(f"{x} does not have {count} axes to reduce")
        return x.rank - count


def _dim_or_one(ctx: Inference, dim: dims.Dim) -> dims.Dim:
    return ctx.fresh(dims.minimum(dim, 1), dims.maximum(dim, 1))


def _as_float(b: Builder, x: Tensor) -> Tensor:
    return in_f32(b, x) if x.dtype.is_float else b.cast(x, DType.f64)
