"""Reductions."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import reductions as ops
from graphwright.ops.builder import Builder

REDUCTIONS: dict[str, type[ops.Reduction]] = {
    "ReduceLogicalAnd": ops.ReduceMin,
    "ReduceLogicalOr": ops.ReduceMax,
    **{kind.__name__: kind for kind in (ops.ReduceSum, ops.ReduceProd, ops.ReduceMean)},
    **{kind.__name__: kind for kind in (ops.ReduceMax, ops.ReduceMin, ops.ReduceL1, ops.ReduceL2)},
}


@reads(*REDUCTIONS)
def reduction(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    op = ops.ReduceOver(REDUCTIONS[layer.op_type], layer.flag("keep_dims"))
    return b(op, x, axes) if axes.fact.ints is None else b(op.over(axes.fact.ints, x.fact), x)
