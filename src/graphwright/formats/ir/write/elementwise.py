"""Arithmetic, comparison and logic."""

from __future__ import annotations

from math import frexp

import numpy as np

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write import integers
from graphwright.graph import DType, Op, Parameter, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.math import Sign
from graphwright.ops.support.precision import is_short
from graphwright.passes.matching import is_rounded
from graphwright.rewrite import Replacement

_ROUNDS_TO_INFINITY = 2.0**128 - 2.0**103  # the smallest f64 that overflows in a cast to f32

UNARY: dict[type[Op], str] = {
    ops.Not: "LogicalNot",
    **{kind: kind.__name__ for kind in (ops.Exp, ops.Log, ops.Sqrt)},
}
BROADCASTING: dict[type[Op], str] = {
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
    if x.dtype.is_unsigned or is_short(x.dtype):
        return b.sub(0, x)
    return b.layer("Negative", 1, x)


@writes(ops.Abs)
def absolute(b: LayerBuilder, op: ops.Abs, x: Tensor) -> Replacement:
    if x.dtype.is_unsigned:
        return x
    return integers.through_i32(b, op, x) if is_short(x.dtype) else b.layer("Abs", 1, x)


@writes(ops.Add, ops.Subtract, ops.Multiply)
def arithmetic(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    if is_short(x.dtype):
        return integers.through_i32(b, op, x, y)
    return b.layer(op.kind, 1, x, y, auto_broadcast="numpy")


@writes(ops.Power)
def power(b: LayerBuilder, op: ops.Power, x: Tensor, y: Tensor) -> Replacement:
    if not x.dtype.is_integer:
        return b.layer("Power", 1, x, y, auto_broadcast="numpy")
    if is_short(x.dtype):
        return integers.through_i32(b, op, x, y)
    return b.mul(x, x) if y.shape == () and y.fact.scalar == 2 else integers.exact_power(b, x, y)


@writes(ops.Divide, ops.FloorDivide)
def divide(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    floored = isinstance(op, ops.FloorDivide)
    if not x.dtype.is_integer:
        if floored:
            return b(ops.Floor(), b.div(x, y))
        if is_rounded(b.root.output) and abs(frexp(y.fact.scalar or 0)[0]) != 0.5:
            return _refined_quotient(b, x, y)
        return b.layer("Divide", 1, x, y, auto_broadcast="numpy", m_pythondiv=True)
    if is_short(x.dtype):
        return integers.through_i32(b, op, x, y)
    if integers.fits_f32(x):
        return b.layer("Divide", 1, x, y, auto_broadcast="numpy", m_pythondiv=floored)
    return integers.exact_divmod(b, x, y, floored=floored)[0]


def _refined_quotient(b: LayerBuilder, x: Tensor, y: Tensor) -> Tensor:
    """Divide, with one refinement step.

    The CPU plugin multiplies by the reciprocal, so 41 / 41 is below 1. It computes the residual
    exactly, with a fused multiply-add.
    """

    def divided(top: Tensor) -> Tensor:
        settings = {"auto_broadcast": "numpy", "m_pythondiv": True}
        return b.emit("Divide", 1, [top, y], [b.root.output.fact.without_values()], **settings)[0]

    rough = divided(x)
    better = b.add(divided(b.add(b.mul(rough, b(ops.Negative(), y)), x)), rough)
    return b.select(b.equal(better, better), better, rough)  # an infinity makes `better` NaN


@writes(ops.Mod, ops.FloorMod)
def remainder(b: LayerBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    floored = isinstance(op, ops.FloorMod)
    if x.dtype.is_integer and not (integers.fits_f32(x) and integers.fits_f32(y)):
        return integers.exact_divmod(b, x, y, floored=floored)[1]
    known = y.fact.array
    if x.dtype.is_integer or (known is not None and np.isfinite(known).all()):
        return b.layer(op.kind, 1, x, y, auto_broadcast="numpy")
    # The layer gives NaN for an infinite divisor.
    (reduced,) = b.emit(op.kind, 1, [x, y], [b.root.output.fact], auto_broadcast="numpy")
    near = b.select(b.less(b.mul(x, b(Sign(), y)), 0), b.add(x, y), x) if floored else x
    return b.select(b.less(b(ops.Abs(), x), b(ops.Abs(), y)), near, reduced)


@writes(ops.Convert)
def convert(b: LayerBuilder, op: ops.Convert, x: Tensor) -> Replacement:
    if (
        op.to in (DType.i16, DType.u16)
        and x.dtype.is_integer
        and not _range_contains(op.to, x.dtype)
    ):
        x = integers.wrapped_to_16_bits(b, x, op.to)
    if (x.dtype, op.to) == (DType.f64, DType.f32) and isinstance(x.op, Parameter):
        # The CPU plugin saturates an f64 input to the largest f32. Doubling that gives infinity.
        (narrow,) = b.emit("Convert", 1, [x], [b.root.output.fact], destination_type=op.to)
        overflows = b.apply(ops.GreaterEqual(), b(ops.Abs(), x), _ROUNDS_TO_INFINITY)
        return b.select(overflows, b.add(narrow, narrow), narrow)
    return b.layer("Convert", 1, x, destination_type=op.to)


def _range_contains(outer: DType, inner: DType) -> bool:
    return outer.limits[0] <= inner.limits[0] and inner.limits[1] <= outer.limits[1]
