"""Integer arithmetic. Only the plugin's 32-bit sums, products and comparisons are exact."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.math import BitwiseAnd, ShiftLeft, ShiftRight
from graphwright.ops.reductions import ReduceMean, ReduceProd, ReduceSum
from graphwright.ops.support.precision import is_short
from graphwright.rewrite import Replacement


@workaround(
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.FloorDivide, ops.Power),
    *(ops.Abs, ops.Negative, ShiftLeft, ShiftRight, ReduceSum, ReduceProd, ReduceMean),
    "Einsum",
    fault="Saturates 8-bit results, and does not wrap 16-bit ones",
    remedy="The op in i32, and a cast back",
    when="Always",
)
def short_integers(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    dtype = inputs[0].dtype
    if not is_short(dtype) or (isinstance(op, ops.Abs) and dtype.is_unsigned):
        return None
    wide = [b.cast(x, DType.i32) for x in inputs]
    return b.cast(b.sub(0, *wide) if isinstance(op, ops.Negative) else b(op, *wide), dtype)


@workaround(
    ops.Power,
    fault="Raises integers to a power in f32",
    remedy="The square of the half power; for a square, one Multiply",
    when="Always",
)
def integer_power(b: Patcher, op: ops.Power, base: Tensor, exponent: Tensor) -> Replacement:
    """`base ** (exponent // 2)` is exact in f32 if the whole power fits in 32 bits."""
    if not base.dtype.is_integer:
        return None
    if exponent.shape == () and exponent.fact.scalar == 2:
        return b.mul(base, base)
    half, odd = b.apply(ShiftRight(), exponent, 1), b.apply(BitwiseAnd(), exponent, 1)
    root = b(op, base, half)
    return b.mul(b.mul(root, root), b.select(b.equal(odd, 0), 1, base))


@workaround(
    ShiftLeft,
    ShiftRight,
    fault="Takes a shift's count modulo the width",
    remedy="Two shifts of at most half the width",
    when="Unless the count is a constant in range",
)
def long_shift(b: Patcher, op: Op, x: Tensor, count: Tensor) -> Replacement:
    known = count.fact.ints
    if known is not None and all(0 <= n < 32 for n in known):
        return None
    limit = b.constant(min(x.dtype.bits, 62), x.dtype)  # 64-bit integers are held in 32 bits
    total = b.select(b.less(count, 0), limit, b.minimum(count, limit))
    half = b.apply(ShiftRight(), total, 1)
    return b(op, b(op, x, half), b.sub(total, half))


def through_f32(b: Patcher, op: Op, *inputs: Tensor) -> Tensor:
    """An integer op in f32, between casts."""
    dtype, result = inputs[0].dtype, b(op, *(b.cast(x, DType.f32) for x in inputs))
    return b.cast(b.cast(result, DType.i32) if is_short(dtype) else result, dtype)
