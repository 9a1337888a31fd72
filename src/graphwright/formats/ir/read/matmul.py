"""Matrix products."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.matmul import MatMul


@reads("MatMul")
def matmul(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> Tensor:
    return b(MatMul(layer.flag("transpose_a"), layer.flag("transpose_b")), x, y)
