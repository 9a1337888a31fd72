"""Linear quantisation: `q = round(x / scale) + zero`, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.axes import resolve_axis
from graphwright.ops.casts import LARGEST, saturating_cast
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Greater, LessEqual, Negative
from graphwright.ops.maths import Round
from graphwright.ops.reductions import ReduceMax, ReduceMin

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


_TINY = 2.0**-126  # the least normal f32


class Scaled(Composite):
    """An op on `x`, a scale, and perhaps a zero point of the scale's shape. It yields type `to`.

    A scale of one element serves the whole tensor. Else it has an element for each index of `axis`.
    With a `block_size` it has x's shape, but for one element for each block along `axis`.
    """

    to: DType
    axis: int = 1
    block_size: int = 0

    def infer(self, ctx: Inference, x: Fact, scale: Fact, zero: Fact | None = None) -> Fact:
        if self.block_size < 0:
            raise InvalidModel(f"the block size is {self.block_size}")
        if not self.block_size and scale.shape and dims.differ(scale.size, 1):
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


class Quantize(Scaled):
    """Ties round to even, and integers saturate. The division is in f32, or in `precision`."""

    precision: DType | None = None
    saturate: bool = True  # for 8-bit floats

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


class Dequantize(Scaled):
    def decompresses(self, x: Fact, scale: Fact, zero: Fact | None = None) -> bool:
        return True

    def decompose(self, b: Builder, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
        """Convert, Subtract, Multiply and perhaps Reshape: OpenVINO keeps such weights small."""
        if not self._has_whole_blocks(x, scale):
            return self._affine(b, x, self.spread(b, x, scale), zero and self.spread(b, x, zero))
        axis = resolve_axis(self.axis, x.rank)
        shape = [b.sizes(scale, 0, axis + 1), self.block_size, b.sizes(x, axis + 1)]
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
    """To u8, over the range of x's own values and 0. Also yields the scale and the zero point."""

    def infer(self, ctx: Inference, x: Fact) -> Sequence[Fact]:
        return x.with_dtype(DType.u8), Fact(x.dtype, ()), Fact(DType.u8, ())

    def decompose(self, b: Builder, x: Tensor) -> Sequence[Tensor]:
        low, span = range_with_zero(b, x)
        scale = b.select(b.equal(span, 0), 1, b.div(span, 255))
        zero = b.cast(b(Round(), b.div(b(Negative(), low), scale)), DType.u8)
        return b(Quantize(DType.u8), x, scale, zero), scale, zero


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
        steps = self.levels - 1
        level = b(Round(), b.mul(b.div(b.sub(x, low), b.sub(high, low)), steps))
        inside = b.add(b.mul(level, b.div(b.sub(out_high, out_low), steps)), out_low)
        below = b(LessEqual(), x, b.minimum(low, high))
        above = b(Greater(), x, b.maximum(low, high))
        return b.select(below, out_low, b.select(above, out_high, inside))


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


def is_zero(x: Tensor) -> bool:
    return x.weight is not None and not any(chunk.any() for chunk in x.weight.chunks())


def centred(b: Builder, x: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    """`x - zero`, in a type that is wide enough."""
    wide = b.cast(x, dtype)
    return wide if zero is None or is_zero(zero) else b.sub(wide, b.cast(zero, dtype))


def range_with_zero(b: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    """The start and the length of the least range that holds 0 and all of `x`."""
    flat = b.reshape(x, [-1]) if x.shape is None else x
    low = b.minimum(b.reduce(ReduceMin, flat, range(flat.rank)), 0)
    high = b.maximum(b.reduce(ReduceMax, flat, range(flat.rank)), 0)
    return low, b.sub(high, low)


def dynamically_rounded(b: Builder, x: Tensor) -> Tensor:
    """What dequantising the outputs of `DynamicQuantize` gives, with no detour through integers."""
    low, span = range_with_zero(b, x)
    scale = b.maximum(b.div(span, 255), _TINY)  # all zeros stay zeros at any scale
    top = b.add(b(Round(), b.div(low, scale)), 255)  # no step can be below that of `low`
    return b.mul(b.minimum(b(Round(), b.div(x, scale)), top), scale)
