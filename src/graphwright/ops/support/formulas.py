"""Elementwise functions that are formulas over core ops."""

from __future__ import annotations

from math import pi

from graphwright.errors import InvalidModel
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Negative, Or, Sqrt
from graphwright.ops.math import Atan, RoundAway, Sign
from graphwright.ops.quantization import FakeQuantize


def atan2(b: Builder, y: Tensor, x: Tensor) -> Tensor:
    def sign_bit(value: Tensor) -> Tensor:  # true for -0.0 too
        return b(Or(), b.less(value, 0), b.less(b.div(1, value), 0))

    rise, run = b(Abs(), y), b(Abs(), x)
    slope = b.select(b.equal(rise, run), b(Sign(), rise), b.div(rise, run))
    acute = b(Atan(), slope)
    angle = b.select(sign_bit(x), b.sub(pi, acute), acute)
    return b.select(sign_bit(y), b(Negative(), angle), angle)


def hypot(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """Computed as `large * sqrt(1 + (small / large)²)`, since squares may overflow or underflow."""
    sizes = [b(Abs(), part) for part in (x, y)]
    small, large = b.minimum(*sizes), b.maximum(*sizes)
    ratio = b.select(b.equal(*sizes), 1, b.div(small, large))
    return b.mul(large, b(Sqrt(), b.add(b.mul(ratio, ratio), 1)))


def nudged_fake_quantize(
    b: Builder, x: Tensor, low: Tensor, high: Tensor, bits: int, *, is_narrow: bool
) -> Tensor:
    """Nudge the range so that the zero point is an integer. f32 rounding may decide which one."""
    if not 2 <= bits <= 16:
        raise InvalidModel(f"num_bits must be from 2 to 16, not {bits}")
    first, last = int(is_narrow), (1 << bits) - 1
    step = b.div(b.sub(high, low), last - first)
    nonzero = b.select(b.equal(step, 0), 1, step)  # an empty range (min == max) gives zeros
    ideal = b.sub(first, b.div(low, nonzero))
    zero = b(RoundAway(), b.minimum(b.maximum(ideal, first), last))
    ends = [b.mul(b.sub(level, zero), by) for by in (nonzero, step) for level in (first, last)]
    return b(FakeQuantize(last - first + 1), x, *ends)
