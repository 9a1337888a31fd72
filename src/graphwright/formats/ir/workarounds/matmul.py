"""Matrix products."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.integers import through_f32
from graphwright.graph import Tensor
from graphwright.ops.matmul import MatMul
from graphwright.ops.reductions import ReduceSum
from graphwright.rewrite import Replacement


@workaround(
    MatMul,
    fault="Misapplies arithmetic that it fuses to an integer MatMul",
    remedy="The op in f32, between casts",
    when="Always",
    portable=False,
)
def integer_matmul(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    return through_f32(b, op, x, y) if x.dtype.is_integer else None


@workaround(
    MatMul,
    fault="Leaves a MatMul's output uninitialised if its inner dim is 0",
    remedy="A MatMul of the sums over that axis, which are zeros",
    when="The inner dim is known to be 0",
)
def matmul_of_nothing(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    x_axis = -2 if op.transpose_a and len(x.shape or ()) > 1 else -1
    y_axis = -1 if op.transpose_b or len(y.shape or ()) == 1 else -2
    if not y.shape or y.shape[y_axis] != 0:
        return None
    return b(op, b(ReduceSum((x_axis,), True), x), b(ReduceSum((y_axis,), True), y))
