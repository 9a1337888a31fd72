"""Activation functions."""

from __future__ import annotations

from math import isclose

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import activations as ops
from graphwright.rewrite import Replacement

PLAIN: dict[type[Op], tuple[str, int]] = {
    ops.Erf: ("Erf", 1),
    ops.HardSwish: ("HSwish", 4),
    ops.Mish: ("Mish", 4),
    ops.Sigmoid: ("Sigmoid", 1),
    ops.Softplus: ("SoftPlus", 4),
    ops.Softsign: ("SoftSign", 9),
    ops.Tanh: ("Tanh", 1),
}


@writes(*PLAIN)
def plain(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    if x.dtype.is_integer:
        return b.cast(b(op, b.cast(x, DType.f32)), x.dtype)
    return b.layer(*PLAIN[type(op)], x)


@writes(ops.Relu)
def relu(b: LayerBuilder, op: ops.Relu, x: Tensor) -> Replacement:
    return b.maximum(x, 0) if x.dtype.is_integer else b.layer("ReLU", 1, x)


@writes(ops.LeakyRelu)
def leaky_relu(b: LayerBuilder, op: ops.LeakyRelu, x: Tensor) -> Replacement:
    return b(ops.PRelu(), x, b.constant(op.slope if x.shape == () else [op.slope], x.dtype))


@writes(ops.PRelu)
def prelu(b: LayerBuilder, op: ops.PRelu, x: Tensor, slope: Tensor) -> Replacement:
    """IR's PReLU applies a 1-D slope along axis 1, so a constant slope gets the input's rank."""
    if x.dtype.is_float and slope.shape in ((), (1,)) and x.shape != ():
        return b.layer("PReLU", 1, x, slope)
    if x.dtype.is_float and slope.weight and x.shape and x.rank >= slope.rank:
        return b.layer("PReLU", 1, x, b.unsqueeze(slope, *range(x.rank - slope.rank)))
    return b.select(b.less(x, 0), b.mul(x, slope), x)


@writes(ops.Clamp)
def clamp(b: LayerBuilder, op: ops.Clamp, x: Tensor) -> Replacement:
    low, high = op.bounds(x.dtype)
    if x.dtype.is_float and x.dtype is not DType.f64 and low is not None and high is not None:
        return b.layer("Clamp", 1, x, min=low, max=high)
    x = x if low is None else b.maximum(x, low)
    return x if high is None else b.minimum(x, high)


@writes(ops.Elu)
def elu(b: LayerBuilder, op: ops.Elu, x: Tensor) -> Replacement:
    return b.layer("Elu", 1, x, alpha=op.alpha)


@writes(ops.Selu)
def selu(b: LayerBuilder, op: ops.Selu, x: Tensor) -> Replacement:
    return b.layer("Selu", 1, *b.alike(x, op.alpha, op.gamma))


@writes(ops.HardSigmoid)
def hard_sigmoid(b: LayerBuilder, op: ops.HardSigmoid, x: Tensor) -> Replacement:
    if isclose(op.alpha, 1 / 6, rel_tol=1e-7) and op.beta == 0.5:
        return b.layer("HSigmoid", 5, x)
    return b.layer("HardSigmoid", 1, *b.alike(x, op.alpha, op.beta))


@writes(ops.Gelu)
def gelu(b: LayerBuilder, op: ops.Gelu, x: Tensor) -> Replacement:
    return b.layer("Gelu", 7, x, approximation_mode="TANH" if op.approximate else "ERF")


@writes(ops.Swish)
def swish(b: LayerBuilder, op: ops.Swish, x: Tensor) -> Replacement:
    return b.layer("Swish", 4, *([x] if op.beta == 1 else b.alike(x, op.beta)))
