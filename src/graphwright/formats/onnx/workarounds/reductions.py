"""Reductions."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.support.infinities import is_masked
from graphwright.rewrite import Replacement


@workaround(
    ReduceMax,
    fault="Starts GlobalMaxPool from the lowest finite float",
    remedy="A ReduceMax and an Unsqueeze",
    when="A mask or a logarithm feeds the pool",
)
def masked_global_pool(b: Patcher, op: ReduceMax, x: Tensor) -> Replacement:
    rank = len(x.shape or ())
    if rank < 4 or not op.keep_dims or op.axes != tuple(range(2, rank)) or not is_masked(x):
        return None
    return b.unsqueeze(b(ReduceMax(op.axes, keep_dims=False), x), *op.axes)
