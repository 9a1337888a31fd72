"""The rarer normalisations, and those that also yield their statistics."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Literal

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Tensor
from graphwright.ops.axes import resolve_axes, resolve_axis
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Power, Sqrt
from graphwright.ops.normalization import (
    AlongAxis,
    BatchNorm,
    LayerNorm,
    Normalization,
    affine,
    mean_square,
)
from graphwright.ops.precision import in_f32
from graphwright.ops.reductions import (
    ReduceL1,
    ReduceL2,
    ReduceMax,
    ReduceMean,
    ReduceMin,
    ReduceSumSquare,
)
from graphwright.ops.shape import Flatten

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class Hardmax(AlongAxis, Composite):
    """1 at the first of the largest elements, and 0 elsewhere."""

    def evaluate(self, x: Array) -> Array:
        marks = np.zeros_like(x)
        if x.size:
            np.put_along_axis(marks, x.argmax(self.axis, keepdims=True), 1, self.axis)
        return marks

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        axis = resolve_axis(self.axis, x.rank)
        length = b.size(x, axis)
        places = b.unsqueeze(b.range(0, length), *range(1, x.rank - axis))
        peaks = b.select(b.equal(x, b.reduce(ReduceMax, x, [axis], keep_dims=True)), places, length)
        return b.cast(b.equal(places, b.reduce(ReduceMin, peaks, [axis], keep_dims=True)), x.dtype)


class Flattened(Normalization):
    """`inner`, with all axes from its own on taken as one."""

    inner: AlongAxis

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        rows = b(Flatten(self.inner.axis), x)
        return b.reshape(b(self.inner.replace(axis=1), rows), b.shape_of(x))


class LpNorm(Normalization):
    """Divides by the L1 or L2 norm along `axis`. Where that is 0, so is the result."""

    axis: int
    p: Literal[1, 2]

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        wide = in_f32(b, x)
        norm = b.reduce(ReduceL1 if self.p == 1 else ReduceL2, wide, [self.axis], keep_dims=True)
        return b.cast(b.div(wide, b.select(b.equal(norm, 0), 1, norm)), x.dtype)


class NormalizeL2(Normalization):
    """`x / sqrt(sum(x * x) + epsilon)`, or with the larger of the two in place of their sum."""

    axes: tuple[int, ...]
    epsilon: float
    mode: Literal["add", "max"]

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        wide = in_f32(b, x)
        squares = b.reduce(ReduceSumSquare, wide, self.axes, keep_dims=True)
        guarded = (b.add if self.mode == "add" else b.maximum)(squares, self.epsilon)
        return b.cast(b.div(wide, b(Sqrt(), guarded)), x.dtype)


class LRN(Normalization):
    """`x / (bias + alpha * mean(x * x)) ** beta`, over a window of `size` on each of `axes`.

    The window is padded with zeros. One of an even size reaches further forward than back.
    """

    size: int
    alpha: float
    beta: float
    bias: float
    axes: tuple[int, ...] = (1,)

    def infer(self, ctx: Inference, x: Fact, *parameters: Fact | None) -> Fact:
        if self.size < 1:
            raise InvalidModel(f"a window cannot have the size {self.size}")
        resolve_axes(self.axes, x.rank)
        return x.without_values()

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        wide, size = in_f32(b, x), self.size
        total = b.mul(wide, wide)
        for axis in resolve_axes(self.axes, x.rank):
            before = [(size - 1) // 2 * (other == axis) for other in range(x.rank)]
            after = [size // 2 * (other == axis) for other in range(x.rank)]
            padded = b.pad(total, before, after)
            shifts = (b.slice(padded, axis, i, i + 1 - size or None) for i in range(size))
            total = reduce(b.add, shifts)
        base = b.add(b.mul(total, self.alpha / size ** len(self.axes)), self.bias)
        return b.cast(b.div(wide, b.apply(Power(), base, self.beta)), x.dtype)


class LayerNormStatistics(Composite):
    """LayerNorm, and then the mean and the reciprocal of the deviation, both as `dtype`."""

    norm: LayerNorm
    dtype: DType

    def output_types(self, x: Fact, *parameters: Fact | None) -> Sequence[DType]:
        return x.dtype, self.dtype, self.dtype

    def decompose(
        self, b: Builder, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None
    ) -> Sequence[Tensor]:
        mean, centred, variance = _moments(b, x, self.norm.axes(x))
        factor = b.div(1, b(Sqrt(), b.add(variance, self.norm.epsilon)))
        y = affine(b, b.cast(b.mul(centred, factor), x.dtype), scale, bias)
        return y, b.cast(mean, self.dtype), b.cast(factor, self.dtype)


class BatchNormTraining(Composite):
    """BatchNorm by the batch's own statistics, and then the running ones moved toward those."""

    epsilon: float
    momentum: float

    def output_types(self, x: Fact, *parameters: Fact) -> Sequence[DType]:
        return x.dtype, parameters[2].dtype, parameters[3].dtype

    def decompose(
        self, b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *running: Tensor
    ) -> Sequence[Tensor]:
        axes = (0, *range(2, x.rank))
        mean, _, variance = _moments(b, x, axes)
        current = b.squeeze(mean, *axes), b.squeeze(variance, *axes)
        updated = [
            b.add(b.mul(old, self.momentum), b.mul(b.cast(new, old.dtype), 1 - self.momentum))
            for old, new in zip(running, current, strict=True)
        ]
        return b(BatchNorm(self.epsilon), x, scale, bias, *current), *updated


def _moments(b: Builder, x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, `x` less the mean, and the variance."""
    wide = in_f32(b, x)
    mean = b.reduce(ReduceMean, wide, axes, keep_dims=True)
    centred = b.sub(wide, mean)
    return mean, centred, mean_square(b, centred, axes)
