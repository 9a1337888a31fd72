"""Choosing a scale and a zero point from a tensor's range, for dynamic quantisation."""

from __future__ import annotations

from collections.abc import Iterable

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.quantization import decomposed
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Negative
from graphwright.ops.math import Round
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.support.interpolation import clamp

_F32_EPSILON, _LEAST_TOKEN_RANGE = 2.0**-23, 1e-5


def _reach(b: Builder, x: Tensor, axes: Iterable[int]) -> tuple[Tensor, Tensor]:
    """How far the values go below 0, and above it."""
    low, high = (b.reduce(kind, x, axes, keep_dims=True) for kind in (ReduceMin, ReduceMax))
    return b.maximum(b(Negative(), low), 0), b.maximum(high, 0)


@reads(*decomposed("choose_qparams", "choose_qparams_symmetric"))
def for_tensor(
    b: Builder, node: TorchNode, x: Tensor, quant_min: int, quant_max: int, eps: float, dtype: DType
) -> list[Tensor]:
    below, above = (b.reshape(end, [1]) for end in _reach(b, x, range(x.rank)))
    steps = quant_max - quant_min
    if node.op_type.endswith("symmetric"):
        scale = b.maximum(b.div(b.maximum(below, above), steps / 2), eps)
        return [scale, b.constant([128 * (dtype is DType.u8)], DType.i64)]
    scale = b.maximum(b.div(b.add(below, above), steps), eps)
    return [
        scale,
        clamp(b, b.add(b(Round(), b.div(below, scale)), quant_min), quant_min, quant_max),
    ]


@reads(*decomposed("choose_qparams_per_token"))
def for_tokens(b: Builder, node: TorchNode, x: Tensor, dtype: DType) -> list[Tensor]:
    scale = b.div(b.maximum(b.maximum(*_reach(b, x, [-1])), _LEAST_TOKEN_RANGE), DType.i8.limits[1])
    return [scale, b.full(b.shape_of(scale), 0, DType.i64)]


@reads(*decomposed("choose_qparams_per_token_asymmetric"))
@reads(*decomposed("_choose_qparams_per_token_asymmetric_impl"))
def for_tokens_asymmetric(b: Builder, node: TorchNode, x: Tensor, dtype: DType) -> list[Tensor]:
    """The levels are those of i8, whatever the type."""
    (below, above), (least, most) = _reach(b, x, [-1]), DType.i8.limits
    scale = b.maximum(b.div(b.add(below, above), most - least), _F32_EPSILON)
    down, up = b.div(below, scale), b.div(above, scale)
    is_above = b.less(0, b.add(b.sub(least, down), b.add(up, most)))
    zero = b.select(is_above, b.add(down, least), b.sub(most, up))
    return [scale, b(Round(), clamp(b, zero, least, most))]
