"""Determinants and inverses."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import linalg as ops
from graphwright.ops.builder import Builder


@reads("Det")
def det(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.Det(), x)


@reads("Inverse", domain="com.microsoft")
def inverse(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.Inverse(), x)
