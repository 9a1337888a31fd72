"""Reductions."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.axes import resolve_axis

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
    kind, keep_dims, known = _KINDS[node.op_type], node.flag("keep_dims"), axes.fact.ints
    if known is None:
        return b(ops.ReduceOver(kind, keep_dims), x, b.vector(axes))
    distinct = {axis if x.shape is None else resolve_axis(axis, x.rank) for axis in known}
    return b.reduce(kind, x, distinct, keep_dims=keep_dims)
