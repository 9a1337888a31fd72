"""Ops whose axes are computed at run time."""

from __future__ import annotations

from graphwright.formats.onnx.emit import WRITERS, OnnxBuilder, writes
from graphwright.formats.onnx.write.cumulative import cumulative
from graphwright.formats.onnx.write.slicing import write_pad
from graphwright.graph import Tensor
from graphwright.ops import dynamic_axes as ops
from graphwright.ops.slicing import python_stops
from graphwright.rewrite import Replacement


@writes(ops.SqueezeDynamic, ops.UnsqueezeDynamic)
def squeeze(
    b: OnnxBuilder, op: ops.SqueezeDynamic | ops.UnsqueezeDynamic, x: Tensor, *axes: Tensor
) -> Replacement:
    if axes and b.opset < 13:
        return None
    return b.onnx(op.kind.removesuffix("Dynamic"), x, *map(b.vector, axes))


@writes(ops.SliceDynamic, since=10)
def slice_(b: OnnxBuilder, op: ops.SliceDynamic, x: Tensor, *bounds: Tensor) -> Replacement:
    starts, stops, axes, steps = map(b.vector, bounds)
    if not op.clamps_start:
        stops = python_stops(b, x, starts, stops, axes, steps)
    return b.onnx("Slice", x, starts, stops, axes, steps)


@writes(ops.PadDynamic, since=18)
def pad(
    b: OnnxBuilder, op: ops.PadDynamic, x: Tensor, pads: Tensor, value: Tensor, axes: Tensor
) -> Replacement:
    if op.mode == "symmetric" or (op.mode == "wrap" and b.opset < 19):
        return None
    return write_pad(b, op.mode, x, pads, value, axes)


@writes(ops.CumulativeDynamic)
def cumulative_dynamic(
    b: OnnxBuilder, op: ops.CumulativeDynamic, x: Tensor, axis: Tensor
) -> Replacement:
    is_available = WRITERS.is_available(type(op.total), b.opset, ())
    return cumulative(b, op.total, x, axis) if is_available else None
