"""Trigonometry, rounding, IsNaN, IsInf, bitwise ops, mixed-type Pow and variadic ops."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.elementwise import through
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise
from graphwright.ops import math as ops
from graphwright.ops.onnx.arithmetic import Mean, MixedPower, Variadic
from graphwright.rewrite import Replacement

_CHAINS: dict[type[Op], str] = {
    elementwise.Add: "Sum",
    elementwise.Maximum: "Max",
    elementwise.Minimum: "Min",
}
_ON_BOOLEANS: dict[type[Op], Op] = {
    ops.BitwiseAnd: elementwise.And(),
    ops.BitwiseOr: elementwise.Or(),
    ops.BitwiseXor: elementwise.Xor(),
    ops.BitwiseNot: elementwise.Not(),
}


@writes(*ops.TRIGONOMETRY, ops.Reciprocal)
@writes(ops.Expm1, ops.Log1p, since=29)
def unary(b: OnnxBuilder, op: Op, x: Tensor) -> Replacement:
    return b.onnx(op.kind, x) if x.dtype.is_float else through(b, DType.f64, op, x)


@writes(ops.Sign, ops.IsNaN)
def classify(b: OnnxBuilder, op: Op, x: Tensor) -> Replacement:
    return b.onnx(op.kind, x)


@writes(ops.Round)
def round_(b: OnnxBuilder, op: ops.Round, x: Tensor) -> Replacement:
    return x if x.dtype.is_integer else b.onnx("Round", x)


@writes(ops.IsInf)
def is_inf(b: OnnxBuilder, op: ops.IsInf, x: Tensor) -> Replacement:
    if x.dtype.bits < 32 and b.opset < 20:
        return through(b, DType.f32, op, x)
    return b.onnx("IsInf", x, detect_negative=int(op.negative), detect_positive=int(op.positive))


@writes(*_ON_BOOLEANS)
def bitwise(b: OnnxBuilder, op: Op, *inputs: Tensor) -> Replacement:
    if inputs[0].dtype is DType.boolean:
        return b(_ON_BOOLEANS[type(op)], *inputs)
    return b.onnx(op.kind, *inputs)


@writes(ops.ShiftLeft, ops.ShiftRight)
def shift(b: OnnxBuilder, op: Op, x: Tensor, count: Tensor) -> Replacement:
    is_left = isinstance(op, ops.ShiftLeft)
    if x.dtype.is_unsigned or b.opset >= 28:
        return b.onnx("BitShift", x, count, direction="LEFT" if is_left else "RIGHT")
    if is_left:
        return through(b, DType.u64, op, x, count)
    # The complement of a negative number is positive, so zeros shift into it.
    wide, is_negative = b.cast(x, DType.i64), b.less(x, 0)
    positive = b.cast(b.select(is_negative, b.sub(-1, wide), wide), DType.u64)
    shifted = b.cast(b(op, positive, b.cast(count, DType.u64)), DType.i64)
    return b.cast(b.select(is_negative, b.sub(-1, shifted), shifted), x.dtype)


@writes(MixedPower, since=12)
def mixed_power(b: OnnxBuilder, op: MixedPower, base: Tensor, exponent: Tensor) -> Replacement:
    return b.onnx("Pow", base, exponent)


@writes(Variadic)
def variadic(b: OnnxBuilder, op: Variadic, *inputs: Tensor) -> Replacement:
    kind = _CHAINS.get(type(op.step))
    takes_type = inputs[0].dtype.is_float or (kind != "Sum" and b.opset >= 12)
    return b.onnx(kind, *inputs) if kind and takes_type else None


@writes(Mean)
def mean(b: OnnxBuilder, op: Mean, *inputs: Tensor) -> Replacement:
    return b.onnx("Mean", *inputs)
