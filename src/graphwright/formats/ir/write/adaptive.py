"""Pooling to given sizes."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.adaptive import AdaptiveAveragePool, AdaptiveMaxPool
from graphwright.rewrite import Replacement


@writes(AdaptiveAveragePool)
def average_pool(b: LayerBuilder, op: AdaptiveAveragePool, x: Tensor, sizes: Tensor) -> Replacement:
    return b.layer("AdaptiveAvgPool", 8, x, sizes)


@writes(AdaptiveMaxPool)
def max_pool(b: LayerBuilder, op: AdaptiveMaxPool, x: Tensor, sizes: Tensor) -> Replacement:
    pooled = b.root.outputs[0].fact
    facts = pooled, pooled.with_dtype(DType.i32)  # the CPU plugin refuses i64
    y, indices = b.emit("AdaptiveMaxPool", 8, [x, sizes], facts, index_element_type=DType.i32)
    return y, b.cast(indices, DType.i64)
