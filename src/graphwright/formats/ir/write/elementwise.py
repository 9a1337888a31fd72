"""Arithmetic, comparison and logic."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.rewrite import Replacement

UNARY: dict[type[Op], str] = {
    ops.Not: "LogicalNot",
    **{kind: kind.__name__ for kind in (ops.Abs, ops.Ceiling, ops.Exp, ops.Floor, ops.Log)},
    **{kind: kind.__name__ for kind in (ops.Negative, ops.Sqrt)},
}
BROADCASTING: dict[type[Op], str] = {
    ops.And: "LogicalAnd",
    ops.Or: "LogicalOr",
    ops.Xor: "LogicalXor",
    **{kind: kind.__name__ for kind in (ops.Add, ops.Subtract, ops.Multiply, ops.Power)},
    **{kind: kind.__name__ for kind in (ops.Maximum, ops.Minimum, ops.Select, ops.FloorMod)},
    **{kind: kind.__name__ for kind in (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual)},
    **{kind: kind.__name__ for kind in (ops.Greater, ops.GreaterEqual, ops.Mod)},
}


@writes(*UNARY)
def unary(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    return b.layer(UNARY[type(op)], 1, x)


@writes(*BROADCASTING)
def broadcasting(b: LayerBuilder, op: Op, *inputs: Tensor) -> Replacement:
    return b.layer(BROADCASTING[type(op)], 1, *inputs, auto_broadcast="numpy")


@writes(ops.Divide)
def divide(b: LayerBuilder, op: ops.Divide, x: Tensor, y: Tensor) -> Replacement:
    return b.layer("Divide", 1, x, y, auto_broadcast="numpy", m_pythondiv=x.dtype.is_float)


@writes(ops.FloorDivide)
def floor_divide(b: LayerBuilder, op: ops.FloorDivide, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype.is_float:
        return b(ops.Floor(), b.div(x, y))
    return b.div(b.sub(x, b(ops.FloorMod(), x, y)), y)


@writes(ops.Convert)
def convert(b: LayerBuilder, op: ops.Convert, x: Tensor) -> Replacement:
    return b.layer("Convert", 1, x, destination_type=op.to)
