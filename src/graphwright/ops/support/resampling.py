"""Separable resampling of NHWC images (bicubic, area, Lanczos, ...) as one MatMul per axis."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from math import inf, pi
from typing import TypeAlias

from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Exp, Floor
from graphwright.ops.math import Round, Sign, Sin
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.support.interpolation import clamp, weigh

Kernel: TypeAlias = Callable[[Builder, Tensor], Tensor]  # maps a distance to a weight

_CUBIC_TABLE = 1024  # TensorFlow's bicubic lookup table has this many steps per pixel


def _lanczos(radius: int, b: Builder, x: Tensor) -> Tensor:
    angle = b.mul(x, pi)
    waves = b.mul(b(Sin(), angle), b(Sin(), b.div(angle, radius)))
    weight = b.select(b.less(1e-3, x), b.div(b.mul(waves, radius), b.mul(angle, angle)), 1)
    return b.select(b.less(radius, x), 0, weight)


def _gaussian(b: Builder, x: Tensor) -> Tensor:
    return b.select(b.less(x, 1.5), b(Exp(), b.mul(b.mul(x, x), -2)), 0)


def _mitchell(b: Builder, x: Tensor) -> Tensor:
    def cubic(first: float, *rest: float) -> Tensor:
        return reduce(lambda y, c: b.add(b.mul(y, x), c), rest, b.constant(first, x.dtype))

    outer = b.select(b.less(x, 2), cubic(-7 / 18, 2, -10 / 3, 16 / 9), 0)
    return b.select(b.less(x, 1), cubic(7 / 6, -2, 0, 8 / 9), outer)


KERNELS: dict[str, Kernel] = {
    **{f"lanczos{radius}": partial(_lanczos, radius) for radius in (1, 3, 5)},
    "gaussian": _gaussian,
    "box": lambda b, x: b.mul(b.add(b(Sign(), b.sub(0.5, x)), 1), 0.5),
    "triangle": lambda b, x: weigh(b, "linear", x, 0),
    "keyscubic": lambda b, x: weigh(b, "cubic", x, -0.5),
    "mitchellcubic": _mitchell,
}


class _Axis:
    """One spatial axis, in f32: old and new size, input indices (row), output indices (column)."""

    def __init__(self, b: Builder, x: Tensor, size: Tensor, index: int) -> None:
        counts = b.size(x, 1 + index), b.gather(b.vector(size), index)
        self.index = index
        self.old, self.new = (b.cast(count, DType.f32) for count in counts)
        self.inputs, outputs = (b.cast(b.range(0, count), DType.f32) for count in counts)
        self.outputs = b.unsqueeze(outputs, 1)

    def step(self, b: Builder, align_corners: bool) -> Tensor:
        whole = b.div(self.old, self.new)
        if not align_corners:
            return whole
        return b.select(b.less(1, self.new), b.div(b.sub(self.old, 1), b.sub(self.new, 1)), whole)


def _resampled(b: Builder, x: Tensor, size: Tensor, matrix: Callable[[_Axis], Tensor]) -> Tensor:
    down, across = (matrix(_Axis(b, x, size, index)) for index in (0, 1))
    planes = b.transpose(b.cast(x, DType.f32), [0, 3, 1, 2])
    return b.transpose(b.matmul(down, b.matmul(planes, across, transpose_b=True)), [0, 2, 3, 1])


def _normalised(b: Builder, weights: Tensor) -> Tensor:
    total = b.reduce(ReduceSum, weights, [1], keep_dims=True)
    return b.select(b.equal(total, 0), 0, b.div(weights, total))


def resize_bicubic(
    b: Builder, x: Tensor, size: Tensor, *, align_corners: bool, is_centred: bool
) -> Tensor:
    """Bicubic resize. Taps outside the image are dropped if `is_centred`, else clamped."""

    def matrix(axis: _Axis) -> Tensor:
        half = 0.5 * is_centred
        exact = b.sub(b.mul(b.add(axis.outputs, half), axis.step(b, align_corners)), half)
        start = b(Floor(), exact)
        excess = b.div(b(Round(), b.mul(b.sub(exact, start), _CUBIC_TABLE)), _CUBIC_TABLE)
        if is_centred:
            distances = b.sub(b.sub(axis.inputs, start), excess)
            return _normalised(b, weigh(b, "cubic", distances, -0.5))
        taps = b.constant([[[tap]] for tap in range(-1, 3)], DType.f32)
        is_read = b.equal(clamp(b, b.add(start, taps), 0, b.sub(axis.old, 1)), axis.inputs)
        weights = b.select(is_read, weigh(b, "cubic", b.sub(taps, excess), -0.75), 0)
        return b.reduce(ReduceSum, weights, [0])

    return _resampled(b, x, size, matrix)


def resize_area(b: Builder, x: Tensor, size: Tensor, *, align_corners: bool) -> Tensor:
    """Area resize: pixels are weighted by overlap. The last pixel extends past the image edge."""

    def matrix(axis: _Axis) -> Tensor:
        step, edges = axis.step(b, align_corners), b.add(axis.inputs, 1)
        ends = b.select(b.less(edges, axis.old), edges, inf)
        high = b.minimum(b.mul(b.add(axis.outputs, 1), step), ends)
        low = b.maximum(b.mul(axis.outputs, step), axis.inputs)
        return b.div(b.maximum(b.sub(high, low), 0), step)

    return _resampled(b, x, size, matrix)


def scale_and_translate(
    b: Builder,
    x: Tensor,
    size: Tensor,
    scales: Tensor,
    shifts: Tensor,
    kernel: Kernel,
    *,
    antialias: bool,
) -> Tensor:
    """TensorFlow's ScaleAndTranslate. An output pixel centred outside the image is 0."""

    def matrix(axis: _Axis) -> Tensor:
        step = b.div(1, b.gather(scales, axis.index))
        shift = b.mul(step, b.gather(shifts, axis.index))
        centres = b.sub(b.mul(b.add(axis.outputs, 0.5), step), shift)
        distances = b(Abs(), b.sub(b.add(axis.inputs, 0.5), centres))
        weights = kernel(b, b.div(distances, b.maximum(step, 1)) if antialias else distances)
        return b.select(
            b.equal(centres, clamp(b, centres, 0, axis.old)), _normalised(b, weights), 0
        )

    return _resampled(b, x, size, matrix)
