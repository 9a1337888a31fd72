"""Einsum."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.einsum import Einsum
from graphwright.rewrite import Replacement


@workaround(
    Einsum,
    fault="Misplaces the axes of an Einsum whose ellipsis stands for several",
    remedy="A label for each of those axes",
    when="It has several operands, and an ellipsis covers two axes or more",
)
def wide_ellipsis(b: Patcher, op: Einsum, *inputs: Tensor) -> Replacement:
    if len(inputs) < 2 or any(x.shape is None for x in inputs):
        return None
    ranks = [x.rank for x in inputs]
    if max(op.ellipsis_widths(ranks), default=0) < 2 or not (spelled := op.spelled_out(ranks)):
        return None
    return b(spelled, *inputs)
