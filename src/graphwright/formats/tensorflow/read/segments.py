"""Segment reductions and Unique."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.elementwise import Convert, Sqrt
from graphwright.ops.indexing import Combine
from graphwright.ops.slicing import Gather
from graphwright.ops.sorting import Unique
from graphwright.ops.support.known import known_ints
from graphwright.ops.support.segments import reduced_by_segment, unsorted_segment_reduce
from graphwright.ops.support.vectors import largest

_COMBINERS: dict[str, Combine] = {"Sum": "add", "Prod": "mul", "Min": "min", "Max": "max"}
_SPARSE = [f"SparseSegment{kind}" for kind in ("Sum", "Mean", "SqrtN")]


def _kind(node: TfNode) -> str:
    return node.op_type.partition("Segment")[2].removesuffix("WithNumSegments")


@reads(*(f"Segment{kind}" for kind in (*_COMBINERS, "Mean")))
def sorted_segments(
    b: Builder, node: TfNode, x: Tensor, ids: Tensor, count: Tensor | None = None
) -> Tensor:
    kind, count = _kind(node), count or b.add(largest(b, ids, -1), 1)
    if kind in _COMBINERS:
        return reduced_by_segment(b, x, ids, count, _COMBINERS[kind], int(kind == "Prod"))
    sizes = b.maximum(reduced_by_segment(b, b.full(b.shape_of(ids), 1, x.dtype), ids, count), 1)
    divisors = b(Sqrt(), sizes) if kind == "SqrtN" else sizes
    return b.div(reduced_by_segment(b, x, ids, count), b.unsqueeze(divisors, *range(1, x.rank)))


@reads(*_SPARSE, *(f"{name}WithNumSegments" for name in _SPARSE))
def sparse_segments(
    b: Builder, node: TfNode, table: Tensor, rows: Tensor, ids: Tensor, count: Tensor | None = None
) -> Tensor:
    node.ignore("sparse_gradient")
    return sorted_segments(b, node, _looked_up(b, table, rows), ids, count)


def _looked_up(b: Builder, table: Tensor, rows: Tensor) -> Tensor:
    """Gather rows, bypassing an embedding lookup's Unique, which costs more than it saves."""
    which = rows.operands[0] if isinstance(rows.op, Convert) and rows.dtype.bits >= 32 else rows
    match table:
        case Tensor(Gather(0, 0), [source, Tensor(Unique(None), [ids]) as distinct]):
            if ids.rank == 1 and [distinct, which] == distinct.producer.outputs[::2]:
                return b.gather(source, ids)
    return b.gather(table, rows)


@reads(*(f"UnsortedSegment{kind}" for kind in _COMBINERS))
def unsorted_segments(b: Builder, node: TfNode, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    return unsorted_segment_reduce(b, x, ids, count, _COMBINERS[_kind(node)])


@reads("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(b: Builder, node: TfNode, x: Tensor, axis: Tensor | None = None) -> Sequence[Tensor]:
    axes = known_ints(axis, "axis") if axis else ()
    op = Unique(axis_of(x, axes[0]) if axes and x.rank > 1 else None, sorted=False)
    values, _, which, counts = b.node(op, x).outputs
    dtype = node.dtype("out_idx", DType.i32)
    outputs = [values, b.cast(which, dtype), b.cast(counts, dtype)]
    return outputs if "Counts" in node.op_type else outputs[:2]
