"""Ops that choose each element from several: where, masked_fill and clamp."""

from __future__ import annotations

from math import inf

from graphwright.errors import Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, arithmetic_operands, as_type
from graphwright.formats.pytorch.read.arithmetic import combined
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Maximum, Minimum
from graphwright.ops.math import IsNaN
from graphwright.ops.support.precision import largest


def clamped(b: Builder, x: Tensor, low: Scalar | None, high: Scalar | None) -> Tensor:
    """The bounds take the type of `x`. Where they cross, `high` wins."""
    is_f32 = x.dtype is DType.f32
    if is_f32 and isinstance(low, int | float) and isinstance(high, int | float) and low <= high:
        return b(Clamp(float(low), float(high)), x)
    for op, bound in ((Maximum(), low), (Minimum(), high)):
        if bound is not None:
            x = combined(b, op, x, as_type(b, bound, x.dtype))
    return x


@reads("clamp", "clip", "clamp_min", "clamp_max")
def clamp(
    b: Builder, node: TorchNode, x: Tensor, min_: Scalar | None = None, max_: Scalar | None = None
) -> Tensor:
    bounds = [bound for bound in (min_, max_) if bound is not None]
    return clamped(b, arithmetic_operands(b, node, x, *bounds)[0], min_, max_)


@reads("where")
def where(b: Builder, node: TorchNode, condition: Tensor, x: Scalar, other: Scalar) -> Tensor:
    then, otherwise = (as_type(b, choice, node.result_type) for choice in (x, other))
    return b.select(b.cast(condition, DType.boolean), then, otherwise)


@reads("masked_fill")
def masked_fill(b: Builder, node: TorchNode, x: Tensor, mask: Tensor, value: Scalar) -> Tensor:
    return where(b, node, mask, value, x)


@reads("heaviside")
def heaviside(b: Builder, node: TorchNode, x: Tensor, values: Tensor) -> Tensor:
    x = x if x.dtype.is_float else b.cast(x, DType.f32)
    return where(b, node, b.equal(x, 0), values, b.less(0, x))


@reads("nan_to_num")
def nan_to_num(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    if x.dtype.is_integral:
        return x
    if not x.dtype.is_float:
        raise Unsupported("its input is complex")
    limit, result = largest(node.traced_input.dtype), b.select(b(IsNaN(), x), nan or 0, x)
    for sign, given in ((1, posinf), (-1, neginf)):
        result = b.select(b.equal(x, sign * inf), sign * limit if given is None else given, result)
    return result
