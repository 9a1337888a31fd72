"""Ops on TensorFlow's COO sparse tensors: indices [n, rank], values [n] and a dense shape."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.cumulative import CumSum
from graphwright.ops.indexing import GatherND, NonZero, ScatterElements
from graphwright.ops.support.vectors import ascending_order, largest


class FillEmptyRows(Composite):
    """SparseFillEmptyRows: adds a default entry in column 0 of each empty row.

    Entries keep their order within a row.

    outputs: indices, values, the mask of empty rows, and each input entry's output position
    """

    def infer(
        self, ctx: Inference, places: Fact, values: Fact, shape: Fact, default: Fact
    ) -> list[Fact]:
        count, rank = ctx.ranked(places, 2, "the indices")
        (entries,) = ctx.ranked(values, 1, "the values")
        (axes,) = ctx.ranked(shape, 1, "the dense shape")
        count = ctx.same(count, entries, "the numbers of indices and of values")
        rank = ctx.same(rank, axes, "the ranks of the indices and of the dense shape")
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
        rows = b.gather(places, 0, 1)
        zeros, ones = (
            b.full(b.gather(shape, [0]), 0, DType.i64),
            b.full(b.shape_of(rows), 1, DType.i64),
        )
        counts = b(ScatterElements(0, "add"), zeros, rows, ones)
        is_empty = b.equal(counts, 0)
        empty = b.squeeze(b(NonZero(), is_empty), 0)
        earlier_defaults = b(CumSum(exclusive=True), b.cast(is_empty, DType.i64))
        moves = b.add(_ranks(b, rows), b.gather(earlier_defaults, rows))
        starts = b(CumSum(exclusive=True), b.maximum(counts, 1))
        order = _inverse(b, b.concat([moves, b.gather(starts, empty)], 0))
        added = b.pad(b.unsqueeze(empty, 1), [0, 0], [0, b.sub(b.size(places, 1), 1)])
        places = b.concat([places, added], 0)
        values = b.concat([values, b.expand(default, b.shape_of(empty))], 0)
        return b.gather(places, order), b.gather(values, order), is_empty, moves


def _ranks(b: Builder, keys: Tensor) -> Tensor:
    """Each key's sorted position. Sorted keys skip the sort, which is quadratic in OpenVINO."""
    falls = b.sub(b.slice(keys, 0, 0, -1), b.slice(keys, 0, 1, None))
    (ranks,) = b.branch(
        b.less(0, largest(b, falls, 0)),
        lambda b: [_inverse(b, ascending_order(b, keys))],
        lambda b: [b.range(0, b.size(keys, 0))],
    )
    return ranks


def _inverse(b: Builder, order: Tensor) -> Tensor:
    return b(ScatterElements(), order, order, b.range(0, b.size(order, 0)))


class RowsAsSparse(Composite):
    """Converts label rows padded with -1 to a sparse tensor as wide as the largest of `counts`."""

    def infer(self, ctx: Inference, rows: Fact, counts: Fact) -> list[Fact]:
        height, width = ctx.ranked(rows, 2, "the rows")
        count = ctx.fresh(at_most=height * width)
        shape = Fact(DType.i64, [2], (height, ctx.fresh(at_most=width)))
        return [Fact(DType.i64, [count, 2]), Fact(rows.dtype, [count]), shape]

    def decompose(self, b: Builder, rows: Tensor, counts: Tensor) -> Sequence[Tensor]:
        places = b.transpose(b(NonZero(), b.less(-1, rows)), [1, 0])
        shape = b.vector([b.sizes(rows, 0, 1), largest(b, counts, 0)])
        return places, b(GatherND(), rows, places), shape
