"""Einsum."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import einsum as ops
from graphwright.rewrite import Replacement


@writes(ops.Einsum)
def einsum(b: OnnxBuilder, op: ops.Einsum, *inputs: Tensor) -> Replacement:
    return b.onnx("Einsum", *inputs, equation=op.equation)
