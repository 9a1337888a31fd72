"""Trigonometry, rounding, IsNaN, IsInf, IsFinite and bitwise ops."""

from __future__ import annotations

from graphwright.formats.ir.node import OPERATORS, IrLayer, reads
from graphwright.formats.ir.read.elementwise import aligned, on_floats
from graphwright.graph import Op, Tensor
from graphwright.ops import math as ops
from graphwright.ops.builder import Builder

REAL = {kind.__name__: kind for kind in (*ops.TRIGONOMETRY, ops.IsNaN, ops.IsFinite)}
BINARY: dict[str, type[Op]] = {
    "BitwiseLeftShift": ops.ShiftLeft,
    "BitwiseRightShift": ops.ShiftRight,
    **{kind.__name__: kind for kind in (ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor)},
}

OPERATORS.simple({"BitwiseNot": ops.BitwiseNot(), "Sign": ops.Sign()})


@reads(*REAL)
def real(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return on_floats(b, REAL[layer.op_type](), x)


@reads(*BINARY)
def binary(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> Tensor:
    return b(BINARY[layer.op_type](), *aligned(b, layer, x, y))


@reads("Round")
def round_(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    modes = {"half_to_even": ops.Round(), "half_away_from_zero": ops.RoundAway()}
    return b(layer.choice("mode", "half_to_even", modes), x)


@reads("IsInf")
def is_inf(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.IsInf(layer.flag("detect_negative", True), layer.flag("detect_positive", True)), x)
