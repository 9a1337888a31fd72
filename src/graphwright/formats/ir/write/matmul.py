"""Matrix products."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write import integers
from graphwright.graph import Tensor
from graphwright.ops.matmul import GroupedMatMul, MatMul
from graphwright.ops.reductions import ReduceSum
from graphwright.rewrite import Replacement


@writes(MatMul)
def matmul(b: LayerBuilder, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if y.shape and 0 in y.shape[:-2] and (empty := _empty_result(b)):
        return empty
    if x.dtype.is_integer:
        return integers.through_f32(b, op, x, y)
    x_axis = -2 if op.transpose_a and len(x.shape or ()) > 1 else -1
    y_axis = -1 if op.transpose_b or len(y.shape or ()) == 1 else -2
    if y.shape and y.shape[y_axis] == 0:  # the CPU plugin would leave the output uninitialised
        return b(op, b(ReduceSum((x_axis,), True), x), b(ReduceSum((y_axis,), True), y))
    return b.layer("MatMul", 1, x, y, transpose_a=op.transpose_a, transpose_b=op.transpose_b)


@writes(GroupedMatMul)
def grouped_matmul(b: LayerBuilder, op: GroupedMatMul, *inputs: Tensor) -> Replacement:
    return _empty_result(b)


def _empty_result(b: LayerBuilder) -> Tensor | None:
    """A constant for a statically empty result. The CPU plugin crashes on an empty batch."""
    result = b.root.output
    shape = result.fact.static_shape
    return b.full(shape, 0, result.dtype) if shape and 0 in shape else None
