"""Sparse tensors as TensorFlow keeps them: coordinates [n, rank], values [n] and a dense shape."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.indexing import GatherND, NonZero, ScatterElements
from graphwright.ops.ordering import TopK
from graphwright.ops.reductions import ReduceMax


class FillEmptyRows(Composite):
    """Gives each empty row one default entry, in column 0. Within a row, entries keep their order.

    outputs: coordinates, values, which rows were empty, and where each given entry went
    """

    def infer(
        self, ctx: Inference, places: Fact, values: Fact, shape: Fact, default: Fact
    ) -> list[Fact]:
        count, rank = ctx.ranked(places, 2, "the indices")
        count = ctx.same(count, *ctx.ranked(values, 1, "the values"), "the numbers of entries")
        rank = ctx.same(rank, *ctx.ranked(shape, 1, "the dense shape"), "the ranks")
        ctx.ranked(default, 0, "the default value")
        rows = ctx.size_from(shape.entries[0], "the rows") if shape.entries else ctx.fresh()
        filled = ctx.fresh(dims.maximum(count, rows), count + rows)
        return [
            Fact(DType.i64, [filled, rank]),
            Fact(ctx.same_type(values, default), [filled]),
            Fact(DType.boolean, [rows]),
            Fact(DType.i64, [count]),
        ]

    def decompose(
        self, b: Builder, places: Tensor, values: Tensor, shape: Tensor, default: Tensor
    ) -> Sequence[Tensor]:
        rows, given = b.gather(places, 0, 1), b.shape_of(values)
        unmarked = b.full(b.gather(shape, [0]), 0, DType.i32)
        is_empty = b.equal(b(ScatterElements(), unmarked, rows, b.full(given, 1, DType.i32)), 0)
        empty = b.reshape(b(NonZero(), is_empty), [-1, 1])
        added = b.pad(empty, [0, 0], [0, b.sub(b.size(places, 1), 1)])
        places = b.concat([places, added], 0)
        values = b.concat([values, b.expand(default, b.sizes(empty, 0, 1))], 0)
        order = ascending_order(b, b.gather(places, 0, 1))
        moves = b(ScatterElements(), order, order, b.range(0, b.size(order, 0)))
        return (
            b.gather(places, order),
            b.gather(values, order),
            is_empty,
            b.slice(moves, 0, 0, given),
        )


class RowsAsSparse(Composite):
    """The first `counts[i]` elements of each row `i`, in a shape as wide as the longest."""

    def infer(self, ctx: Inference, rows: Fact, counts: Fact) -> list[Fact]:
        height, width = ctx.ranked(rows, 2, "the rows")
        count = ctx.fresh(at_most=height * width)
        shape = Fact(DType.i64, [2], (height, ctx.fresh(at_most=width)))
        return [Fact(DType.i64, [count, 2]), Fact(rows.dtype, [count]), shape]

    def decompose(self, b: Builder, rows: Tensor, counts: Tensor) -> Sequence[Tensor]:
        places = b.transpose(b(NonZero(), leading(b, counts, b.size(rows, 1))), [1, 0])
        shape = b.vector([b.sizes(rows, 0, 1), largest(b, counts, 0)])
        return places, b(GatherND(), rows, places), shape


def leading(b: Builder, counts: Tensor, width: Tensor) -> Tensor:
    """A mask with a new last axis, which is true for the first `counts` places of each row."""
    return b.less(b.range(0, b.cast(width, counts.dtype)), b.unsqueeze(counts, -1))


def largest(b: Builder, vector: Tensor, floor: int) -> Tensor:
    """As a vector of one element. It is at least `floor`, also when there is nothing."""
    return b.reduce(ReduceMax, b.pad(vector, [0], [1], floor), [0], keep_dims=True)


def ascending_order(b: Builder, keys: Tensor) -> Tensor:
    """The indices that sort a vector. Equal keys keep their order."""
    return b.node(TopK(0, largest=False), keys, b.shape_of(keys)).outputs[1]
