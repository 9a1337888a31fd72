"""Pooling to given sizes."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.adaptive import AdaptiveAveragePool, AdaptiveMaxPool
from graphwright.ops.builder import Builder


@reads("AdaptiveAvgPool")
def average_pool(b: Builder, layer: IrLayer, x: Tensor, sizes: Tensor) -> Tensor:
    return b(AdaptiveAveragePool(), x, b.vector(sizes))


@reads("AdaptiveMaxPool")
def max_pool(b: Builder, layer: IrLayer, x: Tensor, sizes: Tensor) -> Sequence[Tensor]:
    y, indices = b.node(AdaptiveMaxPool(), x, b.vector(sizes)).outputs
    return y, b.cast(indices, layer.dtype("index_element_type", DType.i64))
