"""Matrix inverse."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import linalg as ops
from graphwright.rewrite import Replacement


@writes(ops.Inverse, since="2024.2")
def inverse(b: LayerBuilder, op: ops.Inverse, x: Tensor) -> Replacement:
    return b.layer("Inverse", 14, x, adjoint=op.adjoint)
