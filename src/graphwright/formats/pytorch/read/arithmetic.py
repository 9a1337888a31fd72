"""Arithmetic, with torch's type promotion."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import (
    Scalar,
    arithmetic_operands,
    as_type,
    float_operands,
)
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops.builder import Builder
from graphwright.ops.math import IsNaN
from graphwright.ops.support.known import is_never_negative

_ON_BOOLEANS: dict[Op, Op] = {
    ew.Add(): ew.Or(),
    ew.Multiply(): ew.And(),
    ew.Maximum(): ew.Or(),
    ew.Minimum(): ew.And(),
}


def combined(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    """`op(x, y)`. Arithmetic on booleans saturates, so it is logic."""
    return b(_ON_BOOLEANS.get(op, op) if x.dtype is DType.boolean else op, x, y)


def scaled(b: Builder, x: Tensor, factor: Scalar) -> Tensor:
    return x if factor == 1 else combined(b, ew.Multiply(), x, as_type(b, factor, x.dtype))


@reads("add")
def add(b: Builder, node: TorchNode, x: Scalar, other: Scalar, alpha: Scalar = 1) -> Tensor:
    x, other = arithmetic_operands(b, node, x, other)
    return combined(b, ew.Add(), x, scaled(b, other, alpha))


@reads("sub", "subtract", "rsub")
def subtract(b: Builder, node: TorchNode, x: Scalar, other: Scalar, alpha: Scalar = 1) -> Tensor:
    x, other = arithmetic_operands(b, node, *((other, x) if node.op_type == "rsub" else (x, other)))
    return b.sub(x, scaled(b, other, alpha))


@reads("mul", "multiply")
def multiply(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    return combined(b, ew.Multiply(), *arithmetic_operands(b, node, x, other))


@reads("div", "divide", "true_divide")
def divide(
    b: Builder,
    node: TorchNode,
    x: Scalar,
    other: Scalar,
    rounding_mode: Literal["floor", "trunc"] | None = None,
) -> Tensor:
    if rounding_mode is None:
        return b.div(*float_operands(b, node, x, other))
    if rounding_mode == "floor":
        return floor_divide(b, node, x, other)
    from graphwright.ops.support.formulas import truncated

    quotient = b.div(*arithmetic_operands(b, node, x, other))
    return truncated(b, quotient) if quotient.dtype.is_float else quotient


@reads("floor_divide")
def floor_divide(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    from graphwright.ops.support.formulas import floor_quotient

    return floor_quotient(b, *arithmetic_operands(b, node, x, other))


@reads("remainder", "fmod")
def remainder(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    op = ew.Mod() if node.op_type == "fmod" else ew.FloorMod()
    return b(op, *arithmetic_operands(b, node, x, other))


@reads("pow", "float_power")
def power(b: Builder, node: TorchNode, x: Scalar, exponent: Scalar) -> Tensor:
    promote = arithmetic_operands if node.op_type == "pow" else float_operands
    base, y = promote(b, node, x, exponent)
    if base.dtype is DType.boolean:
        return b(ew.Or(), base, b(ew.Not(), y))
    if exponent in (0.5, -0.5):
        root = b(ew.Sqrt(), base)
        return root if exponent == 0.5 else b.div(1, root)
    if exponent == 2 and not base.dtype.is_real:
        return b.mul(base, base)
    if base.dtype.is_integer and not is_never_negative(y):
        # A negative power of 0 is 0, like one of 2. The runtimes would divide by zero.
        base = b.select(b(ew.And(), b.equal(base, 0), b.less(y, 0)), 2, base)
    return b(ew.Power(), base, y)


@reads("square")
def square(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    x = b.cast(x, node.result_type)
    return b.mul(x, x)


@reads("neg", "negative", "_neg_view")
def negative(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(ew.Negative(), x)


@reads("abs", "absolute")
def absolute(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    from graphwright.ops.support.complex_numbers import magnitude

    return x if x.dtype.is_unsigned else magnitude(b, x)


@reads("maximum", "minimum", "max.other", "min.other")
def extreme(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    op = ew.Maximum() if "max" in node.op_type else ew.Minimum()
    return combined(b, op, *arithmetic_operands(b, node, x, other))


@reads("fmax", "fmin")
def extreme_number(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    """A NaN loses to any number."""
    first, second = arithmetic_operands(b, node, x, other)
    if not first.dtype.is_float:
        return extreme(b, node, x, other)
    loses = b.less(first, second) if node.op_type == "fmax" else b.less(second, first)
    return b.select(b(ew.Or(), loses, b(IsNaN(), first)), second, first)


@reads("addcmul", "addcdiv")
def add_combined(
    b: Builder, node: TorchNode, x: Tensor, tensor1: Tensor, tensor2: Tensor, value: Scalar = 1
) -> Tensor:
    x, first, second = arithmetic_operands(b, node, x, tensor1, tensor2)
    op = ew.Multiply() if node.op_type == "addcmul" else ew.Divide()
    return b.add(x, b(op, scaled(b, first, value), second))


@reads("lerp")
def interpolate(b: Builder, node: TorchNode, x: Tensor, end: Tensor, weight: Scalar) -> Tensor:
    """It starts from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    start, end, share = arithmetic_operands(b, node, x, end, weight)
    is_near = b.less(b(ew.Abs(), share), 0.5)
    step = b.mul(b.select(is_near, share, b.sub(share, 1)), b.sub(end, start))
    return b.add(b.select(is_near, start, end), step)


@reads("gcd", "lcm")
def common_divisor(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    """Euclid's algorithm, until every element is done."""
    from graphwright.ops.reductions import ReduceMax

    x, y = (b(ew.Abs(), n) for n in arithmetic_operands(b, node, x, other))

    def step(
        b: Builder, _: Tensor, divisor: Tensor, rest: Tensor
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        following = b(ew.Mod(), divisor, b.maximum(rest, 1))
        goes_on = b.reduce(ReduceMax, b.less(0, following), range(following.rank))
        return goes_on, [b.select(b.equal(rest, 0), divisor, rest), following], []

    divisor = b.loop(None, None, [b.maximum(x, y), b.minimum(x, y)], step)[0]
    return divisor if node.op_type == "gcd" else b.mul(b.div(x, b.maximum(divisor, 1)), y)
