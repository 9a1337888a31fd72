"""Arithmetic, comparison and logic."""

from __future__ import annotations

from graphwright.formats.onnx.node import OPERATORS, OnnxNode, reads
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder

ONE_TO_ONE: dict[str, Op] = {
    "Abs": ops.Abs(),
    "Add": ops.Add(),
    "And": ops.And(),
    "Ceil": ops.Ceiling(),
    "Div": ops.Divide(),
    "Equal": ops.Equal(),
    "Exp": ops.Exp(),
    "Floor": ops.Floor(),
    "Greater": ops.Greater(),
    "GreaterOrEqual": ops.GreaterEqual(),
    "Less": ops.Less(),
    "LessOrEqual": ops.LessEqual(),
    "Log": ops.Log(),
    "Mul": ops.Multiply(),
    "Neg": ops.Negative(),
    "Not": ops.Not(),
    "Or": ops.Or(),
    "Sqrt": ops.Sqrt(),
    "Sub": ops.Subtract(),
    "Xor": ops.Xor(),
}
VARIADIC = {"Max": ops.Maximum, "Min": ops.Minimum, "Sum": ops.Add}

OPERATORS.simple(ONE_TO_ONE)


@reads(*VARIADIC)
def variadic(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    step = VARIADIC[node.op_type]()
    if len(rest) < 2:
        return b(step, first, *rest) if rest else first
    from graphwright.ops.onnx.arithmetic import Variadic

    return b(Variadic(step), first, *rest)


@reads("Mod")
def mod(b: Builder, node: OnnxNode, x: Tensor, y: Tensor) -> Tensor:
    return b(ops.Mod() if node.flag("fmod") else ops.FloorMod(), x, y)


@reads("Pow")
def power(b: Builder, node: OnnxNode, base: Tensor, exponent: Tensor) -> Tensor:
    known = exponent.fact.array
    if known is not None and base.dtype.is_real and (known.astype(base.dtype.numpy) == known).all():
        exponent = b.cast(exponent, base.dtype)
    if exponent.dtype is base.dtype:
        return b(ops.Power(), base, exponent)
    from graphwright.ops.onnx.arithmetic import MixedPower

    return b(MixedPower(), base, exponent)


@reads("Where")
def where(b: Builder, node: OnnxNode, condition: Tensor, then: Tensor, other: Tensor) -> Tensor:
    return b.select(condition, then, other)
