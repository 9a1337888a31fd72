"""Convolutions, and the conversions between an image and its patches."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Literal

from graphwright.errors import Unsupported
from graphwright.formats.pytorch.images import Batch, Setting, each_axis, in_ranks, window_of
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.convolution import Conv, Convolution, ConvTranspose
from graphwright.ops.support.windows import flat_channels


@reads(*in_ranks("conv{}d"), "_convolution_mode")
def conv(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Setting = 1,
    padding: Setting | Literal["valid", "same"] = 0,
    dilation: Setting = 1,
    groups: int = 1,
) -> Tensor:
    window = window_of(
        weight.rank - 2, stride, 0 if isinstance(padding, str) else padding, dilation
    )
    if padding == "same":
        window = window.replace(auto_pad="same_upper")
        window = window.explicit(x.dims[-window.rank :], weight.dims[2:]) or window
    return _convolved(b, node, Conv(window, groups), x, weight, bias)


@reads(*in_ranks("conv_transpose{}d"))
def conv_transpose(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Setting = 1,
    padding: Setting = 0,
    output_padding: Size | Sequence[Size] = 0,
    groups: int = 1,
    dilation: Setting = 1,
) -> Tensor:
    """An output padding that is computed, as for an `output_size`, is cut from the largest one."""
    window = window_of(weight.rank - 2, stride, padding, dilation)
    wanted = each_axis(output_padding, window.rank)
    extension = tuple(
        amount if isinstance(amount, int) else max(steps) - 1
        for amount, *steps in zip(wanted, window.strides, window.dilations, strict=True)
    )
    op = ConvTranspose(window, groups, extension if any(extension) else ())
    y = _convolved(b, node, op, x, weight, bias)
    for axis, amount in enumerate(wanted, -window.rank):
        if isinstance(amount, Tensor):
            y = b.slice(y, axis, 0, b.add(b.sub(b.size(y, axis), extension[axis]), amount))
    return y


@reads("convolution", "_convolution", "convolution_overrideable")
def convolution(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Setting,
    padding: Setting,
    dilation: Setting,
    transposed: bool,
    output_padding: Size | Sequence[Size],
    groups: int,
    benchmark: bool = False,
    deterministic: bool = False,
    cudnn_enabled: bool = False,
    allow_tf32: bool = False,
) -> Tensor:
    operands = b, node, x, weight, bias
    if transposed:
        return conv_transpose(*operands, stride, padding, output_padding, groups, dilation)
    return conv(*operands, stride, padding, dilation, groups)


@reads("conv_tbc")
def time_first_conv(
    b: Builder, node: TorchNode, x: Tensor, weight: Tensor, bias: Tensor, pad: int = 0
) -> Tensor:
    x, weight = b.transpose(x, (1, 2, 0)), b.transpose(weight, (2, 1, 0))
    return b.transpose(conv(b, node, x, weight, bias, padding=pad), (2, 0, 1))


def _convolved(
    b: Builder, node: TorchNode, op: Convolution, x: Tensor, *parameters: Tensor | None
) -> Tensor:
    batch, dtype = Batch(b, x, op.window.rank + 2), node.result_type
    if not dtype.is_float:
        raise Unsupported(f"it convolves {dtype}, and the runtimes convolve only floats")
    return batch.remove(b(op, *(y and b.cast(y, dtype) for y in (batch.add(x), *parameters))))


@reads("im2col")
def image_to_columns(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    kernel_size: Setting,
    dilation: Setting,
    padding: Setting,
    stride: Setting,
) -> Tensor:
    batch, kernel = Batch(b, x, 4), each_axis(kernel_size, 2)
    window, x = window_of(2, stride, padding, dilation), batch.add(x)
    if window.is_padded:
        x = window.padded(b, x, kernel)
    reach = b.mul(b.sub(b.vector(kernel), 1), b.vector(window.dilations))
    last = b.div(b.sub(b.sub(b.sizes(x, 2), 1), reach), b.vector(window.strides))
    rows, columns = window.places(b, b.vector(kernel), b.add(last, 1))
    patches = b.gather(flat_channels(b, x), b.add(b.mul(rows, b.size(x, 3)), columns), 2)
    depth = b.mul(b.size(x, 1), prod(kernel))
    return batch.remove(b.reshape(patches, [b.size(x, 0), depth, b.size(rows, 1)]))


@reads("col2im")
def columns_to_image(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    output_size: Sequence[Size],
    kernel_size: Setting,
    dilation: Setting,
    padding: Setting,
    stride: Setting,
) -> Tensor:
    from graphwright.ops.patches import Col2Im

    batch, op = Batch(b, x, 3), Col2Im(window_of(2, stride, padding, dilation))
    sizes, kernel = b.vector(each_axis(output_size, 2)), b.vector(each_axis(kernel_size, 2))
    return batch.remove(b(op, batch.add(x), sizes, kernel))
