"""Cumulative ops along an axis: CumSum, CumProd, LogCumSumExp, CumMax and CumMin."""

from __future__ import annotations

from math import inf
from typing import ClassVar

import numpy as np

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.graph import Array, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, Exp, Negative, NotEqual, Or
from graphwright.ops.support.axes import resolve_axis
from graphwright.ops.support.precision import in_f32, widened

_UNROLLED_LIMIT = 1 << 16  # an axis that may be longer uses a Loop instead of unrolling


class Cumulative(Composite):
    """A prefix scan. `exclusive` omits the current element, and `reverse` scans from the end."""

    axis: int = 0
    exclusive: bool = False
    reverse: bool = False

    ufunc: ClassVar[np.ufunc]
    neutral: ClassVar[float | None]  # None if an element may count twice, as in a maximum

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        resolve_axis(self.axis, x.rank)
        if self.exclusive and self.neutral is None:
            raise Unsupported(f"an exclusive {self.kind} has no first element")
        return x.with_shape(x.shape)

    def evaluate(self, x: Array) -> Array:
        wide = widened(x)
        step = -1 if self.reverse else 1
        totals = self.ufunc.accumulate(np.moveaxis(wide, self.axis, 0)[::step], 0, wide.dtype)
        if self.exclusive:
            totals = np.roll(totals, 1, 0)
            totals[:1] = self.neutral
        return np.moveaxis(totals[::step], 0, self.axis).astype(x.dtype, copy=False)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        """A Hillis-Steele scan: each round combines elements `reach` apart, then doubles it."""
        axis = resolve_axis(self.axis, x.rank)
        if 0 in x.dims:
            return x
        size = b.size(x, axis)
        places = b.range(0, size)
        last = b.sub(size, 1)

        def earlier(b: Builder, totals: Tensor, reach: Tensor) -> Tensor:
            sources = (b.add if self.reverse else b.sub)(places, reach)
            inside = b.minimum(b.maximum(sources, 0), last)
            if self.neutral is None:
                return b.gather(totals, inside, axis)
            exists = b.unsqueeze(b.equal(sources, inside), *range(1, x.rank - axis))
            return b.select(exists, b.gather(totals, inside, axis), self.neutral)

        def round_(
            b: Builder, _: Tensor, totals: Tensor, reach: Tensor
        ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
            further = b.mul(reach, 2)
            totals = self.combine(b, earlier(b, totals, reach), totals)
            return b.less(further, size), [totals, further], []

        totals, reach = in_f32(b, x), b.constant(1)
        if self.exclusive:
            totals = earlier(b, totals, reach)
        longest = dims.highest(x.dims[axis])
        if longest > _UNROLLED_LIMIT:
            return b.cast(b.loop(None, None, [totals, reach], round_)[0], x.dtype)
        for _round in range(max(int(longest) - 1, 0).bit_length()):
            _, (totals, reach), _ = round_(b, reach, totals, reach)
        return b.cast(totals, x.dtype)


class CumSum(Cumulative, conforms=True):
    ufunc = np.add
    neutral = 0

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.add(x, y)


class CumProd(Cumulative, conforms=True):
    ufunc = np.multiply
    neutral = 1

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.mul(x, y)


class CumMax(Cumulative, conforms=True):
    ufunc = np.maximum
    neutral = None

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.maximum(x, y)


class CumMin(Cumulative, conforms=True):
    ufunc = np.minimum
    neutral = None

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.minimum(x, y)


class LogCumSumExp(Cumulative, conforms=True):
    ufunc = np.logaddexp
    neutral = -inf

    def combine(self, b: Builder, x: Tensor, y: Tensor) -> Tensor:
        from graphwright.ops.math import Log1p

        gap = b.select(b.equal(x, y), 0, b(Abs(), b.sub(x, y)))  # inf - inf would be NaN
        total = b.add(b.maximum(x, y), b(Log1p(), b(Exp(), b(Negative(), gap))))
        # Propagate NaN explicitly: runtimes differ on Maximum and Exp of a NaN.
        return b.select(b(Or(), b(NotEqual(), x, x), b(NotEqual(), y, y)), b.add(x, y), total)
