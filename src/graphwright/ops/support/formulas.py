"""Elementwise functions that are formulas over core ops."""

from __future__ import annotations

from collections.abc import Callable
from math import frexp, log, pi

from graphwright.errors import InvalidModel
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import (
    Abs,
    Ceiling,
    Floor,
    FloorDivide,
    Log,
    Mod,
    Negative,
    Or,
    Power,
    Sqrt,
)
from graphwright.ops.math import Atan, Round, RoundAway, Sign
from graphwright.ops.quantization import FakeQuantize


def truncated(b: Builder, x: Tensor) -> Tensor:
    return b.select(b.less(x, 0), b(Ceiling(), x), b(Floor(), x))


def floor_quotient(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    """The floor of the exact quotient, as in Python: `1 // 0.1` is 9, though `1 / 0.1` is 10."""
    if not x.dtype.is_float or abs(frexp(y.fact.scalar or 0)[0]) == 0.5:  # a power of two
        return b(FloorDivide(), x, y)
    rest = b(Mod(), x, y)
    toward_zero = b(Round(), b.div(b.sub(x, rest), y))
    overshoots = b.cast(b.less(b.mul(rest, b(Sign(), y)), 0), x.dtype)
    return b.select(b.equal(y, 0), b.div(x, y), b.sub(toward_zero, overshoots))


def snapped(b: Builder, x: Tensor, y: Tensor, inverse: Callable[[Tensor], Tensor]) -> Tensor:
    """`y`, or the whole number that it just misses, so that a floor of it is not off by one."""
    whole = b(Round(), y)
    return b.select(b.equal(inverse(whole), x), whole, y)


def logarithm(b: Builder, x: Tensor, base: int) -> Tensor:
    y = b.div(b(Log(), x), log(base))
    return snapped(b, x, y, lambda exponent: b.apply(Power(), base, exponent))


def sign_bit(b: Builder, x: Tensor) -> Tensor:
    """Whether a float is negative, which -0.0 is too."""
    return b(Or(), b.less(x, 0), b.less(b.div(1, x), 0))


def atan2(b: Builder, y: Tensor, x: Tensor) -> Tensor:
    rise, run = b(Abs(), y), b(Abs(), x)
    slope = b.select(b.equal(rise, run), b(Sign(), rise), b.div(rise, run))
    acute = b(Atan(), slope)
    angle = b.select(sign_bit(b, x), b.sub(pi, acute), acute)
    return b.select(sign_bit(b, y), b(Negative(), angle), angle)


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
