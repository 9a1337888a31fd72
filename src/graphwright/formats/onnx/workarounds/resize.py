"""Resize."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.workarounds.barrier import (
    barrier,
    may_follow_transpose,
    nearest_orders,
)
from graphwright.formats.onnx.write.resize import on_all_axes
from graphwright.graph import Tensor
from graphwright.ops.resize import Resize
from graphwright.ops.shape import Reshape
from graphwright.rewrite import Replacement

_TO_CHANNELS_LAST = 0, 2, 3, 1


@workaround(
    Resize,
    fault="Moves a Transpose past a Resize, though that has `axes` or no channels-last kernel",
    remedy="A scale or size for every axis. Where that does not help, a Reshape before it",
    when="A Transpose comes before it, or an int8 layer, around which the runtime puts some",
)
def resize_after_transpose(
    b: Patcher, op: Resize, x: Tensor, target: Tensor, region: Tensor | None = None
) -> Replacement:
    if x.shape is None or not may_follow_transpose(x, "Dequantize"):
        return None
    op, whole = op.standardised(x.fact, target.fact), tuple(range(x.rank))
    # Before such a Transpose, the last two axes are the channels and the width.
    would_blend_channels = op.mode == "linear" and _TO_CHANNELS_LAST in nearest_orders(x)
    if op.mode == "cubic" or would_blend_channels or op.by not in ("sizes", "scales"):
        if not x.dtype.is_float:
            return None
        flat = barrier(b, b.sealed(Reshape(), x, b.vector([-1])))
        return b(op, b.sealed(Reshape(), flat, b.shape_of(x)), target, region)
    if op.axes == whole:
        return None
    return b(op.replace(axes=whole), x, *on_all_axes(b, op, x, target, region))
