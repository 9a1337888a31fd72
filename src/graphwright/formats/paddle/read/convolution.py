"""Convolutions, and the ops that cut an image into patches."""

from __future__ import annotations

from operator import add

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import layout_of, merged, window_of
from graphwright.formats.paddle.short_windows import ShortWindows
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.support.windows import Window, pad_spatial


@reads("conv2d conv3d depthwise_conv2d", "Input Filter Bias -> Output")
@reads("depthwise_conv2d_bias depthwise_conv3d_bias", "input filter bias")
def conv(
    b: Builder, node: PaddleNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    layout = layout_of(node, x)
    op = Conv(window_of(node, layout.rank), node.int("groups", 1))
    return layout.leave(b, b(op, layout.enter(b, x), weights, bias))


@reads(
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose",
    "Input Filter #output_size Bias -> Output",
)
def conv_transpose(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    weights: Tensor,
    sizes: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """Paddle pads to "same" as if the input were that of a plain convolution."""
    layout = layout_of(node, x)
    x = layout.enter(b, x)
    window = window_of(node, layout.rank).explicit(x.dims[2:], weights.dims[2:])
    if window is None:
        raise Unsupported(
            "its padding depends on sizes that are not known", "Give them with --input."
        )
    sizes, extra = sizes if sizes and sizes.shape != (0,) else None, node.ints("output_padding", ())
    op = ConvTranspose(window, node.int("groups", 1), () if sizes else extra)
    return layout.leave(b, b(op, x, weights, bias, sizes))


@reads("deformable_conv deformable_conv_v1", "Input Offset Filter Mask -> Output")
def deformable_conv(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    offsets: Tensor,
    weights: Tensor,
    mask: Tensor | None = None,
) -> Tensor:
    from graphwright.ops.sampling import DeformConv

    node.ignore("im2col_step")
    op = DeformConv(window_of(node, 2), node.int("groups", 1), node.int("deformable_groups", 1))
    return b(op, x, weights, offsets, None, mask)


def _patch_window(node: PaddleNode) -> Window:
    pads = node.ints("paddings")  # top, left, bottom, right
    return Window.of(2, node.ints("strides"), node.ints("dilations"), pads[:2], pads[-2:])


@reads("unfold", "X -> Y")
def unfold(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    from graphwright.ops.patches import ExtractImagePatches

    window, (height, width) = _patch_window(node), node.ints("kernel_sizes")
    op = ExtractImagePatches((height, width), window.strides, window.dilations, "valid")
    after = list(map(add, window.after, ShortWindows(x, (height, width), window).excess(node)))
    patches = merged(b, b(op, pad_spatial(b, x, window.before, after)), 2, 4)
    by_tap = b.reshape(patches, [b.size(x, 0), height * width, b.size(x, 1), b.size(patches, 2)])
    return merged(b, b.transpose(by_tap, (0, 2, 1, 3)), 1, 3)


@reads("fold", "X -> Y")
def fold(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    from graphwright.ops.patches import Col2Im

    sizes, kernel = b.vector(node.ints("output_sizes")), b.vector(node.ints("kernel_sizes"))
    return b(Col2Im(_patch_window(node)), x, sizes, kernel)
