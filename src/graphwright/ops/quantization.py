"""Linear quantisation: `q = round(x / scale) + zero`, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.casts import LARGEST, saturating_cast
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Greater, LessEqual, Negative, Power
from graphwright.ops.math import Round
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.support.axes import resolve_axis
from graphwright.ops.support.known import is_zero

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


_TINY = 2.0**-116  # divided by 255, it is still a normal f32
_LEAST_SCALE = 2.0**-126  # the reciprocal of a smaller one may overflow


class Scaled(Composite):
    """Base of Quantize and Dequantize: inputs `x`, a scale and an optional zero point; output `to`.

    A one-element scale is per-tensor, and a vector is per-axis along `axis`. With a `block_size`,
    the scale has x's shape but one element per block along `axis`. The zero point has its shape.
    """

    to: DType
    axis: int = 1
    block_size: int = 0

    def infer(self, ctx: Inference, x: Fact, scale: Fact, zero: Fact | None = None) -> Fact:
        if self.block_size < 0:
            raise InvalidModel(f"the block size is {self.block_size}, but cannot be negative")
        if not self.block_size and scale.shape and dims.differ(scale.size, 1):
            ctx.ranked(scale, 1, "a per-axis scale")
            length = x.dims[resolve_axis(self.axis, x.rank)]
            ctx.same(scale.size, length, f"the number of scales and the size of axis {self.axis}")
        return x.with_dtype(self.to)

    def output_types(self, *inputs: Fact | None) -> Sequence[DType]:
        return [self.to]

    def spread(self, b: Builder, x: Tensor, parameter: Tensor) -> Tensor:
        """A scale or a zero point, in a shape that broadcasts to x's."""
        if parameter.fact.size == 1:
            return b.scalar(parameter)
        if self.block_size:
            blocks = b.div(b.range(0, b.size(x, self.axis)), self.block_size)
            return b.gather(parameter, blocks, self.axis)
        behind = -1 - self.axis if self.axis < 0 else x.rank - 1 - self.axis
        return b.unsqueeze(parameter, *range(1, 1 + behind))


class Quantize(Scaled, conforms=True):
    """Ties round to even, and integers saturate. The division is in f32, or in `precision`.

    With `loose_ties`, a value within rounding error of a tie may take either level. That is how
    integer kernels behave, which never compute the float.
    """

    precision: DType | None = None
    saturate: bool = True  # for 8-bit floats
    loose_ties: bool = False

    def decompose(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
        precision = self.precision or DType.f32
        divisor = b.cast(self.spread(b, x, scale), precision)
        steps = b.cast(b.div(b.cast(x, precision), divisor), DType.f32)
        if self.to.is_integer:
            steps = b(Round(), steps)
        if zero is not None and not is_zero(zero):
            steps = b.add(steps, b.cast(self.spread(b, x, zero), DType.f32))
        if self.to.is_integer:
            return b.cast(b(Clamp(*self.to.limits), steps), self.to)
        return saturating_cast(b, steps, self.to, saturate=self.saturate)


class Dequantize(Scaled, conforms=True):
    def decompresses(self, x: Fact, scale: Fact, zero: Fact | None = None) -> bool:
        return True

    def decompose(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
        """Convert, Subtract, Multiply, maybe Reshape: OpenVINO keeps such weights compressed."""
        zero = None if zero is None or is_zero(zero) else zero
        if not self._has_whole_blocks(x, scale):
            return self._affine(b, x, self.spread(b, x, scale), zero and self.spread(b, x, zero))
        axis = resolve_axis(self.axis, x.rank)
        shape = b.vector([b.sizes(scale, 0, axis + 1), self.block_size, b.sizes(x, axis + 1)])
        scale, zero = b.unsqueeze(scale, axis + 1), zero and b.unsqueeze(zero, axis + 1)
        return b.reshape(self._affine(b, b.reshape(x, shape), scale, zero), b.shape_of(x))

    def _has_whole_blocks(self, x: Tensor, scale: Tensor) -> bool:
        if not self.block_size or x.shape is None or scale.shape is None or scale.rank != x.rank:
            return False
        axis = resolve_axis(self.axis, x.rank)
        return x.shape[axis] == scale.shape[axis] * self.block_size

    def _affine(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
        exact = self.to if x.dtype.bits <= 8 and scale.dtype is self.to else DType.f32
        return b.cast(b.mul(centred(b, x, zero, exact), b.cast(scale, exact)), self.to)


class DynamicQuantize(Composite):
    """Quantises to u8 over x's range, extended to include 0. Also returns scale and zero point."""

    def infer(self, ctx: Inference, x: Fact) -> Sequence[Fact]:
        return x.with_dtype(DType.u8), Fact(x.dtype, ()), Fact(DType.u8, ())

    def decompose(self, b: Builder, x: Tensor) -> Sequence[Tensor]:
        low, high = extremes(b, x)
        low = b.minimum(low, 0)
        span = b.sub(b.maximum(high, 0), low)
        scale = b.select(b.equal(span, 0), 1, b.div(span, 255))
        zero = b.cast(b(Round(), b.div(b(Negative(), low), scale)), DType.u8)
        return b(Quantize(DType.u8), x, scale, zero), scale, zero


class DynamicFakeQuantize(Composite):
    """`DynamicQuantize` followed by dequantisation, computed entirely in floats."""

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.without_values()

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return self.rounded(b, x, *extremes(b, x))

    @staticmethod
    def rounded(b: Builder, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
        low = b.minimum(low, -_TINY)  # so that the scale is never 0
        scale = b.mul(b.sub(b.maximum(high, 0), low), 1 / 255)
        inverse = b.apply(Power(), scale, -1)  # avoids a division; ties may round either way
        top = b.add(b(Round(), b.mul(low, inverse)), 255)  # only the upper end needs a clamp
        return b.mul(b.minimum(b(Round(), b.mul(x, inverse)), top), scale)


class FakeQuantize(Composite):
    """Rounds `x` to one of `levels` points of an input range, and maps them to an output range.

    The other inputs are the low and high ends of those ranges. They broadcast to x's shape.
    """

    levels: int

    def infer(self, ctx: Inference, x: Fact, *ends: Fact) -> Fact:
        if self.levels < 2 or len(ends) != 4:
            raise InvalidModel("FakeQuantize needs two ranges, and at least 2 levels")
        return Fact(x.dtype, ctx.broadcast(x.dims, *(end.dims for end in ends)))

    def decompresses(self, x: Fact, *ends: Fact) -> bool:
        return True  # the runtime stores the result as integers

    def decompose(
        self, b: Builder, x: Tensor, low: Tensor, high: Tensor, out_low: Tensor, out_high: Tensor
    ) -> Tensor:
        if pair := self._as_qdq_pair(b, x, low, high, out_low, out_high):
            return pair
        steps = self.levels - 1
        level = b(Round(), b.mul(b.div(b.sub(x, low), b.sub(high, low)), steps))
        inside = b.add(b.mul(level, b.div(b.sub(out_high, out_low), steps)), out_low)
        below = b(LessEqual(), x, b.minimum(low, high))
        above = b(Greater(), x, b.maximum(low, high))
        return b.select(below, out_low, b.select(above, out_high, inside))

    def _as_qdq_pair(self, b: Builder, x: Tensor, *ends: Tensor) -> Tensor | None:
        """A u8 Quantize-Dequantize pair, which runtimes execute in integers, or None.

        Each of the two ranges must have 0 among its levels.
        """
        arrays = [end.weight.array() for end in ends if end.weight]
        if self.levels != 256 or x.dtype is not DType.f32 or x.shape is None or len(arrays) < 4:
            return None
        spread = np.broadcast_arrays(*(array.astype(np.float64) for array in arrays))
        shape, size = spread[0].shape, spread[0].size
        axes = [axis - len(shape) for axis, length in enumerate(shape) if length != 1]
        if len(shape) > x.rank or len(axes) > 1 or any(x.shape[axis] != size for axis in axes):
            return None
        low, high, out_low, out_high = (end.reshape([-1] * len(axes)) for end in spread)
        forth, back = _u8_grid(b, low, high), _u8_grid(b, out_low, out_high)
        if not forth or not back:
            return None
        axis = axes[0] + x.rank if axes else 1
        return b(Dequantize(DType.f32, axis), b(Quantize(DType.u8, axis), x, *forth), *back)


def _u8_grid(b: Builder, low: Array, high: Array) -> tuple[Tensor, Tensor] | None:
    """The scale and zero point of 256 levels from `low` to `high`, if one of them is 0."""
    if not np.all((low <= 0) & (high >= 0) & (low < high)):
        return None
    scale = (high - low) / 255
    zero = -low / scale
    if not np.allclose(zero, np.rint(zero), rtol=0, atol=1e-4):
        return None
    if np.any((np.rint(zero) == 0) & (low != 0) | (np.rint(zero) == 255) & (high != 0)):
        return None  # an end that is nearly 0 may be a guard
    return b.constant(scale, DType.f32), b.constant(np.rint(zero), DType.u8)


class FakeConvert(Composite):
    """Rounds `x * scale - shift` to a narrow float, saturating, and undoes the scale and shift."""

    through: DType

    def infer(self, ctx: Inference, x: Fact, scale: Fact, shift: Fact | None = None) -> Fact:
        if self.through not in LARGEST:
            raise InvalidModel(f"{self.through} is not a narrow float")
        return x.without_values()

    def decompresses(self, *inputs: Fact | None) -> bool:
        return True

    def decompose(
        self, b: Builder, x: Tensor, scale: Tensor, shift: Tensor | None = None
    ) -> Tensor:
        moved = b.sub(b.mul(x, scale), shift) if shift else b.mul(x, scale)
        rounded = b.cast(saturating_cast(b, moved, self.through), x.dtype)
        return b.div(b.add(rounded, shift) if shift else rounded, scale)


def centred(b: Builder, x: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    """`x - zero`, in a type that is wide enough."""
    wide = b.cast(x, dtype)
    return wide if zero is None or is_zero(zero) else b.sub(wide, b.cast(zero, dtype))


def extremes(b: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    flat = b.reshape(x, [-1]) if x.shape is None else x
    return b.reduce(ReduceMin, flat, range(flat.rank)), b.reduce(ReduceMax, flat, range(flat.rank))


def real_range(
    b: Builder, op: Scaled, dtype: DType, x: Tensor, *parameters: Tensor | None
) -> list[Tensor] | None:
    """The real values of the lowest and the highest quantised integer, if those are constant."""
    weights = [tensor.weight for tensor in parameters if tensor is not None]
    scale, *zero = [np.nan if w is None else w.array().astype(np.float64) for w in weights]
    with np.errstate(over="ignore"):
        ends = [np.asarray((end - sum(zero)) * scale, np.float32) for end in dtype.limits]
        if not np.all(np.isfinite(ends[1] - ends[0]) & (scale >= _LEAST_SCALE)):
            return None
    spread = [op.spread(b, x, b.constant(end)) for end in ends]
    return [b.unsqueeze(end, *range(x.rank - end.rank)) if end.rank else end for end in spread]
