"""Ops whose axes arrive at run time."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.cumulative import cum_sum
from graphwright.graph import Tensor
from graphwright.ops import late_axes as ops
from graphwright.ops.cumulative import CumSum
from graphwright.rewrite import Replacement


@writes(ops.SqueezeAt, ops.UnsqueezeAt)
def squeeze(
    b: LayerBuilder, op: ops.SqueezeAt | ops.UnsqueezeAt, x: Tensor, *axes: Tensor
) -> Replacement:
    if b.root.output.shape is not None:  # OpenVINO would lose the rank
        return None
    return b.layer(op.kind.removesuffix("At"), 1, x, *axes)


@writes(ops.SliceAt)
def slice_(
    b: LayerBuilder,
    op: ops.SliceAt,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    axes: Tensor,
    steps: Tensor,
) -> Replacement:
    if axes.fact.is_concrete and steps.fact.is_concrete:
        return None
    return b.layer("Slice", 8, x, op.python_starts(b, x, starts, axes), stops, steps, axes)


@writes(ops.CumulateAt)
def cumulate(b: LayerBuilder, op: ops.CumulateAt, x: Tensor, axis: Tensor) -> Replacement:
    return cum_sum(b, op.total, x, b.scalar(axis)) if isinstance(op.total, CumSum) else None
