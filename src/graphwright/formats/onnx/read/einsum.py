"""Einsum."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import einsum as ops
from graphwright.ops.builder import Builder


@reads("Einsum")
def einsum(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    return b(ops.Einsum(node.string("equation")), first, *rest)
