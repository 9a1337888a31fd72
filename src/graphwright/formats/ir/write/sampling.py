"""GridSample and deformable convolution. IR has them only for two spatial axes."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.formats.ir.write.convolution import window_data
from graphwright.graph import Tensor
from graphwright.ops import sampling as ops
from graphwright.rewrite import Replacement

_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}


@writes(ops.GridSample, since="2022.2")
def grid_sample(b: LayerBuilder, op: ops.GridSample, x: Tensor, grid: Tensor) -> Replacement:
    if x.rank != 4 or not x.dtype.is_float:
        return None
    data = {"align_corners": op.align_corners, "mode": _MODES[op.mode], "padding_mode": op.outside}
    return b.layer("GridSample", 9, x, grid, **data)


@writes(ops.DeformConv)
def deform_conv(
    b: LayerBuilder,
    op: ops.DeformConv,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Replacement:
    if op.window.rank != 2:
        return None
    if bias is not None:
        return op.add_bias(b, b(op, x, weights, offsets, None, mask), bias)
    inputs = [x, offsets, weights, mask] if mask else [x, offsets, weights]
    return b.layer(
        "DeformableConvolution",
        8,
        *inputs,
        **window_data(op.window),
        group=op.groups,
        deformable_group=op.offset_groups,
        bilinear_interpolation_pad=not op.hard_edge,
    )
