"""Attention."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.versions import RELEASES, SINKS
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
    sinks: Tensor | None = None,
) -> Replacement:
    if any(x.shape is None or x.rank < 3 for x in (q, k, v)) or (mask and mask.shape is None):
        return None
    if sinks:
        b.needs(RELEASES[SINKS], "attention with sinks")
        if not (scale and q.rank == 4 and _are_per_head(sinks, q)):
            return None
    if op.zero_masked_rows:
        return without_nan(b, b(op.replace(zero_masked_rows=False), q, k, v, mask, scale, sinks))
    if mask is None or op.is_causal:
        mask = scale and b.constant(0, q.dtype)  # a placeholder, since the scale comes after it
    elif mask.rank < 2:
        mask = b.unsqueeze(mask, *range(2 - mask.rank))
    inputs = [x for x in (q, k, v, mask, scale and b.scalar(scale), sinks) if x is not None]
    return b.layer("ScaledDotProductAttention", 13, *inputs, causal=op.is_causal)


def _are_per_head(sinks: Tensor, q: Tensor) -> bool:
    """Paged attention drops any other sinks."""
    return isinstance(heads := q.dims[1], int) and sinks.shape == (1, heads, 1, 1)
