"""Matrix products."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.integers import in_i32, is_short
from graphwright.graph import Tensor
from graphwright.ops.matmul import MatMul
from graphwright.rewrite import Replacement


@writes(MatMul)
def matmul(b: LayerBuilder, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if is_short(x.dtype):
        return in_i32(b, op, x, y)
    return b.layer("MatMul", 1, x, y, transpose_a=op.transpose_a, transpose_b=op.transpose_b)
