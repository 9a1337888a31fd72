"""Arithmetic, comparison and logic."""

from __future__ import annotations

from functools import reduce

from graphwright.errors import Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder

UNARY = {
    "Abs": ops.Abs,
    "Ceil": ops.Ceiling,
    "Exp": ops.Exp,
    "Floor": ops.Floor,
    "Log": ops.Log,
    "Neg": ops.Negative,
    "Not": ops.Not,
    "Sqrt": ops.Sqrt,
}
BINARY = {
    "Add": ops.Add,
    "And": ops.And,
    "Div": ops.Divide,
    "Equal": ops.Equal,
    "Greater": ops.Greater,
    "GreaterOrEqual": ops.GreaterEqual,
    "Less": ops.Less,
    "LessOrEqual": ops.LessEqual,
    "Mul": ops.Multiply,
    "Or": ops.Or,
    "Sub": ops.Subtract,
    "Xor": ops.Xor,
}
VARIADIC = {"Max": ops.Maximum, "Min": ops.Minimum, "Sum": ops.Add}


@reads(*UNARY)
def unary(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(UNARY[node.op_type](), x)


@reads(*BINARY)
def binary(b: Builder, node: OnnxNode, x: Tensor, y: Tensor) -> Tensor:
    return b(BINARY[node.op_type](), x, y)


@reads(*VARIADIC)
def variadic(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    return reduce(lambda x, y: b(VARIADIC[node.op_type](), x, y), rest, first)


@reads("Mod")
def mod(b: Builder, node: OnnxNode, x: Tensor, y: Tensor) -> Tensor:
    return b(ops.Mod() if node.flag("fmod") else ops.FloorMod(), x, y)


@reads("Pow")
def power(b: Builder, node: OnnxNode, base: Tensor, exponent: Tensor) -> Tensor:
    dtype = DType.f64 if exponent.dtype.is_float and not base.dtype.is_float else base.dtype
    return b.cast(b(ops.Power(), b.cast(base, dtype), b.cast(exponent, dtype)), base.dtype)


@reads("Where")
def where(b: Builder, node: OnnxNode, condition: Tensor, then: Tensor, other: Tensor) -> Tensor:
    return b.select(condition, then, other)


@reads("Cast", "CastLike")
def cast(b: Builder, node: OnnxNode, x: Tensor, like: Tensor | None = None) -> Tensor:
    to = like.dtype if like else node.dtype("to")
    if DType.string in (to, x.dtype) or (to.is_float and to.bits <= 8):
        raise Unsupported(f"a cast from {x.dtype} to {to} is not supported")
    node.ignore("saturate", "round_mode")  # both concern the narrow floats alone
    return b.cast(x, to)
