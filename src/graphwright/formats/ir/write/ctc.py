"""Connectionist temporal classification."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.ctc import CTCGreedy, CTCLoss, blank_class
from graphwright.rewrite import Replacement


def _blank(b: LayerBuilder, x: Tensor, blank: int, dtype: DType) -> list[Tensor]:
    return [] if blank == -1 else [b.cast(blank_class(b, x, blank), dtype)]


@writes(CTCGreedy)
def greedy(b: LayerBuilder, op: CTCGreedy, x: Tensor, lengths: Tensor) -> Replacement:
    inputs = b.move_axis(x, op.time_axis, 1), lengths, *_blank(b, x, op.blank, lengths.dtype)
    types = {"classes_index_type": DType.i64, "sequence_length_type": DType.i64}
    return b.layer("CTCGreedyDecoderSeqLen", 6, *inputs, merge_repeated=op.merge_repeated, **types)


@writes(CTCLoss)
def loss(
    b: LayerBuilder, op: CTCLoss, x: Tensor, lengths: Tensor, labels: Tensor, counts: Tensor
) -> Replacement:
    return b.layer(
        "CTCLoss",
        4,
        *(b.move_axis(x, op.time_axis, 1), lengths, labels, counts),
        *_blank(b, x, op.blank, labels.dtype),
        preprocess_collapse_repeated=op.collapse_labels,
        ctc_merge_repeated=op.merge_repeated,
        unique=False,
    )
