"""Determinants and inverses."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import linalg as ops
from graphwright.rewrite import Replacement


@writes(ops.Det, since=11)
def det(b: OnnxBuilder, op: ops.Det, x: Tensor) -> Replacement:
    return b.onnx("Det", x)


@writes(ops.Inverse, domain="com.microsoft")
def inverse(b: OnnxBuilder, op: ops.Inverse, x: Tensor) -> Replacement:
    return b.onnx("com.microsoft.Inverse", b.move_axis(x, -1, -2) if op.adjoint else x)
