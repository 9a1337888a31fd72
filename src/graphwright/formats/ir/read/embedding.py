"""Embedding bags, and GatherTree for beam search."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.openvino import embedding as ops
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.sorting import SearchSorted


def _is_mean(layer: IrLayer) -> bool:
    return layer.choice("reduction", "sum", {"sum": False, "mean": True})


@reads("EmbeddingSegmentsSum")
def segments(
    b: Builder,
    layer: IrLayer,
    table: Tensor,
    indices: Tensor,
    bags: Tensor,
    count: Tensor,
    *optional: Tensor,
) -> Tensor:
    return b(ops.EmbeddingSums(), table, indices, bags, count, *optional)


@reads("EmbeddingBagOffsetsSum", "EmbeddingBagOffsets")
def offsets(
    b: Builder, layer: IrLayer, table: Tensor, indices: Tensor, starts: Tensor, *optional: Tensor
) -> Tensor:
    # Indices before the first offset are in no bag. They go in an extra bag, which is dropped.
    places = b.cast(b.range(0, b.size(indices, 0)), starts.dtype)
    bags = b.cast(b(SearchSorted(right=True), starts, places), indices.dtype)
    count = b.cast(b.add(b.size(starts, 0), 1), indices.dtype)
    sums = b(ops.EmbeddingSums(), table, indices, bags, count, *optional)
    if _is_mean(layer):
        sizes = b.cast(b.maximum(ops.bag_sizes(b, bags, count), 1), table.dtype)
        sums = b.div(sums, b.unsqueeze(sizes, *range(1, table.rank)))
    return b.slice(sums, 0, 1, None)


@reads("EmbeddingBagPackedSum", "EmbeddingBagPacked")
def packed(
    b: Builder, layer: IrLayer, table: Tensor, indices: Tensor, weights: Tensor | None = None
) -> Tensor:
    rows = b.gather(table, indices)
    if weights is not None:
        rows = b.mul(rows, b.unsqueeze(weights, *range(2, rows.rank)))
    return b.reduce(ReduceMean if _is_mean(layer) else ReduceSum, rows, [1])


@reads("GatherTree")
def gather_tree(
    b: Builder, layer: IrLayer, tokens: Tensor, parents: Tensor, lengths: Tensor, end: Tensor
) -> Tensor:
    return b(ops.GatherTree(), tokens, parents, lengths, end)
