"""Trigonometry, rounding, IsNaN, IsInf, IsFinite and bitwise ops."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.integers import through_i32
from graphwright.graph import Op, Tensor
from graphwright.ops import math as ops
from graphwright.ops.support.precision import is_short
from graphwright.rewrite import Replacement

UNARY: dict[type[Op], int] = {
    **dict.fromkeys([*ops.TRIGONOMETRY, ops.Sign], 1),
    **dict.fromkeys([ops.Asinh, ops.Acosh, ops.Atanh], 4),
    **dict.fromkeys([ops.IsNaN, ops.IsFinite], 10),
    ops.BitwiseNot: 13,
}


@writes(*UNARY)
def unary(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    return b.layer(op.kind, UNARY[type(op)], x)


@writes(ops.Round, ops.RoundAway)
def round_(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    mode = "half_to_even" if isinstance(op, ops.Round) else "half_away_from_zero"
    return x if x.dtype.is_integer else b.layer("Round", 5, x, mode=mode)


@writes(ops.IsInf)
def is_inf(b: LayerBuilder, op: ops.IsInf, x: Tensor) -> Replacement:
    return b.layer("IsInf", 10, x, detect_negative=op.negative, detect_positive=op.positive)


@writes(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor)
def bitwise(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    return b.layer(op.kind, 13, x, y, auto_broadcast="numpy")


@writes(ops.ShiftLeft, ops.ShiftRight)
def shift(b: LayerBuilder, op: Op, x: Tensor, count: Tensor) -> Replacement:
    kind = "BitwiseLeftShift" if isinstance(op, ops.ShiftLeft) else "BitwiseRightShift"
    bits, known = x.dtype.bits, count.fact.ints
    if is_short(x.dtype):
        return through_i32(b, op, x, count)
    if known is not None and all(0 <= n < 32 for n in known):
        return b.layer(kind, 15, x, count, auto_broadcast="numpy")
    # The layer takes the shift count modulo the bit width, so shift twice, by at most half each.
    limit = b.constant(min(bits, 62), x.dtype)  # the CPU plugin holds 64-bit integers in 32 bits
    total = b.select(b.less(count, 0), limit, b.minimum(count, limit))
    half = b(ops.ShiftRight(), total, b.constant(1, x.dtype))
    for part in (half, b.sub(total, half)):
        (x,) = b.emit(
            kind, 15, [x, part], [b.root.output.fact.without_values()], auto_broadcast="numpy"
        )
    return x
