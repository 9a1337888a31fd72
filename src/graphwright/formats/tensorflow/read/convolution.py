"""Convolutions. TensorFlow's filter layout is `[*kernel, in_channels, out_channels]`."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.layout import layout_of, window_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.support.channels_last import ImageLayout


def _layout(node: TfNode) -> ImageLayout:
    node.ignore("use_cudnn_on_gpu")
    return layout_of(node, 3 if "3D" in node.op_type else 2)


def _outputs_first(b: Builder, filter_: Tensor, rank: int) -> Tensor:
    return b.transpose(filter_, [rank + 1, rank, *range(rank)])


def _groups(channels: dims.Dim | None, depth: dims.Dim) -> int:
    """The group count. With unknown channels it is 1, and Conv constrains them to the filter's."""
    return channels // depth if isinstance(channels, int) and isinstance(depth, int) else 1


@reads("Conv2D", "Conv3D")
def conv(b: Builder, node: TfNode, x: Tensor, filter_: Tensor) -> Tensor:
    layout = _layout(node)
    x, weights = layout.enter(b, x), _outputs_first(b, filter_, layout.rank)
    groups = _groups(x.dims[1] if x.shape else None, weights.dims[1])
    return layout.leave(b, b(Conv(window_of(node, layout), groups), x, weights))


@reads("DepthwiseConv2dNative")
def depthwise(b: Builder, node: TfNode, x: Tensor, filter_: Tensor) -> Tensor:
    """The filter's last axis is the channel multiplier."""
    layout, channels = _layout(node), filter_.dims[2]
    if not isinstance(channels, int):
        raise Unsupported("the number of its channels must be known")
    weights = _outputs_first(b, b.reshape(filter_, [b.sizes(filter_, 0, 2), 1, -1]), 2)
    return layout.leave(b, b(Conv(window_of(node, layout), channels), layout.enter(b, x), weights))


@reads("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def conv_transpose(b: Builder, node: TfNode, shape: Tensor, filter_: Tensor, x: Tensor) -> Tensor:
    """`shape` is the full output shape, or only its spatial dims."""
    layout = _layout(node)
    weights, sizes, groups = _outputs_first(b, filter_, layout.rank), b.vector(shape), 1
    if sizes.shape != (layout.rank,):
        entries = sizes.fact.entries
        channels = entries[-1 if layout.channels_last else 1] if entries else None
        groups, first = _groups(channels, weights.dims[1]), 1 if layout.channels_last else 2
        sizes = b.slice(sizes, 0, first, first + layout.rank)
    y = b(ConvTranspose(window_of(node, layout), groups), layout.enter(b, x), weights, None, sizes)
    return layout.leave(b, y)
