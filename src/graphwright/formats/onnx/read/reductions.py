"""Reductions."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import REDUCTIONS, ReduceOver


@reads(*REDUCTIONS)
def reduction(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    all_if_empty = not node.flag("noop_with_empty_axes")
    op = ReduceOver(REDUCTIONS[node.op_type], node.flag("keepdims", True), all_if_empty)
    listed = axes.fact.ints if axes else node.ints("axes", ())
    if listed is None or (x.shape is None and all_if_empty and not listed):
        return b(op, x, axes or b.vector([]))
    return b(op.over(listed, x.fact), x)
