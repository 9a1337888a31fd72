"""Matrix inverse."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import linalg as ops
from graphwright.ops.builder import Builder


@reads("Inverse")
def inverse(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.Inverse(layer.flag("adjoint")), x)
