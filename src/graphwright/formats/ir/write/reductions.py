"""Reductions."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.rewrite import Replacement

_ON_BOOLEANS = {"ReduceMax": "ReduceLogicalOr", "ReduceMin": "ReduceLogicalAnd"}


@writes(ops.ReduceSum, ops.ReduceProd, ops.ReduceMean, ops.ReduceMax, ops.ReduceMin)
def reduce(b: LayerBuilder, op: ops.Reduction, x: Tensor) -> Replacement:
    kind = _ON_BOOLEANS.get(op.kind, op.kind) if x.dtype is DType.boolean else op.kind
    return b.layer(kind, 1, x, op.axes, keep_dims=op.keep_dims) if op.axes else x


@writes(ops.ReduceL1, ops.ReduceL2)
def norm(b: LayerBuilder, op: ops.Reduction, x: Tensor) -> Replacement:
    if not op.axes or not x.dtype.is_float:
        return None
    return b.layer(op.kind, 4, x, op.axes, keep_dims=op.keep_dims)
