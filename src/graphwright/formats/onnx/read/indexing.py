"""Gather and scatter variants, TopK, ArgMax, Unique, cumulative ops, OneHot and Trilu."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import cumulative, indexing, sorting
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.dynamic_axes import CumulativeDynamic
from graphwright.ops.indexing import ReverseSequence
from graphwright.ops.linalg import EyeLike, Trilu


def _optional_axis(node: OnnxNode, x: Tensor) -> int | None:
    return axis_of(x, node.int("axis")) if node.has("axis") else None


@reads("GatherND")
def gather_nd(b: Builder, node: OnnxNode, x: Tensor, indices: Tensor) -> Tensor:
    return b(indexing.GatherND(node.int("batch_dims", 0)), x, indices)


@reads("GatherElements")
def gather_elements(b: Builder, node: OnnxNode, x: Tensor, indices: Tensor) -> Tensor:
    return b(indexing.GatherElements(axis_of(x, node.int("axis", 0))), x, indices)


@reads("ScatterND")
def scatter_nd(b: Builder, node: OnnxNode, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return b(
        indexing.ScatterND(node.word("reduction", "none", indexing.Combine)), x, indices, updates
    )


@reads("ScatterElements", "Scatter")
def scatter(b: Builder, node: OnnxNode, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    axis, reduction = (
        axis_of(x, node.int("axis", 0)),
        node.word("reduction", "none", indexing.Combine),
    )
    return b(indexing.ScatterElements(axis, reduction), x, indices, updates)


@reads("TensorScatter")
def tensor_scatter(
    b: Builder, node: OnnxNode, cache: Tensor, update: Tensor, starts: Tensor | None = None
) -> Tensor:
    circular = node.choice("mode", "linear", {"linear": False, "circular": True})
    return b(indexing.TensorScatter(node.int("axis", -2), circular), cache, update, starts)


@reads("NonZero")
def non_zero(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(indexing.NonZero(), x)


@reads("Compress")
def compress(b: Builder, node: OnnxNode, x: Tensor, condition: Tensor) -> Tensor:
    return b(indexing.Compress(_optional_axis(node, x)), x, condition)


@reads("OneHot")
def one_hot(b: Builder, node: OnnxNode, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    return b(indexing.OneHot(node.int("axis", -1), wraps=node.opset >= 11), indices, depth, values)


@reads("TopK")
def top_k(b: Builder, node: OnnxNode, x: Tensor, k: Tensor | None = None) -> Sequence[Tensor]:
    axis = axis_of(x, node.int("axis", -1))
    op = sorting.TopK(axis, node.flag("largest", True), node.flag("sorted", True))
    return b.node(op, x, k or b.vector([node.int("k")])).outputs


@reads("ArgMax", "ArgMin")
def arg_extreme(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    kind = sorting.ArgMax if node.op_type == "ArgMax" else sorting.ArgMin
    axis = axis_of(x, node.int("axis", 0))
    return b(kind(axis, node.flag("keepdims", True), node.flag("select_last_index")), x)


@reads("Unique")
def unique(b: Builder, node: OnnxNode, x: Tensor) -> Sequence[Tensor]:
    return b.node(sorting.Unique(_optional_axis(node, x), node.flag("sorted", True)), x).outputs


@reads("CumSum", "CumProd")
def cumulative_op(b: Builder, node: OnnxNode, x: Tensor, axis: Tensor) -> Tensor:
    kind = cumulative.CumSum if node.op_type == "CumSum" else cumulative.CumProd
    total = kind(exclusive=node.flag("exclusive"), reverse=node.flag("reverse"))
    if axis.fact.ints:
        return b(total.replace(axis=axis_of(x, axis.fact.ints[0])), x)
    return b(CumulativeDynamic(total), x, axis)


@reads("LogCumSumExp")
def log_cum_sum_exp(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(cumulative.LogCumSumExp(axis_of(x, node.int("axis", 0))), x)


@reads("Trilu")
@reads("Trilu", domain="com.microsoft")
def trilu(b: Builder, node: OnnxNode, x: Tensor, k: Tensor | None = None) -> Tensor:
    return b(Trilu(node.flag("upper", True)), x, k)


@reads("EyeLike")
def eye_like(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(EyeLike(node.dtype("dtype", x.dtype), node.int("k", 0)), x)


@reads("ReverseSequence")
def reverse_sequence(b: Builder, node: OnnxNode, x: Tensor, lengths: Tensor) -> Tensor:
    op = ReverseSequence(node.int("batch_axis", 1), node.int("time_axis", 0))
    return b(op, x, lengths)
