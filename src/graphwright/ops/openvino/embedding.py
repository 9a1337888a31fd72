"""IR's embedding bags, and GatherTree for beam search."""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import And
from graphwright.ops.indexing import ScatterND


class EmbeddingSums(Composite):
    """Sums weighted table rows into `count` bags. `bags` holds each index's bag id, sorted.

    An empty bag gets the row `default`, or zeros if that is -1 or absent.
    """

    def decompose(
        self,
        b: Builder,
        table: Tensor,
        indices: Tensor,
        bags: Tensor,
        count: Tensor,
        default: Tensor | None = None,
        weights: Tensor | None = None,
    ) -> Tensor:
        row_axes, rows = range(1, table.rank), b.gather(table, indices)
        if weights is not None:
            rows = b.mul(rows, b.unsqueeze(weights, *row_axes))
        zeros = b.full([count, b.sizes(table, 1)], 0, table.dtype)
        sums = b(ScatterND("add"), zeros, b.unsqueeze(bags, 1), rows)
        if default is None or default.fact.ints == (-1,):
            return sums
        filled = b(And(), b.equal(bag_sizes(b, bags, count), 0), b.less(-1, default))
        return b.select(b.unsqueeze(filled, *row_axes), b.gather(table, default), sums)


def bag_sizes(b: Builder, bags: Tensor, count: Tensor) -> Tensor:
    ones = b.full(b.shape_of(bags), 1, DType.i64)
    return b(ScatterND("add"), b.full([count], 0, DType.i64), b.unsqueeze(bags, 1), ones)


class GatherTree(Op):
    """Backtracks parent beam ids through `[time, batch, beam]` to give each beam's tokens."""

    def infer(self, ctx: Inference, tokens: Fact, parents: Fact, lengths: Fact, end: Fact) -> Fact:
        return tokens.with_shape(ctx.ranked(tokens, 3, "the tokens"))

    def evaluate(self, tokens: Array, parents: Array, lengths: Array, end: Array) -> Array:
        paths = np.empty_like(tokens)
        beams = np.broadcast_to(np.arange(tokens.shape[2]), tokens.shape[1:])
        for time in reversed(range(len(tokens))):
            started = (time < lengths)[:, None]
            paths[time] = np.where(started, np.take_along_axis(tokens[time], beams, 1), end)
            earlier = np.take_along_axis(parents[time], beams, 1).astype(np.intp)
            beams = np.where(started, earlier, beams)
        return np.where(np.logical_or.accumulate(paths == end), end, paths)
