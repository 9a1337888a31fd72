"""Rarer sliding-window ops: LRN, MaxPoolWithArgmax, patches, transposed depthwise convolution."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.layout import layout_of, window_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import ConvTranspose
from graphwright.ops.elementwise import Mod
from graphwright.ops.normalization import LRN
from graphwright.ops.pooling import MaxPool
from graphwright.ops.support.channels_last import NHWC


@reads("LRN")
def lrn(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    """TensorFlow's `alpha` scales the sum of squares, while the core op's scales their mean."""
    size = 2 * node.int("depth_radius", 5) + 1
    op = LRN(
        size, node.float("alpha", 1.0) * size, node.float("beta", 0.5), node.float("bias", 1.0)
    )
    return NHWC.leave(b, b(op, NHWC.enter(b, x)))


@reads("MaxPoolWithArgmax")
def max_pool_with_argmax(b: Builder, node: TfNode, x: Tensor) -> Sequence[Tensor]:
    """Indices are offsets into the flattened HWC image, or NHWC with `include_batch_in_index`."""
    kernel = tuple(NHWC.spatial("windows", node.ints("ksize"), 1))
    op = MaxPool(kernel, window_of(node, NHWC), indices="row_major")
    y, found = (NHWC.leave(b, output) for output in b.node(op, NHWC.enter(b, x)).outputs)
    area, channels = b.mul(b.size(x, 1), b.size(x, 2)), b.size(x, 3)
    pixels = b(Mod(), found, area)
    if node.flag("include_batch_in_index"):
        pixels = b.add(pixels, b.unsqueeze(b.mul(b.range(0, b.size(x, 0)), area), 1, 2, 3))
    indices = b.add(b.mul(pixels, channels), b.range(0, channels))
    return y, b.cast(indices, node.dtype("Targmax", DType.i64))


@reads("ExtractImagePatches")
def image_patches(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    from graphwright.ops.patches import ExtractImagePatches

    sizes, strides, rates = (
        tuple(NHWC.spatial(name, node.ints(name), 1)) for name in ("ksizes", "strides", "rates")
    )
    padding = node.choice("padding", "", {"VALID": "valid", "SAME": "same_upper"})
    op = ExtractImagePatches(sizes, strides, rates, padding)
    return NHWC.leave(b, b(op, NHWC.enter(b, x)))


@reads("DepthwiseConv2dNativeBackpropInput")
def depthwise_transpose(
    b: Builder, node: TfNode, shape: Tensor, filter_: Tensor, x: Tensor
) -> Tensor:
    layout, channels = layout_of(node, 2), filter_.dims[2]
    if not isinstance(channels, int):
        raise Unsupported("the number of its channels must be known")
    weights = b.transpose(b.reshape(filter_, [b.sizes(filter_, 0, 2), 1, -1]), [3, 2, 0, 1])
    sizes = b.gather(b.vector(shape), [1, 2] if layout.channels_last else [2, 3])
    op = ConvTranspose(window_of(node, layout), channels)
    return layout.leave(b, b(op, layout.enter(b, x), weights, None, sizes))
