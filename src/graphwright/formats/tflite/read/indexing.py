"""Gathers and scatters by coordinates, segments, diagonals and lookups."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumProd
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.indexing import (
    Combine,
    GatherND,
    NonZero,
    OneHot,
    ReverseSequence,
    ScatterND,
    ScatterSlices,
)
from graphwright.ops.reductions import ReduceProd, ReduceSum
from graphwright.ops.sorting import SearchSorted
from graphwright.ops.support.diagonals import Band, diagonal_matrix
from graphwright.ops.support.segments import reduced_by_segment, unsorted_segment_reduce
from graphwright.ops.support.vectors import largest

_COMBINERS: dict[str, Combine] = {
    "UNSORTED_SEGMENT_SUM": "add",
    "UNSORTED_SEGMENT_PROD": "mul",
    "UNSORTED_SEGMENT_MIN": "min",
    "UNSORTED_SEGMENT_MAX": "max",
}


@reads("GATHER_ND")
def gather_nd(b: Builder, node: LiteNode, x: Tensor, indices: Tensor) -> Tensor:
    return b(GatherND(), x, b.cast(indices, DType.i64))


@reads("SCATTER_ND")
def scatter_nd(b: Builder, node: LiteNode, indices: Tensor, rows: Tensor, shape: Tensor) -> Tensor:
    if rows.dtype is DType.boolean:
        return b.less(0, scatter_nd(b, node, indices, b.cast(rows, DType.i32), shape))
    return b(ScatterND("add"), b.full(shape, 0, rows.dtype), indices, rows)


@reads("SPARSE_TO_DENSE")
def sparse_to_dense(
    b: Builder, node: LiteNode, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    node.ignore("validate_indices")
    places = indices if indices.rank == 2 else b.reshape(indices, [-1, 1])
    updates = b.expand(values, b.sizes(places, 0, 1))
    return b(ScatterND(), b.expand(b.scalar(default), shape), places, updates)


@reads("DYNAMIC_UPDATE_SLICE")
def update_slice(b: Builder, node: LiteNode, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """Each start is clamped, so that the update fits."""
    firsts = b.maximum(b.minimum(b.vector(starts), b.sub(b.shape_of(x), b.shape_of(update))), 0)
    axes = [axis for axis in range(x.rank) if not dims.equal(x.dims[axis], update.dims[axis])]
    steps = []
    for axis in axes:
        places = b.add(b.range(0, b.size(update, axis)), b.gather(firsts, axis))
        steps.append((axis, x, places))
        x = b.gather(x, places, axis)
    for axis, whole, places in reversed(steps):
        update = b(ScatterSlices(axis), whole, places, update)
    return update


@reads("WHERE")
def where(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    coordinates = b.transpose(b(NonZero(), x), [1, 0])
    return coordinates if x.rank else b.slice(coordinates, 1, 0, 0)


@reads("ONE_HOT")
def one_hot(
    b: Builder, node: LiteNode, x: Tensor, depth: Tensor, on: Tensor, off: Tensor
) -> Tensor:
    values = b.stack([b.scalar(off), b.scalar(on)], 0)
    count = b.cast(b.scalar(depth), DType.i64)
    return b(OneHot(node.int("axis", 0)), b.cast(x, DType.i64), count, values)


@reads("REVERSE_SEQUENCE")
def reverse_sequence(b: Builder, node: LiteNode, x: Tensor, lengths: Tensor) -> Tensor:
    return b(ReverseSequence(node.int("batch_dim", 0), node.int("seq_dim", 0)), x, lengths)


@reads("MATRIX_DIAG")
def matrix_diag(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    return diagonal_matrix(b, x)


@reads("MATRIX_SET_DIAG")
def matrix_set_diag(b: Builder, node: LiteNode, x: Tensor, diagonal: Tensor) -> Tensor:
    return Band().written(b, x, diagonal)


@reads("SEGMENT_SUM")
def segment_sum(b: Builder, node: LiteNode, x: Tensor, ids: Tensor) -> Tensor:
    return reduced_by_segment(b, x, ids, b.add(largest(b, ids, -1), 1))


@reads(*_COMBINERS)
def unsorted_segments(b: Builder, node: LiteNode, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    how = _COMBINERS[node.op_type]
    merged = _merged_sizes(b, x, ids, count) if how == "mul" else None
    return merged or unsorted_segment_reduce(b, x, ids, b.scalar(count), how)


def _merged_sizes(b: Builder, sizes: Tensor, ids: Tensor, count: Tensor) -> Tensor | None:
    """The converter multiplies an einsum's sizes by segment. A scatter would lose the formulas."""
    known, entries = ids.fact.ints, sizes.fact.entries
    if not known or not entries or sizes.rank != 1 or not max(known) < len(known) == len(entries):
        return None
    if count.fact.ints != (max(known) + 1,):
        return None
    members = ([i for i, own in enumerate(known) if own == n] for n in range(max(known) + 1))
    return b.vector([b.reduce(ReduceProd, b.gather(sizes, each), [0]) for each in members])


@reads("EMBEDDING_LOOKUP_SPARSE")
def sparse_lookup(
    b: Builder,
    node: LiteNode,
    ids: Tensor,
    indices: Tensor,
    shape: Tensor,
    weights: Tensor,
    table: Tensor,
) -> Tensor:
    """Weighted rows are combined over the last axis of a sparse tensor of ids."""
    sizes = b.slice(b.vector(shape), 0, 0, -1)
    strides = b(CumProd(0, exclusive=True, reverse=True), sizes)
    places = b.mul(b.cast(b.slice(indices, 1, 0, -1), DType.i64), strides)
    bags, count = b.reduce(ReduceSum, places, [1]), b.reduce(ReduceProd, sizes, [0])

    def total(x: Tensor) -> Tensor:
        return reduced_by_segment(b, x, bags, count)

    weights = b.unsqueeze(weights, *range(1, table.rank))
    y = total(b.mul(b.gather(table, ids), weights))
    combiner = node.choice("combiner", "SUM", {name: name for name in ("SUM", "MEAN", "SQRTN")})
    if combiner != "SUM":
        norms = total(weights) if combiner == "MEAN" else b(Sqrt(), total(b.mul(weights, weights)))
        is_empty = b.equal(total(b.full(b.shape_of(weights), 1, weights.dtype)), 0)
        y = b.div(y, b.select(is_empty, 1, norms))
    return b.reshape(y, [sizes, b.sizes(table, 1)])


@reads("HASHTABLE_LOOKUP")
def hashtable_lookup(
    b: Builder, node: LiteNode, wanted: Tensor, keys: Tensor, values: Tensor
) -> Sequence[Tensor]:
    """The keys are sorted. A miss gives a row of zeros."""
    places = b.minimum(b(SearchSorted(), keys, wanted), b.sub(b.size(keys, 0), 1))
    hits = b.equal(b.gather(keys, places), wanted)
    return b.select(b.unsqueeze(hits, *range(1, values.rank)), b.gather(values, places), 0), hits
