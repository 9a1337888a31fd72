"""Ops that reduce some axes to one element."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from graphwright import dims
from graphwright.graph import Array, DType, Fact, Inference, Op
from graphwright.ops.axes import resolve_axes


class Reduction(Op):
    """With no axes, each element is reduced alone."""

    axes: tuple[int, ...]
    keep_dims: bool = False

    exact: ClassVar[Callable[..., Any] | None] = None  # how two sizes combine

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
        narrow = DType.of(x.dtype).is_float and x.dtype.itemsize < 4
        wide = x.astype(np.float32) if narrow else x
        return np.asarray(self.reduced(wide, axis=self.axes, keepdims=self.keep_dims), x.dtype)

    def reduced(self, x: Array, **along: Any) -> Any:
        raise NotImplementedError


def _extremes(x: Array) -> tuple[float, float]:
    return (-np.inf, np.inf) if x.dtype.kind == "f" else DType.of(x.dtype).limits


class ReduceSum(Reduction):
    exact = staticmethod(lambda a, b: a + b)

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.sum(x, dtype=x.dtype, **along)


class ReduceProd(Reduction):
    exact = staticmethod(lambda a, b: a * b)

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.prod(x, dtype=x.dtype, **along)


class ReduceMean(Reduction):
    def reduced(self, x: Array, **along: Any) -> Any:
        count = np.prod([x.shape[axis] for axis in self.axes], dtype=np.int64)
        return np.sum(x, **along) / int(count)


class ReduceMax(Reduction):
    """On booleans: is any true?"""

    exact = dims.maximum

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.max(x, initial=_extremes(x)[0], **along)


class ReduceMin(Reduction):
    """On booleans: are all true?"""

    exact = dims.minimum

    def reduced(self, x: Array, **along: Any) -> Any:
        return np.min(x, initial=_extremes(x)[1], **along)
