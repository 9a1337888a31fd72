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
    if mask or (is_causal and is_spelled_out):
        bias = _bias(b, mask, dtype)
        if is_causal:
            is_past = b(LessEqual(), positions(b, k), b.unsqueeze(positions(b, q), 1))
            bias, is_causal = masked(b, bias, is_past), False
        mask, is_open = _without_closed_rows(b, bias, k)

    def closed(y: Tensor) -> Tensor:
        return b.mul(y, is_open) if is_open else y

    if not is_spelled_out:
        return [closed(b(ScaledDotProductAttention(bool(is_causal)), q, k, v, mask, factor))]
    scores = masked(b, scaled_scores(b, q, k, factor), mask)
    weights = dropout(b, node, closed(b(Softmax(-1), scores)), dropout_p, train=True)
    totals = b.squeeze(closed(b.reduce(ReduceLogSumExp, scores, [-1], keep_dims=True)), -1)
    return [b.matmul(weights, v), weights if node.op_type == _MATH else totals]


def _bias(b: Builder, mask: Tensor | None, dtype: DType) -> Tensor:
    """What a mask adds to the scores. Attention broadcasts it, so it need not be expanded."""
    zero = b.constant([[0]], dtype)
    if mask is None:
        return zero
    while isinstance(mask.op, Expand):
        mask = mask.operands[0]
    if mask.dtype is DType.boolean:
        return masked(b, zero, mask)
    return b.unsqueeze(b.cast(mask, dtype), *range(2 - mask.rank))


def _without_closed_rows(b: Builder, bias: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """A query that may see no key gives zeros in torch, and NaN in a softmax.

    Returns a bias in which it sees all keys, and a factor for the results that is 0 for it. Both
    follow from the mask alone, so layers that share a mask share them.
    """
    is_open = b.apply(NotEqual(), b.reduce(ReduceMax, bias, [-1], keep_dims=True), -inf)
    bias = b.select(is_open, bias, 0)
    if bias.dims[-1] == 1:  # fused kernels expect an entry for each key
        bias = b.expand(bias, [b.size(k, -2)])
    return bias, b.cast(is_open, bias.dtype)
