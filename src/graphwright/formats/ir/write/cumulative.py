"""CumSum."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, LayerInput, writes
from graphwright.graph import Tensor
from graphwright.ops.cumulative import CumSum
from graphwright.rewrite import Replacement


@writes(CumSum)
def cum_sum(b: LayerBuilder, op: CumSum, x: Tensor, axis: LayerInput | None = None) -> Replacement:
    along = op.axis if axis is None else axis
    return b.layer("CumSum", 3, x, along, exclusive=op.exclusive, reverse=op.reverse)
