"""Reductions."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.shape import known_ints
from graphwright.graph import Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder

REDUCTIONS = {
    kind.__name__: kind
    for kind in (ops.ReduceSum, ops.ReduceProd, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin)
}


@reads(*REDUCTIONS)
def reduction(b: Builder, node: OnnxNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    listed = known_ints(axes, "the axes") if axes else node.ints("axes", ())
    if not node.flag("noop_with_empty_axes") and not listed:
        listed = tuple(range(x.rank))
    return b.reduce(REDUCTIONS[node.op_type], x, listed, keep_dims=node.flag("keepdims", True))
