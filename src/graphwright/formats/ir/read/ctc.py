"""Connectionist temporal classification."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.ctc import CTCGreedy, CTCLoss
from graphwright.ops.cumulative import CumSum
from graphwright.ops.reductions import ReduceSum


def _blank(blank: Tensor | None) -> int:
    if blank is None:
        return -1
    if not blank.fact.ints or blank.fact.ints[0] < 0:
        raise Unsupported("its blank index must be constant, and not negative")
    return blank.fact.ints[0]


@reads("CTCGreedyDecoderSeqLen")
def greedy(
    b: Builder, layer: IrLayer, x: Tensor, lengths: Tensor, blank: Tensor | None = None
) -> Sequence[Tensor]:
    op = CTCGreedy(layer.flag("merge_repeated", True), _blank(blank), time_axis=1)
    labels, counts = b.node(op, x, lengths).outputs
    return [
        b.cast(labels, layer.dtype("classes_index_type", DType.i32)),
        b.cast(counts, layer.dtype("sequence_length_type", DType.i32)),
    ]


@reads("CTCGreedyDecoder")
def greedy_with_mask(b: Builder, layer: IrLayer, x: Tensor, mask: Tensor) -> Tensor:
    """A sequence ends at the first 0 in its mask, which has the shape [T, N]."""
    zeros_so_far = b(CumSum(0), b.cast(b.equal(mask, 0), DType.i64))
    lengths = b.reduce(ReduceSum, b.cast(b.equal(zeros_so_far, 0), DType.i64), [0])
    labels, _ = b.node(CTCGreedy(layer.flag("ctc_merge_repeated", True)), x, lengths).outputs
    return b.unsqueeze(b.cast(labels, x.dtype), 2, 3)


@reads("CTCLoss")
def loss(
    b: Builder,
    layer: IrLayer,
    x: Tensor,
    lengths: Tensor,
    labels: Tensor,
    counts: Tensor,
    blank: Tensor | None = None,
) -> Tensor:
    if layer.flag("unique"):
        raise Unsupported("the attribute unique=true is not supported")
    collapses, merges = (
        layer.flag("preprocess_collapse_repeated"),
        layer.flag("ctc_merge_repeated", True),
    )
    return b(CTCLoss(collapses, merges, _blank(blank), time_axis=1), x, lengths, labels, counts)
