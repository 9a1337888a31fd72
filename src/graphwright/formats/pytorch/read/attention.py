"""Scaled dot-product attention, and the kernels that torch may have chosen for it."""

from __future__ import annotations

from math import inf

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type
from graphwright.formats.pytorch.read.dropout import dropout
from graphwright.graph import DType, Tensor
from graphwright.ops.attention import (
    ScaledDotProductAttention,
    masked,
    positions,
    repeat_heads,
    scaled_scores,
)
from graphwright.ops.builder import Builder, Operand
from graphwright.ops.elementwise import LessEqual, NotEqual
from graphwright.ops.reductions import ReduceLogSumExp, ReduceMax
from graphwright.ops.shape import Expand
from graphwright.ops.softmax import Softmax

_KERNELS = "flash_attention flash_attention_for_cpu efficient_attention cudnn_attention"
_MATH = "_scaled_dot_product_attention_math"


@reads("scaled_dot_product_attention", _MATH, "_scaled_dot_product_fused_attention_overrideable")
@reads(*(f"_scaled_dot_product_{kernel}" for kernel in _KERNELS.split()))
def attention(
    b: Builder,
    node: TorchNode,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    attn_bias: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: Operand | None = None,
    enable_gqa: bool = False,
    compute_log_sumexp: bool = False,
    return_debug_mask: bool = False,
) -> list[Tensor | None]:
    """The second result is the attention weights of the math kernel, and others' logsumexp."""
    dtype, mask, is_open = node.result_type, attn_mask or attn_bias, None
    q, k, v = (b.cast(x, dtype) for x in (query, key, value))
    if enable_gqa or "flash" in node.op_type:
        k, v = (repeat_heads(b, x, b.size(q, -3), x.rank - 3) for x in (k, v))
    factor = None if scale is None else as_type(b, scale, dtype)
    if mask and mask.dtype is DType.boolean and node.op_type == _MATH:
        mask = b.cast(mask, dtype)  # only the public op converts a mask, and this one adds it
    is_spelled_out = dropout_p or node.wants(1)
    mask = mask and _compact(b, mask, dtype)
    if is_causal and (mask or is_spelled_out):
        is_past, is_causal = b(LessEqual(), positions(b, k), b.unsqueeze(positions(b, q), 1)), False
        mask = masked(b, masked(b, b.constant(0, dtype), mask), is_past)
    if mask:
        mask, is_open = _without_closed_rows(b, mask, k)

    def closed(y: Tensor) -> Tensor:
        return b.mul(y, is_open) if is_open else y

    if not is_spelled_out:
        return [closed(b(ScaledDotProductAttention(bool(is_causal)), q, k, v, mask, factor))]
    scores = masked(b, scaled_scores(b, q, k, factor), mask)
    weights = dropout(b, node, closed(b(Softmax(-1), scores)), dropout_p, train=True)
    totals = b.squeeze(closed(b.reduce(ReduceLogSumExp, scores, [-1], keep_dims=True)), -1)
    return [b.matmul(weights, v), weights if node.op_type == _MATH else totals]


def _without_closed_rows(b: Builder, mask: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """A query that may see no key gives zeros in torch, and NaN in a softmax.

    Returns a bias in which it sees all keys, and a factor for the results that is 0 for it. Both
    follow from the mask alone, so layers that share a mask share them.
    """
    is_boolean = mask.dtype is DType.boolean
    is_seen = mask if is_boolean else b.apply(NotEqual(), mask, -inf)
    is_open = b.reduce(ReduceMax, is_seen, [-1], keep_dims=True)
    zero = b.constant(0, k.dtype)
    if is_boolean:
        bias = b.select(mask, zero, b.select(is_open, -inf, zero))
    else:
        bias = b.select(is_open, mask, zero)
    if bias.dims[-1] == 1:  # fused kernels expect an entry for each key
        bias = b.expand(bias, [b.size(k, -2)])
    return bias, b.cast(is_open, k.dtype)


def _compact(b: Builder, mask: Tensor, dtype: DType) -> Tensor:
    """A boolean mask or a bias, as a matrix at least. Attention needs it no larger than that."""
    while isinstance(mask.op, Expand):
        mask = mask.operands[0]
    mask = mask if mask.dtype is DType.boolean else b.cast(mask, dtype)
    return b.unsqueeze(mask, *range(2 - mask.rank))
