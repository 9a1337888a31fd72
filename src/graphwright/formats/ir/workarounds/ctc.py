"""Connectionist temporal classification."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.ctc import CTCLoss, blank_class
from graphwright.ops.cumulative import CumSum
from graphwright.ops.slicing import Gather
from graphwright.ops.softmax import LogSoftmax
from graphwright.rewrite import Replacement


@workaround(
    CTCLoss,
    fault="Crashes on CTCLoss without labels, and overflows in its softmax",
    remedy="LogSoftmax first, and the loss of all blanks where there are no labels",
    when="The source allows an empty label sequence, as TensorFlow does",
    portable=False,  # the runtime needs at least one step
)
def ctc_without_labels(
    b: Patcher, op: CTCLoss, x: Tensor, lengths: Tensor, labels: Tensor, counts: Tensor
) -> Replacement:
    if not op.may_be_empty:
        return None
    scores, blank = b(LogSoftmax(2), b.move_axis(x, op.time_axis, 1)), blank_class(b, x, op.blank)
    some = b.minimum(labels, b.cast(blank_class(b, x, -1), labels.dtype)), b.maximum(counts, 1)
    losses = b(op.replace(may_be_empty=False, time_axis=1), scores, lengths, *some)
    totals = b(CumSum(1), b.gather(scores, blank, 2))
    only_blanks = b(Gather(1, batch_dims=1), totals, b.sub(lengths, 1))
    return b.select(b.equal(counts, 0), b.sub(0, only_blanks), losses)
