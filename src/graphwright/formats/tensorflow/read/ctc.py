"""CTC decoders and CTC loss."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.ctc import CTCGreedy, CTCLoss
from graphwright.ops.tensorflow.ctc import CTCGradient, CTCGreedyCost, SparseAsRows
from graphwright.ops.tensorflow.sparse import RowsAsSparse


@reads("CTCGreedyDecoder")
def greedy(b: Builder, node: TfNode, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
    op = CTCGreedy(node.flag("merge_repeated"), node.int("blank_index", -1))
    decoded = b.node(RowsAsSparse(), *b.node(op, x, lengths).outputs).outputs
    return [*decoded, b(CTCGreedyCost(), x, lengths)]


@reads("CTCBeamSearchDecoder")
def beam_search(b: Builder, node: TfNode, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
    from graphwright.ops.tensorflow.beam_search import CTCBeamSearch

    merges = node.flag("merge_repeated", True)
    op = CTCBeamSearch(node.int("beam_width"), node.int("top_paths"), merges)
    *rows, scores = b.node(op, x, lengths).outputs
    paths = [b.node(RowsAsSparse(), *rows[i : i + 2]).outputs for i in range(0, len(rows), 2)]
    return [*(path[part] for part in range(3) for path in paths), scores]


@reads("CTCLoss")
def loss(
    b: Builder, node: TfNode, x: Tensor, places: Tensor, values: Tensor, lengths: Tensor
) -> Sequence[Tensor]:
    op = CTCLoss(
        collapse_labels=node.flag("preprocess_collapse_repeated"),
        merge_repeated=node.flag("ctc_merge_repeated", True),
        may_be_empty=True,  # a label sequence may be all blanks
    )
    labels, counts, given = b.node(SparseAsRows(), x, lengths, places, values).outputs
    if not node.flag("ignore_longer_outputs_than_inputs"):
        return [b(kind, x, lengths, labels, counts) for kind in (op, CTCGradient(op))]
    too_long = b.less(lengths, given)
    inputs = x, b.maximum(lengths, 1), labels, b.select(too_long, 0, counts)
    return [
        b.select(too_long, 0, b(op, *inputs)),
        b.select(b.unsqueeze(too_long, 1), 0, b(CTCGradient(op), *inputs)),
    ]
