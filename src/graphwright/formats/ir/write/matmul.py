"""Matrix products."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.matmul import MatMul
from graphwright.rewrite import Replacement


@writes(MatMul)
def matmul(b: LayerBuilder, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    return b.layer("MatMul", 1, x, y, transpose_a=op.transpose_a, transpose_b=op.transpose_b)
