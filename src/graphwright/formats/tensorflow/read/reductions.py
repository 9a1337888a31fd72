"""Reductions."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support import shapes

_KINDS: dict[str, type[ops.Reduction]] = {
    "Sum": ops.ReduceSum,
    "Prod": ops.ReduceProd,
    "Mean": ops.ReduceMean,
    "Max": ops.ReduceMax,
    "Min": ops.ReduceMin,
    "Any": ops.ReduceMax,
    "All": ops.ReduceMin,
    "EuclideanNorm": ops.ReduceL2,
}


@reads(*_KINDS)
def reduction(b: Builder, node: TfNode, x: Tensor, axes: Tensor) -> Tensor:
    return shapes.reduced(b, _KINDS[node.op_type], x, axes, keep_dims=node.flag("keep_dims"))
