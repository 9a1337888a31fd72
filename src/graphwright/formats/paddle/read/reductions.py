"""Reductions, norms and running totals."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import as_float, axis_in
from graphwright.graph import DType, Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumProd, CumSum, LogCumSumExp
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.math import IsNaN
from graphwright.ops.shape import Size
from graphwright.ops.support.known import known_int, known_ints
from graphwright.ops.support.norms import lp_norm
from graphwright.ops.support.vectors import flat

_KINDS: dict[str, type[ops.Reduction]] = {
    name: kind
    for names, kind in {
        "sum reduce_sum nansum": ops.ReduceSum,
        "mean reduce_mean mean_all": ops.ReduceMean,
        "prod reduce_prod": ops.ReduceProd,
        "max amax any reduce_max reduce_amax reduce_any": ops.ReduceMax,
        "min amin all reduce_min reduce_amin reduce_all": ops.ReduceMin,
        "logsumexp": ops.ReduceLogSumExp,
        "frobenius_norm": ops.ReduceL2,
    }.items()
    for name in names.split()
}


def _axes(node: PaddleNode, x: Tensor, given: Tensor | None) -> Sequence[int]:
    listed = known_ints(given, "axes") if given and not node.flag("reduce_all") else ()
    node.ignore("reduce_all")
    return [axis_in(x, axis) for axis in listed if x.rank] or range(x.rank)


@reads(" ".join(_KINDS), "X #dim|axis")
def reduce(b: Builder, node: PaddleNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    node.ignore("in_dtype")
    kind = _KINDS[node.op_type]
    if node.op_type.removeprefix("reduce_") in ("all", "any"):
        x = b.cast(x, DType.boolean)
    # Whether a sum of narrow integers widens depends on the release, and the declared type tells.
    widens = kind is ops.ReduceSum and x.dtype.is_integral and node.declared_type is DType.i64
    x = b.cast(x, node.element_type("dtype|out_dtype", DType.i64 if widens else x.dtype))
    if x.dtype is DType.boolean and kind in (ops.ReduceSum, ops.ReduceMean, ops.ReduceProd):
        kind = ops.ReduceMin if kind is ops.ReduceProd else ops.ReduceMax
    if node.op_type == "nansum" and x.dtype.is_float:
        x = b.select(b(IsNaN(), x), 0, x)
    return b.reduce(kind, x, _axes(node, x, axes), keep_dims=node.flag("keepdim|keep_dim"))


@reads("var std variance", "X #axis")
def variance(b: Builder, node: PaddleNode, x: Tensor, given: Tensor | None = None) -> Tensor:
    axes, correction = _axes(node, x, given), node.float("correction", node.flag("unbiased"))
    centred = b.sub(x, b.reduce(ops.ReduceMean, x, axes, keep_dims=True))
    squares = b.reduce(ops.ReduceSumSquare, centred, axes, keep_dims=node.flag("keepdim"))
    count = b.cast(b.div(b(Size(), x), b.maximum(b(Size(), squares), 1)), x.dtype)
    y = b.div(squares, b.maximum(b.sub(count, correction), 0))
    return b(Sqrt(), y) if node.op_type == "std" else y


@reads("p_norm")
def p_norm(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    node.ignore("epsilon")  # only its gradient uses it
    axis = axis_in(x, node.int("axis", -1))
    axes = range(x.rank) if node.flag("asvector") or not x.rank else [axis]
    return lp_norm(b, x, node.float("porder", 2.0), axes, keep_dims=node.flag("keepdim"))


@reads("dist", "X Y")
def distance(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    gap = b.sub(x, y)
    return lp_norm(b, gap, node.float("p", 2.0), range(gap.rank))


@reads("squared_l2_norm")
def squared_norm(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.reduce(ops.ReduceSumSquare, flat(b, x), [0], keep_dims=True)


@reads("clip_by_norm")
def clip_by_norm(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    most = node.float("max_norm")
    return b.mul(x, b.div(most, b.maximum(lp_norm(b, x, 2, range(x.rank)), most)))


@reads("cumsum logcumsumexp cumprod", "X #axis|dim")
def running_total(b: Builder, node: PaddleNode, x: Tensor, axis: Tensor | None = None) -> Tensor:
    kind = {"cumsum": CumSum, "cumprod": CumProd, "logcumsumexp": LogCumSumExp}[node.op_type]
    x = as_float(b, x) if kind is LogCumSumExp else x
    y = flat(b, x) if (flattens := node.flag("flatten")) or not x.rank else x
    along = axis_in(y, known_int(axis, "axis") if axis and not flattens else -1)
    y = b(kind(along, node.flag("exclusive"), node.flag("reverse")), y)
    return y if x.rank or flattens else b.scalar(y)
