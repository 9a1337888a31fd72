"""Reductions, cumulative sums, and the ops that sort or search."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.cumulative import CumSum
from graphwright.ops.sorting import ArgMax, ArgMin, SearchSorted, TopK, Unique
from graphwright.ops.support.known import known_int
from graphwright.ops.support.shapes import reduced

_KINDS: dict[str, type[ops.Reduction]] = {
    "SUM": ops.ReduceSum,
    "MEAN": ops.ReduceMean,
    "REDUCE_PROD": ops.ReduceProd,
    "REDUCE_MAX": ops.ReduceMax,
    "REDUCE_MIN": ops.ReduceMin,
    "REDUCE_ANY": ops.ReduceMax,
    "REDUCE_ALL": ops.ReduceMin,
}


@reads(*_KINDS)
def reduction(b: Builder, node: LiteNode, x: Tensor, axes: Tensor) -> Tensor:
    return reduced(b, _KINDS[node.op_type], x, axes, keep_dims=node.flag("keep_dims"))


@reads("CUMSUM")
def cumsum(b: Builder, node: LiteNode, x: Tensor, axis: Tensor) -> Tensor:
    along = axis_of(x, known_int(axis, "axis"))
    return b(CumSum(along, node.flag("exclusive"), node.flag("reverse")), x)


@reads("ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, node: LiteNode, x: Tensor, axis: Tensor) -> Tensor:
    op = (ArgMax if node.op_type == "ARG_MAX" else ArgMin)(axis_of(x, known_int(axis, "axis")))
    return b(op, b.cast(x, DType.i32) if x.dtype is DType.boolean else x)


@reads("TOPK_V2")
def top_k(b: Builder, node: LiteNode, x: Tensor, k: Tensor) -> Sequence[Tensor]:
    return b.node(TopK(axis_of(x, -1)), x, b.vector(k)).outputs


@reads("UNIQUE")
def unique(b: Builder, node: LiteNode, x: Tensor) -> Sequence[Tensor]:
    wide = b.cast(x, DType.i64) if x.dtype.is_integer else x  # onnxruntime lacks the other types
    values, _, which, _ = b.node(Unique(sorted=False), wide).outputs
    return values, which


@reads("BUCKETIZE")
def bucketize(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    values = x if x.dtype is DType.f64 else b.cast(x, DType.f32)
    boundaries = b.constant(node.floats("boundaries", ()), values.dtype)
    return b(SearchSorted(right=True), boundaries, values)
