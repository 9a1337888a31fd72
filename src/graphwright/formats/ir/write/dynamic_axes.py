"""Ops whose axes are computed at run time."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.cumulative import cum_sum
from graphwright.formats.ir.write.indexing import reduction_of
from graphwright.graph import Tensor
from graphwright.ops import dynamic_axes as ops
from graphwright.ops.cumulative import CumSum
from graphwright.ops.indexing import ScatterElements, ScatterSlices
from graphwright.ops.slicing import Gather, python_stops
from graphwright.rewrite import Replacement


@writes(ops.SqueezeDynamic, ops.UnsqueezeDynamic)
def squeeze(
    b: LayerBuilder, op: ops.SqueezeDynamic | ops.UnsqueezeDynamic, x: Tensor, *axes: Tensor
) -> Replacement:
    if b.root.output.shape is not None:  # OpenVINO would lose the rank
        return None
    return b.layer(op.kind.removesuffix("Dynamic"), 1, x, *axes)


@writes(ops.SliceDynamic)
def slice_(
    b: LayerBuilder,
    op: ops.SliceDynamic,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    axes: Tensor,
    steps: Tensor,
) -> Replacement:
    if axes.fact.is_concrete and steps.fact.is_concrete:
        return None
    if not op.clamps_start:  # IR's Slice does
        stops = python_stops(b, x, starts, stops, axes, steps)
    return b.layer("Slice", 8, x, b.vector(starts), stops, steps, axes)


@writes(ops.CumulativeDynamic)
def cumulative(b: LayerBuilder, op: ops.CumulativeDynamic, x: Tensor, axis: Tensor) -> Replacement:
    return cum_sum(b, op.total, x, b.scalar(axis)) if isinstance(op.total, CumSum) else None


@writes(ops.TransposeDynamic)
def transpose(b: LayerBuilder, op: ops.TransposeDynamic, x: Tensor, perm: Tensor) -> Replacement:
    return b.layer("Transpose", 1, x, perm)


@writes(ops.AxisDynamic)
def axis_dynamic(
    b: LayerBuilder, op: ops.AxisDynamic, axis: Tensor, *inputs: Tensor
) -> Replacement:
    match None if axis.fact.ints else op.op:
        case Gather(batch_dims=shared):
            return b.layer("Gather", 8, *inputs, axis, batch_dims=shared)
        case ScatterSlices():
            return b.layer("ScatterUpdate", 3, *inputs, axis)
        case ScatterElements() as scatter:
            return b.layer("ScatterElementsUpdate", 12, *inputs, axis, **reduction_of(scatter))
    return None
