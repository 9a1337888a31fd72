"""Attention."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.builder import Builder


@reads("ScaledDotProductAttention")
def attention(
    b: Builder,
    layer: IrLayer,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    scale: Tensor | None = None,
    sinks: Tensor | None = None,
) -> Tensor:
    is_causal = layer.flag("causal")
    if is_causal or (mask and mask.shape == () and mask.dtype.is_float and mask.fact.scalar == 0):
        mask = None  # the mask is only a placeholder, so that a scale can follow
    return b(ScaledDotProductAttention(is_causal), q, k, v, mask, scale and b.scalar(scale), sinks)
