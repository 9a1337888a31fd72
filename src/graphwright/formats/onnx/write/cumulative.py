"""CumSum, CumProd and LogCumSumExp."""

from __future__ import annotations

from graphwright.formats.onnx.emit import NodeInput, OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import cumulative as ops
from graphwright.rewrite import Replacement


@writes(ops.CumSum)
@writes(ops.CumProd, since=26)
def cumulative(
    b: OnnxBuilder, op: ops.Cumulative, x: Tensor, axis: NodeInput | None = None
) -> Replacement:
    if x.dtype.bits < 32 and not (x.dtype.is_float and b.opset >= 14):
        return None
    along = op.axis if axis is None else axis
    return b.onnx(op.kind, x, along, exclusive=int(op.exclusive), reverse=int(op.reverse))


@writes(ops.LogCumSumExp, since=29)
def log_cum_sum_exp(b: OnnxBuilder, op: ops.LogCumSumExp, x: Tensor) -> Replacement:
    return None if op.exclusive or op.reverse else b.onnx("LogCumSumExp", x, axis=op.axis)
