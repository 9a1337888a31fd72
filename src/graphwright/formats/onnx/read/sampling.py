"""GridSample, AffineGrid and DeformConv."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.convolution import read_conv
from graphwright.formats.onnx.read.resize import MODES
from graphwright.graph import Tensor
from graphwright.ops import sampling as ops
from graphwright.ops.builder import Builder


@reads("GridSample")
def grid_sample(b: Builder, node: OnnxNode, x: Tensor, grid: Tensor) -> Tensor:
    mode = node.choice("mode", "linear", MODES)
    outside = node.word("padding_mode", "zeros", ops.Outside)
    return b(ops.GridSample(mode, outside, node.flag("align_corners")), x, grid)


@reads("AffineGrid")
def affine_grid(b: Builder, node: OnnxNode, theta: Tensor, shape: Tensor) -> Tensor:
    return b(ops.AffineGrid(node.flag("align_corners")), theta, shape)


@reads("DeformConv")
def deform_conv(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    conv = read_conv(node, x, weights)
    if conv.window.auto_pad != "explicit":
        raise InvalidModel("DeformConv has no auto_pad")
    op = ops.DeformConv(conv.window, conv.groups, node.int("offset_group", 1))
    return b(op, x, weights, offsets, bias, mask)
