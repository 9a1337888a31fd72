"""GridSample and deformable convolution."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.convolution import read_window
from graphwright.graph import Tensor
from graphwright.ops import sampling as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.interpolation import Mode

_MODES: dict[str, Mode] = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


@reads("GridSample")
def grid_sample(b: Builder, layer: IrLayer, x: Tensor, grid: Tensor) -> Tensor:
    mode = layer.choice("mode", "bilinear", _MODES)
    outside = layer.word("padding_mode", "zeros", ops.Outside)
    return b(ops.GridSample(mode, outside, layer.flag("align_corners")), x, grid)


@reads("DeformableConvolution")
def deformable_convolution(
    b: Builder,
    layer: IrLayer,
    x: Tensor,
    offsets: Tensor,
    weights: Tensor,
    mask: Tensor | None = None,
) -> Tensor:
    window = read_window(layer).explicit(x.dims[2:], weights.dims[2:])
    if window is None:
        raise Unsupported("its automatic padding depends on sizes that are unknown")
    groups = layer.int("group", 1), layer.int("deformable_group", 1)
    op = ops.DeformConv(window, *groups, not layer.flag("bilinear_interpolation_pad"))
    return b(op, x, weights, offsets, None, mask)
