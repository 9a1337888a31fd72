"""Dropout that may be in training mode."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.dropout import Dropout
from graphwright.rewrite import Replacement


@writes(Dropout, since=12)
def dropout(b: OnnxBuilder, op: Dropout, *inputs: Tensor) -> Replacement:
    return b.onnx("Dropout", *inputs, seed=op.seed)
