"""Connectionist temporal classification."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.ctc import CTCGradient, CTCGreedy, CTCLoss, SparseAsRows, is_running
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.sparse import RowsAsSparse


@reads("CTCGreedyDecoder")
def greedy(b: Builder, node: TfNode, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
    index = node.int("blank_index", -1)
    op = CTCGreedy(node.flag("merge_repeated"), index)
    decoded = b.node(RowsAsSparse(), *b.node(op, x, lengths).outputs).outputs
    best = b.reduce(ReduceMax, x, [2], keep_dims=True)
    counted = b.select(is_running(b, lengths, b.size(x, 0)), best, 0)
    score = b.sub(0, b.reduce(ReduceSum, counted, [0]))
    return [*decoded, b.reshape(score, [b.gather(decoded[2], [0]), 1])]


@reads("CTCBeamSearchDecoder")
def beam_search(b: Builder, node: TfNode, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
    from graphwright.ops.beam_search import CTCBeamSearch

    merges = node.flag("merge_repeated", True)
    op = CTCBeamSearch(node.int("beam_width"), node.int("top_paths"), merges)
    *rows, scores = b.node(op, x, lengths).outputs
    paths = [b.node(RowsAsSparse(), *rows[i : i + 2]).outputs for i in range(0, len(rows), 2)]
    return [*(path[part] for part in range(3) for path in paths), scores]


@reads("CTCLoss")
def loss(
    b: Builder, node: TfNode, x: Tensor, places: Tensor, values: Tensor, lengths: Tensor
) -> Sequence[Tensor | None]:
    op = CTCLoss(node.flag("preprocess_collapse_repeated"), node.flag("ctc_merge_repeated", True))
    labels, counts, given = b.node(SparseAsRows(), x, lengths, places, values).outputs
    if node.flag("ignore_longer_outputs_than_inputs"):
        too_long = b.less(lengths, given)
        lengths, counts = b.select(too_long, 0, lengths), b.select(too_long, 0, counts)
    inputs = x, lengths, labels, counts
    return [b(op, *inputs), b(CTCGradient(op), *inputs) if node.wants(1) else None]
