"""Attention."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.attention import ScaledDotProductAttention, without_nan
from graphwright.rewrite import Replacement


@writes(ScaledDotProductAttention, since="2023.2")
def attention(
    b: LayerBuilder,
    op: ScaledDotProductAttention,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    scale: Tensor | None = None,
) -> Replacement:
    if any(x.shape is None or x.rank < 3 for x in (q, k, v)) or (mask and mask.shape is None):
        return None
    if op.zero_masked_rows:
        return without_nan(b, b(op.replace(zero_masked_rows=False), q, k, v, mask, scale))
    if mask is None or op.is_causal:
        mask = scale and b.constant(0, q.dtype)  # a placeholder, since the scale comes after it
    elif mask.rank < 2:
        mask = b.unsqueeze(mask, *range(2 - mask.rank))
    inputs = [x for x in (q, k, v, mask, scale and b.scalar(scale)) if x is not None]
    return b.layer("ScaledDotProductAttention", 13, *inputs, causal=op.is_causal)
