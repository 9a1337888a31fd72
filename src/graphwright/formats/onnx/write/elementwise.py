"""Arithmetic, comparison and logic."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.read.elementwise import ONE_TO_ONE
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.activations import Clamp
from graphwright.ops.math import IsNaN
from graphwright.ops.support.known import is_never_negative
from graphwright.ops.support.precision import is_short
from graphwright.passes.matching import element_bounds
from graphwright.rewrite import Replacement

NAMES: dict[type[Op], str] = {
    **{type(op): name for name, op in ONE_TO_ONE.items()},
    ops.Maximum: "Max",
    ops.Minimum: "Min",
    ops.Power: "Pow",
}
_SATURATING = DType.f8e4m3, DType.f8e4m3fnuz, DType.f8e5m2, DType.f8e5m2fnuz


def through(b: OnnxBuilder, dtype: DType, op: Op, *inputs: Tensor) -> Tensor:
    """Compute `op` in `dtype` and cast back, for an opset that lacks it in the original type."""
    return b.cast(b(op, *(b.cast(x, dtype) for x in inputs)), b.root.output.dtype)


@writes(ops.Abs, ops.Exp, ops.Log, ops.Not, ops.And, ops.Or, ops.Xor)
def plain(b: OnnxBuilder, op: Op, *inputs: Tensor) -> Replacement:
    return b.onnx(NAMES[type(op)], *inputs)


@writes(ops.Floor, ops.Ceiling)
def rounding(b: OnnxBuilder, op: Op, x: Tensor) -> Replacement:
    return x if x.dtype.is_integer else b.onnx(NAMES[type(op)], x)


@writes(ops.Sqrt)
def sqrt(b: OnnxBuilder, op: ops.Sqrt, x: Tensor) -> Replacement:
    return through(b, DType.f64, op, x) if x.dtype.is_integer else b.onnx("Sqrt", x)


@writes(ops.Negative)
def negative(b: OnnxBuilder, op: ops.Negative, x: Tensor) -> Replacement:
    return b.sub(0, x) if x.dtype.is_unsigned else b.onnx("Neg", x)


@writes(ops.Add, ops.Subtract, ops.Multiply, ops.Divide)
def arithmetic(b: OnnxBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    if is_short(x.dtype) and b.opset < 14:
        return through(b, DType.i32, op, x, y)
    return b.onnx(NAMES[type(op)], x, y)


@writes(ops.Power)
def power(b: OnnxBuilder, op: ops.Power, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype.is_integer and b.opset < 12:
        return through(b, DType.f64, op, x, y)
    if is_short(x.dtype) or x.dtype.is_unsigned:
        return through(b, DType.i64, op, x, y)
    return b.onnx("Pow", x, y)


@writes(ops.Maximum, ops.Minimum)
def extreme(b: OnnxBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    is_maximum = isinstance(op, ops.Maximum)
    if x.dtype is DType.boolean:
        return b(ops.Or() if is_maximum else ops.And(), x, y)
    if x.dtype.is_integer and b.opset < 12:
        return b.select(b.less(x, y), *((y, x) if is_maximum else (x, y)))
    if b.opset < 8 and (x.shape is None or x.shape != y.shape):  # no broadcasting before opset 8
        zeros = b.mul(b(Clamp(0.0, 0.0), x), b(Clamp(0.0, 0.0), y))
        x, y = b.add(x, zeros), b.add(y, zeros)
    return b.onnx(NAMES[type(op)], x, y)


@writes(ops.Equal)
def equal(b: OnnxBuilder, op: ops.Equal, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype is DType.string:
        b.needs(19, "Equal on strings")
    if b.opset < 11 and x.dtype.is_float:
        return b(ops.And(), b(ops.LessEqual(), x, y), b(ops.GreaterEqual(), x, y))
    if b.opset < 11 and (is_short(x.dtype) or x.dtype.is_unsigned):
        return through(b, DType.i64, op, x, y)
    return b.onnx("Equal", x, y)


@writes(ops.NotEqual)
def not_equal(b: OnnxBuilder, op: ops.NotEqual, x: Tensor, y: Tensor) -> Replacement:
    return b(ops.Xor(), x, y) if x.dtype is DType.boolean else b(ops.Not(), b.equal(x, y))


@writes(ops.Less, ops.Greater, ops.LessEqual, ops.GreaterEqual)
def order(b: OnnxBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype is DType.boolean:
        return through(b, DType.i32, op, x, y)
    is_strict = isinstance(op, ops.Less | ops.Greater)
    if is_strict and x.dtype.is_integer and b.opset < 9:
        return through(b, DType.f64, op, x, y)
    if is_strict or b.opset >= 12:
        return b.onnx(NAMES[type(op)], x, y)
    smaller, larger = (x, y) if isinstance(op, ops.LessEqual) else (y, x)
    fails = b.less(larger, smaller)
    if x.dtype.is_float:
        fails = b(ops.Or(), fails, b(ops.Or(), b(IsNaN(), x), b(IsNaN(), y)))
    return b(ops.Not(), fails)


@writes(ops.Mod, ops.FloorMod)
def remainder(b: OnnxBuilder, op: Op, x: Tensor, y: Tensor) -> Replacement:
    floored = isinstance(op, ops.FloorMod)
    if b.opset >= (28 if floored and x.dtype.is_float else 10):
        return b.onnx("Mod", x, y, fmod=None if floored else 1)
    if not floored and x.dtype.is_integer:
        return b.sub(x, b.mul(b.div(x, y), y))
    if not floored:
        b.needs(10, "Mod")
    rest = b(ops.Mod(), x, y)
    if is_never_negative(x) and is_never_negative(y):
        return rest
    is_opposite = b.less(b.select(b.less(y, 0), b(ops.Negative(), rest), rest), 0)
    return b.select(is_opposite, b.add(rest, y), rest)


@writes(ops.FloorDivide)
def floor_divide(b: OnnxBuilder, op: ops.FloorDivide, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype.is_float:
        return b(ops.Floor(), b.div(x, y))
    if is_never_negative(x) and is_never_negative(y):
        return b.div(x, y)
    rest = b(ops.FloorMod(), x, y)
    if _floored_multiple_fits(x, y):
        return b.div(b.sub(x, rest), y)
    toward_zero = b.div(x, y)
    is_floor = b.equal(b.add(b.mul(toward_zero, y), rest), x)
    return b.sub(toward_zero, b.cast(b(ops.Not(), is_floor), x.dtype))


def _floored_multiple_fits(x: Tensor, y: Tensor) -> bool:
    """Is `x - x % y` within the type? For an `x` near its limit, it may be beyond that."""
    divisor = y.fact.scalar
    if isinstance(divisor, int) and divisor > 0 and divisor.bit_count() == 1:
        return True
    return is_never_negative(y) and 2 * element_bounds(x)[0] >= x.dtype.limits[0]


@writes(ops.Select)
def select(b: OnnxBuilder, op: ops.Select, condition: Tensor, x: Tensor, y: Tensor) -> Replacement:
    if x.dtype is DType.boolean:  # onnxruntime has no such kernel
        return b(ops.Or(), b(ops.And(), condition, x), b(ops.And(), b(ops.Not(), condition), y))
    if x.dtype.is_integer and b.opset < 9:
        return b.add(y, b.mul(b.cast(condition, x.dtype), b.sub(x, y)))
    return b.onnx("Where", condition, x, y)


@writes(ops.Convert)
def convert(b: OnnxBuilder, op: ops.Convert, x: Tensor) -> Replacement:
    return b.onnx("Cast", x, to=op.to, saturate=0 if op.to in _SATURATING else None)
