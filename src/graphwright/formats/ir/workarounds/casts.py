"""Casts."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Parameter, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Abs, Convert, GreaterEqual, NotEqual
from graphwright.ops.math import BitwiseAnd
from graphwright.rewrite import Replacement

_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103  # the smallest f64 that overflows in a cast to f32


@workaround(
    Convert,
    fault="Holds 16-bit integers in 32 bits, so that a cast does not wrap them",
    remedy="A mask before the cast",
    when="An integer of a wider range is cast to i16 or u16",
)
def cast_to_16_bits(b: Patcher, op: Convert, x: Tensor) -> Replacement:
    if op.to not in (DType.i16, DType.u16) or not x.dtype.is_integer:
        return None
    lowest, highest = op.to.limits
    if lowest <= x.dtype.limits[0] and x.dtype.limits[1] <= highest:
        return None
    wide = b.cast(x, DType.i32)
    if not lowest:
        return b(op, b.apply(BitwiseAnd(), wide, 0xFFFF))
    return b(op, b.add(b.apply(BitwiseAnd(), b.sub(wide, lowest), 0xFFFF), lowest))


@workaround(
    Convert,
    fault="Saturates an f64 input that f32 cannot hold",
    remedy="A Select that restores the infinity. The largest f32 itself then becomes one too",
    when="The input is cast to f32",
    portable=False,
)
def overflowing_f64_input(b: Patcher, op: Convert, x: Tensor) -> Replacement:
    if (x.dtype, op.to) != (DType.f64, DType.f32) or not isinstance(x.op, Parameter):
        return None
    narrow, overflows = b(op, x), b.apply(GreaterEqual(), b(Abs(), x), _ROUNDS_TO_INFINITY)
    return b.select(overflows, b.add(narrow, narrow), narrow)


@workaround(
    "NonZero",
    fault="Removes the casts before NonZero, so that 0.5 cast to an integer counts as not zero",
    remedy="NotEqual to 0 after the cast",
    when="The input is a number that was cast to another type of number",
)
def cast_before_non_zero(b: Patcher, op: Op, x: Tensor) -> Replacement:
    for y in upstream(x, lambda node: isinstance(node.op, Convert)):
        if isinstance(y.op, Convert) and DType.boolean not in (y.dtype, y.operands[0].dtype):
            return b(op, b.apply(NotEqual(), y, 0))
    return None
