"""Activation functions."""

from __future__ import annotations

from typing import Literal

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type, axis_for
from graphwright.formats.pytorch.read.selection import clamped
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import activations as ops
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, LessEqual, Negative
from graphwright.ops.math import Expm1

_PLAIN: dict[str, Op] = {
    "hardsigmoid": ops.HardSigmoid(1 / 6, 0.5),
    "hardswish": ops.HardSwish(),
    "mish": ops.Mish(),
    "relu": ops.Relu(),
    "selu": ops.Selu(1.6732632423543772, 1.0507009873554805),
    "silu": ops.Swish(),
}
_LINEAR_SOFTPLUS = 15  # from here on, softplus(x) rounds to x in f32


@reads(*_PLAIN)
def plain(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(_PLAIN[node.op_type], x)


@reads("gelu")
def gelu(
    b: Builder, node: TorchNode, x: Tensor, approximate: Literal["none", "tanh"] = "none"
) -> Tensor:
    return b(ops.Gelu(approximate == "tanh"), x)


@reads("relu6")
def relu6(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return clamped(b, x, 0, 6)


@reads("hardtanh")
def hard_tanh(
    b: Builder, node: TorchNode, x: Tensor, min_val: Scalar = -1, max_val: Scalar = 1
) -> Tensor:
    return clamped(b, x, min_val, max_val)


@reads("leaky_relu")
def leaky_relu(b: Builder, node: TorchNode, x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return b(ops.LeakyRelu(float(negative_slope)), x)


@reads("prelu", "_prelu_kernel")
def prelu(b: Builder, node: TorchNode, x: Tensor, weight: Tensor) -> Tensor:
    """`prelu` has a slope for each channel, or one for all. The kernel's slopes broadcast."""
    if node.op_type == "prelu":
        weight = b.reshape(weight, [-1, *[1] * (x.rank - 2)] if x.rank else [])
    return b(ops.PRelu(), b.cast(x, node.result_type), b.cast(weight, node.result_type))


@reads("rrelu", "rrelu_with_noise", "rrelu_with_noise_functional")
def random_relu(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    noise: Tensor | None = None,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
) -> list[Tensor | None]:
    if training and node.op_type == "rrelu_with_noise":  # it writes to `noise`
        raise Unsupported("it is in training mode", "Call eval() on the model before the export.")
    if training:
        from graphwright.formats.pytorch.read.random import uniform

        noise = b.select(b.less(0, x), 1, uniform(b, node, x, lower, upper))
        return [b.mul(x, noise), noise]
    return [leaky_relu(b, node, x, (lower + upper) / 2), noise]


@reads("elu")
def elu(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    alpha: float = 1,
    scale: float = 1,
    input_scale: float = 1,
) -> Tensor:
    if input_scale == 1:
        return b(ops.Elu(float(alpha)) if scale == 1 else ops.Selu(float(alpha), float(scale)), x)
    curve = b.mul(b(Expm1(), b.mul(x, input_scale)), alpha)
    return b.mul(b.select(b.less(x, 0), curve, x), scale)


@reads("celu")
def celu(b: Builder, node: TorchNode, x: Tensor, alpha: float = 1) -> Tensor:
    if not alpha:
        raise InvalidModel("its alpha is 0")
    return b(ops.Celu(float(alpha)), x)


@reads("glu")
def gated_linear_unit(b: Builder, node: TorchNode, x: Tensor, dim: int = -1) -> Tensor:
    value, gate = b.split(x, axis_for(x, dim), 2)
    return b.mul(value, b(ops.Sigmoid(), gate))


@reads("softplus")
def softplus(
    b: Builder, node: TorchNode, x: Tensor, beta: float = 1, threshold: float = 20
) -> Tensor:
    steep = x if beta == 1 else b.mul(x, beta)
    smooth = b(ops.Softplus(), steep)
    smooth = smooth if beta == 1 else b.div(smooth, beta)
    if x.dtype is DType.f32 and threshold >= _LINEAR_SOFTPLUS:
        return smooth
    return b.select(b.less(threshold, steep), x, smooth)


@reads("log_sigmoid", "log_sigmoid_forward")
def log_sigmoid(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(Negative(), b(ops.Softplus(), b(Negative(), x)))


@reads("threshold")
def threshold_(b: Builder, node: TorchNode, x: Tensor, threshold: Scalar, value: Scalar) -> Tensor:
    is_low = b(LessEqual(), x, as_type(b, threshold, x.dtype))
    return b.select(is_low, as_type(b, value, x.dtype), x)


@reads("hardshrink")
def hard_shrink(b: Builder, node: TorchNode, x: Tensor, lambd: float = 0.5) -> Tensor:
    return b.select(b.apply(LessEqual(), b(Abs(), x), lambd), 0, x)


@reads("softshrink")
def soft_shrink(b: Builder, node: TorchNode, x: Tensor, lambd: float = 0.5) -> Tensor:
    return b.sub(x, clamped(b, x, -lambd, lambd))
