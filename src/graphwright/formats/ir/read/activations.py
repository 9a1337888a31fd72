"""Activation functions."""

from __future__ import annotations

from math import ceil, floor, isfinite

from graphwright import dims
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.elementwise import on_floats
from graphwright.graph import Op, Tensor
from graphwright.ops import activations as ops
from graphwright.ops.builder import Builder

PLAIN: dict[str, Op] = {
    "Erf": ops.Erf(),
    "HSigmoid": ops.HardSigmoid(1 / 6, 0.5),
    "HSwish": ops.HardSwish(),
    "Mish": ops.Mish(),
    "Sigmoid": ops.Sigmoid(),
    "SoftPlus": ops.Softplus(),
    "SoftSign": ops.Softsign(),
    "Tanh": ops.Tanh(),
}
WITH_SCALARS: dict[str, type[Op]] = {
    kind.__name__: kind for kind in (ops.HardSigmoid, ops.Selu, ops.Swish)
}


@reads(*PLAIN)
def plain(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return on_floats(b, PLAIN[layer.op_type], x)


@reads(*WITH_SCALARS)
def with_scalars(b: Builder, layer: IrLayer, x: Tensor, *scalars: Tensor) -> Tensor:
    values = [scalar.fact.scalar for scalar in scalars]
    if None not in values:
        return b(WITH_SCALARS[layer.op_type](*values), x)
    first, *others = map(b.scalar, scalars)
    if layer.op_type == "Swish":
        return b.mul(x, b(ops.Sigmoid(), b.mul(x, first)))
    if layer.op_type == "Selu":
        return b.mul(b(ops.PRelu(), b(ops.Elu(), x), first), *others)
    return b(ops.Clamp(0.0, 1.0), b.add(b.mul(x, first), *others))


@reads("ReLU")
def relu(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.Relu(), x)


@reads("PReLU")
def prelu(b: Builder, layer: IrLayer, x: Tensor, slope: Tensor) -> Tensor:
    """A 1-D slope applies along axis 1 if its length matches, and otherwise along the last axis."""
    if slope.fact.size == 1 and slope.fact.scalar is not None:
        return b(ops.LeakyRelu(slope.fact.scalar), x)
    if slope.rank == 1 and x.rank > 2 and slope.shape != (1,):
        length, channels, last = slope.fact.dims[0], x.fact.dims[1], x.fact.dims[-1]
        by_channel = b.unsqueeze(slope, *range(1, x.rank - 1))
        if length == channels or dims.differ(length, last):
            slope = by_channel
        elif not dims.differ(length, channels):
            fits = b.equal(b.size(slope, 0), b.size(x, 1))
            shapes = b.shape_of(by_channel), b.vector([*[1] * (x.rank - 2), b.size(slope, 0)])
            slope = b.reshape(slope, b.select(fits, *shapes))
    return b(ops.PRelu(), x, slope)


@reads("Clamp")
def clamp(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    low, high = layer.float("min"), layer.float("max")
    if x.dtype.is_integer:  # the bounds are rounded inward
        low, high = ceil(low) if isfinite(low) else low, floor(high) if isfinite(high) else high
    return b(ops.Clamp(low, high), x)


@reads("Elu")
def elu(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.Elu(layer.float("alpha")), x)


@reads("Gelu")
def gelu(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.Gelu(layer.choice("approximation_mode", "erf", {"erf": False, "tanh": True})), x)
