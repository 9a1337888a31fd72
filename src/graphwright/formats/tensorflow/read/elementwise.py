"""Common elementwise ops. The rarer ones are in `math.py`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from graphwright.errors import Unsupported
from graphwright.formats.importing.operators import call_reader, one_to_one
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import activations
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder

_PLAIN: dict[str, Op] = {
    "Add": ops.Add(),
    "AddV2": ops.Add(),
    "Sub": ops.Subtract(),
    "Mul": ops.Multiply(),
    "Div": ops.Divide(),
    "RealDiv": ops.Divide(),
    "FloorDiv": ops.FloorDivide(),
    "Mod": ops.Mod(),
    "TruncateMod": ops.Mod(),
    "FloorMod": ops.FloorMod(),
    "Pow": ops.Power(),
    "Maximum": ops.Maximum(),
    "Minimum": ops.Minimum(),
    "Less": ops.Less(),
    "LessEqual": ops.LessEqual(),
    "Greater": ops.Greater(),
    "GreaterEqual": ops.GreaterEqual(),
    "LogicalAnd": ops.And(),
    "LogicalOr": ops.Or(),
    "LogicalNot": ops.Not(),
    "SelectV2": ops.Select(),
    "Neg": ops.Negative(),
    "Abs": ops.Abs(),
    "Floor": ops.Floor(),
    "Ceil": ops.Ceiling(),
    "Sqrt": ops.Sqrt(),
    "Exp": ops.Exp(),
    "Log": ops.Log(),
    "Relu": activations.Relu(),
    "Relu6": activations.Clamp(0.0, 6.0),
    "Elu": activations.Elu(),
    "Sigmoid": activations.Sigmoid(),
    "Tanh": activations.Tanh(),
    "Erf": activations.Erf(),
    "Softplus": activations.Softplus(),
}
_READERS = {op_type: one_to_one(op) for op_type, op in _PLAIN.items()}


@reads(*_PLAIN)
def plain(b: Builder, node: TfNode, x: Tensor, *others: Tensor) -> Sequence[Tensor | None]:
    if x.dtype is DType.string:
        raise Unsupported("it is not supported for strings")
    return call_reader(_READERS[node.op_type], b, node, [x, *others])


@reads("Equal", "NotEqual")
def equal(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    if not node.flag("incompatible_shape_error", True):
        # TensorFlow then returns a scalar for shapes that do not broadcast.
        pairs = (
            zip(x.dims[::-1], y.dims[::-1], strict=False) if () not in (x.shape, y.shape) else ()
        )
        if not all(one == other or 1 in (one, other) for one, other in pairs):
            raise Unsupported("it compares tensors whose shapes may not broadcast")
    return b(ops.Equal() if node.op_type == "Equal" else ops.NotEqual(), x, y)


@reads("AddN")
def add_n(b: Builder, node: TfNode, first: Tensor, *others: Tensor) -> Tensor:
    return reduce(b.add, others, first)


@reads("BiasAdd", "BiasAddV1")
def bias_add(b: Builder, node: TfNode, x: Tensor, bias: Tensor) -> Tensor:
    if node.choice("data_format", "NHWC", {"NHWC": False, "NCHW": True}):
        bias = b.unsqueeze(bias, *range(1, x.rank - 1))
    return b.add(x, bias)


@reads("Select")
def select(b: Builder, node: TfNode, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A 1-D condition selects along axis 0, unlike in NumPy broadcasting."""
    if condition.rank == 1:
        condition = b.unsqueeze(condition, *range(1, x.rank))
    return b.select(condition, x, y)


@reads("Cast")
def cast(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    to = node.dtype("DstT")
    if node.flag("Truncate") and x.dtype.is_float and to.is_float and to.bits <= x.dtype.bits:
        raise Unsupported("a cast that truncates the mantissa is not supported")
    return b.cast(x, to)


@reads("Square")
def square(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.mul(x, x)


@reads("SquaredDifference")
def squared_difference(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_real:
        raise Unsupported(f"it is not supported for {x.dtype}")
    return square(b, node, b.sub(x, y))


@reads("Rsqrt")
def rsqrt(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.div(1, b(ops.Sqrt(), x))


@reads("Erfc")
def erfc(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    from graphwright.ops.special import Erfc

    return b(Erfc(), x)


@reads("LeakyRelu")
def leaky_relu(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b(activations.LeakyRelu(node.float("alpha", 0.2)), x)


@reads("ClipByValue")
def clip_by_value(b: Builder, node: TfNode, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """If `low` exceeds `high`, the result is `low`."""
    return b.maximum(b.minimum(x, high), low)
