"""Trigonometry, rounding, IsNaN, IsInf, IsFinite and bitwise ops."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Op, Tensor
from graphwright.ops import math as ops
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


@writes(ops.IsInf, since="2022.3")
def is_inf(b: LayerBuilder, op: ops.IsInf, x: Tensor) -> Replacement:
    return b.layer("IsInf", 10, x, detect_negative=op.negative, detect_positive=op.positive)


@writes(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor, since="2023.2")
def bitwise(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    return b.layer(op.kind, 13, x, y, auto_broadcast="numpy")


@writes(ops.ShiftLeft, ops.ShiftRight, since="2024.5")
def shift(b: LayerBuilder, op: Op, x: Tensor, count: Tensor) -> Replacement:
    kind = "BitwiseLeftShift" if isinstance(op, ops.ShiftLeft) else "BitwiseRightShift"
    return b.layer(kind, 15, x, count, auto_broadcast="numpy")
