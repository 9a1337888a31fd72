"""Cumulative ops, GatherNd, Where and ReverseSequence."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.cumulative import CumProd, CumSum, LogCumSumExp
from graphwright.ops.indexing import GatherND, NonZero
from graphwright.ops.support.known import known_int

_CUMULATIVE = {"Cumsum": CumSum, "Cumprod": CumProd, "CumulativeLogsumexp": LogCumSumExp}


@reads(*_CUMULATIVE)
def cumulative(b: Builder, node: TfNode, x: Tensor, axis: Tensor) -> Tensor:
    along = axis_of(x, known_int(axis, "axis"))
    return b(_CUMULATIVE[node.op_type](along, node.flag("exclusive"), node.flag("reverse")), x)


@reads("GatherNd", "ResourceGatherNd")
def gather_nd(b: Builder, node: TfNode, x: Tensor, indices: Tensor) -> Tensor:
    node.ignore("dtype")
    node.choice("bad_indices_policy", "", dict.fromkeys(("", "DEFAULT", "ERROR")))
    return b(GatherND(), x, indices)


@reads("Where")
def where(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    coordinates = b.transpose(b(NonZero(), x), [1, 0])
    return coordinates if x.rank else b.slice(coordinates, 1, 0, 0)


@reads("ReverseSequence")
def reverse_sequence(b: Builder, node: TfNode, x: Tensor, lengths: Tensor) -> Tensor:
    from graphwright.ops.indexing import ReverseSequence

    return b(ReverseSequence(node.int("batch_dim", 0), node.int("seq_dim")), x, lengths)
