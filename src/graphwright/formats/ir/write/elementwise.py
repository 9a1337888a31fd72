"""Arithmetic, comparison and logic."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.rt_info import DECOMPRESSION
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.rewrite import Replacement

UNARY: dict[type[Op], str] = {
    ops.Not: "LogicalNot",
    **{kind: kind.__name__ for kind in (ops.Exp, ops.Log, ops.Sqrt)},
}
BROADCASTING: dict[type[Op], str] = {
    **{kind: kind.__name__ for kind in (ops.Add, ops.Subtract, ops.Multiply, ops.Power)},
    **{kind: kind.__name__ for kind in (ops.Mod, ops.FloorMod)},
    ops.And: "LogicalAnd",
    ops.Or: "LogicalOr",
    ops.Xor: "LogicalXor",
    **{kind: kind.__name__ for kind in (ops.Maximum, ops.Minimum, ops.Select)},
    **{kind: kind.__name__ for kind in (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual)},
    **{kind: kind.__name__ for kind in (ops.Greater, ops.GreaterEqual)},
}


@writes(*UNARY)
def unary(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    return b.layer(UNARY[type(op)], 1, x)


@writes(*BROADCASTING)
def broadcasting(b: LayerBuilder, op: Op, *inputs: Tensor) -> Replacement:
    return b.layer(BROADCASTING[type(op)], 1, *inputs, auto_broadcast="numpy")


@writes(ops.Floor, ops.Ceiling)
def rounding(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    return x if x.dtype.is_integer else b.layer(op.kind, 1, x)


@writes(ops.Negative)
def negative(b: LayerBuilder, op: ops.Negative, x: Tensor) -> Replacement:
    return b.sub(0, x) if x.dtype.is_unsigned else b.layer("Negative", 1, x)


@writes(ops.Abs)
def absolute(b: LayerBuilder, op: ops.Abs, x: Tensor) -> Replacement:
    return x if x.dtype.is_unsigned else b.layer("Abs", 1, x)


@writes(ops.Divide, ops.FloorDivide)
def divide(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    floored = isinstance(op, ops.FloorDivide)
    if floored and not x.dtype.is_integer:
        return b(ops.Floor(), b.div(x, y))
    as_python = floored or not x.dtype.is_integer  # IR's default, which only integers notice
    return b.layer("Divide", 1, x, y, auto_broadcast="numpy", m_pythondiv=as_python)


@writes(ops.Convert)
def convert(b: LayerBuilder, op: ops.Convert, x: Tensor) -> Replacement:
    outputs = b.layer("Convert", 1, x, destination_type=op.to)
    if x.weight and x.dtype in (DType.f16, DType.bf16) and op.to is DType.f32:
        # Without the mark, OpenVINO widens the weight as it loads the model.
        b.root.op = b.root.op.replace(rt_info=[DECOMPRESSION.attributes])
    return outputs
