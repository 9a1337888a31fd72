"""Einsum."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import einsum as ops
from graphwright.ops.builder import Builder


@reads("Einsum")
def einsum(b: Builder, layer: IrLayer, first: Tensor, *rest: Tensor) -> Tensor:
    return b(ops.Einsum(layer.string("equation")), first, *rest)
