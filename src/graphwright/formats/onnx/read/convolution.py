"""Convolutions."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.support.windows import Window, as_ints, onnx_window, per_axis


def read_window(node: OnnxNode, rank: int) -> Window:
    """The window from `strides`, `dilations`, `pads` and `auto_pad`, for `rank` spatial axes."""
    lists = (node.ints(name, ()) for name in ("pads", "strides", "dilations"))
    return onnx_window(rank, node.string("auto_pad", ""), *lists)


def read_conv(node: OnnxNode, x: Tensor, weights: Tensor) -> Conv:
    """A Conv op from the attributes that all convolutions share."""
    kernel = node.ints("kernel_shape", ())
    if kernel and weights.shape is not None:
        actual = weights.shape[2:]
        if len(kernel) != len(actual) or any(map(dims.differ, kernel, actual)):
            raise InvalidModel(
                f"kernel_shape is {list(kernel)}, but the weights are {weights.fact}"
            )
    rank = len(kernel) or (weights if x.shape is None else x).rank - 2
    return Conv(read_window(node, rank), node.int("group", 1))


@reads("Conv")
def conv(
    b: Builder, node: OnnxNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    return b(read_conv(node, x, weights), x, weights, bias)


@reads("ConvTranspose")
def conv_transpose(
    b: Builder, node: OnnxNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    forward = read_conv(node, x, weights)
    window, rank = forward.window, forward.window.rank
    extension = per_axis("output_padding", node.ints("output_padding", ()), rank, least=0)
    sizes = None
    if output_shape := node.ints("output_shape", ()):
        sizes = b.vector(output_shape[2:] if len(output_shape) == rank + 2 else output_shape)
        if window.auto_pad == "explicit":
            window = window.with_pads().replace(auto_pad="same_lower")
    elif window.auto_pad != "explicit":
        axes = zip(window.spans(weights.dims[2:]), extension, window.strides, strict=True)
        before, after = map(as_ints, window.halves([span + e - stride for span, e, stride in axes]))
        if before is None or after is None:
            raise Unsupported("auto_pad needs a kernel whose size is known before the model runs")
        window = window.with_pads(before, after)
    return b(ConvTranspose(window, forward.groups, extension), x, weights, bias, sizes)
