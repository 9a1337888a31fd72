"""Arithmetic, comparisons, activations and casts."""

from __future__ import annotations

from functools import reduce

from graphwright.formats.tflite.node import BOUNDS, OPERATORS, LiteNode, reads
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import activations
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder

OPERATORS.simple(
    {
        "ABS": ops.Abs(),
        "CEIL": ops.Ceiling(),
        "ELU": activations.Elu(),
        "EXP": ops.Exp(),
        "FLOOR": ops.Floor(),
        "FLOOR_MOD": ops.FloorMod(),
        "HARD_SWISH": activations.HardSwish(),
        "LOGICAL_AND": ops.And(),
        "LOGICAL_NOT": ops.Not(),
        "LOGICAL_OR": ops.Or(),
        "LOGISTIC": activations.Sigmoid(),
        "MAXIMUM": ops.Maximum(),
        "MINIMUM": ops.Minimum(),
        "NEG": ops.Negative(),
        "POW": ops.Power(),
        "SELECT_V2": ops.Select(),
        "SQRT": ops.Sqrt(),
        "TANH": activations.Tanh(),
    }
)
_ARITHMETIC: dict[str, Op] = {
    "ADD": ops.Add(),
    "SUB": ops.Subtract(),
    "MUL": ops.Multiply(),
    "DIV": ops.Divide(),
}
_COMPARISONS: dict[str, Op] = {
    "EQUAL": ops.Equal(),
    "NOT_EQUAL": ops.NotEqual(),
    "LESS": ops.Less(),
    "LESS_EQUAL": ops.LessEqual(),
    "GREATER": ops.Greater(),
    "GREATER_EQUAL": ops.GreaterEqual(),
}
_BOUNDS = BOUNDS | {"RELU_0_TO_1": (0.0, 1.0)}


@reads(*_ARITHMETIC)
def arithmetic(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    return node.activated(b, b(_ARITHMETIC[node.op_type], x, y))


@reads(*_COMPARISONS)
def comparison(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    """The kernels compare quantised values in fixed point, with 8 bits after the point."""
    if x.dtype.is_float and any(each and each.levels for each in node.call.inputs):
        from graphwright.ops.math import RoundAway

        x, y = (b(RoundAway(), b.mul(each, 2**8)) for each in (x, y))
    return b(_COMPARISONS[node.op_type], x, y)


@reads("ADD_N")
def add_n(b: Builder, node: LiteNode, first: Tensor, *others: Tensor) -> Tensor:
    return reduce(b.add, others, first)


@reads("SQUARE")
def square(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b.mul(x, x)


@reads("SQUARED_DIFFERENCE")
def squared_difference(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    return square(b, node, b.sub(x, y))


@reads("LOG")
def log(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    """The integer kernels give their lowest level for a negative value."""
    return b(ops.Log(), b(activations.Relu(), x) if node.result_type.is_integer else x)


@reads("RSQRT")
def rsqrt(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b.div(1, b(ops.Sqrt(), x))


@reads("SELECT")
def select(b: Builder, node: LiteNode, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A vector of conditions selects along axis 0."""
    if condition.rank == 1:
        condition = b.unsqueeze(condition, *range(1, x.rank)) if x.rank else b.scalar(condition)
    return b.select(condition, x, y)


@reads(*_BOUNDS)
def relu(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return node.clamped(b, x, *_BOUNDS[node.op_type])


@reads("LEAKY_RELU")
def leaky_relu(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b(activations.LeakyRelu(node.float("alpha", 0.0)), x)


@reads("PRELU")
def prelu(b: Builder, node: LiteNode, x: Tensor, slope: Tensor) -> Tensor:
    return b(activations.PRelu(), x, slope)


@reads("GELU")
def gelu(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return b(activations.Gelu(node.flag("approximate")), x)


@reads("QUANTIZE", "DEQUANTIZE", "DENSIFY")
def same_values(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    """Only the tensors' declarations differ, and the importer follows those."""
    return x


@reads("CAST")
def cast(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    complexes, to = (DType.c64, DType.c128), node.result_type
    if (x.dtype in complexes) == (to in complexes):
        return _saturating_cast(b, x, to)
    from graphwright.ops.complex import Complex, Part

    if x.dtype in complexes:
        return _saturating_cast(b, b(Part(imaginary=False), x), to)
    real = b.cast(x, DType.f32 if to is DType.c64 else DType.f64)
    return b(Complex(), real, b.full(b.shape_of(x), 0, real.dtype))


def _saturating_cast(b: Builder, x: Tensor, to: DType) -> Tensor:
    """A float beyond an integer type's range gives its nearest end, except at 2³¹ and beyond."""
    if not (x.dtype.is_float and to.is_integer):
        return b.cast(x, to)
    low, high = to.limits
    if to.bits > 16:  # a clamp would hide the formulas of sizes, and f32 lacks the upper end
        return b.cast(x if low else b(activations.Relu(), x), to)
    x = b(activations.Clamp(low, high), x if x.dtype.bits >= 32 else b.cast(x, DType.f32))
    return b.cast(x, to)
