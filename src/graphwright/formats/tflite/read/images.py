"""Convolutions, pools and resizing. Images are channels-last."""

from __future__ import annotations

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.formats.tflite.quantization import transposed_weights, unless_zero
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.pooling import AveragePool, MaxPool
from graphwright.ops.resize import Coordinates
from graphwright.ops.support.channels_last import NHWC, ImageLayout
from graphwright.ops.support.image_resize import resize_bilinear, resize_nearest, rounding_agrees
from graphwright.ops.support.windows import AutoPad, Window

_PADDINGS: dict[str, AutoPad] = {"SAME": "same_upper", "VALID": "explicit"}
_NDHWC = ImageLayout(3)
_PIXEL = 1 << 16  # the nearest-neighbour kernel for 8 bits counts in such fractions of a pixel
_TYPICAL_SIZE = 1 << 11  # dynamic sizes are taken to give no longer a result


def _window(node: LiteNode, axes: str = "hw") -> Window:
    strides = [node.int(f"stride_{axis}", 0) for axis in axes]
    dilations = [node.int(f"dilation_{axis}_factor", 1) for axis in axes]
    padding = node.choice("padding", "SAME", _PADDINGS)
    return Window.of(len(axes), strides, dilations, auto_pad=padding)


def _groups(node: LiteNode, x: Tensor, depth: object, otherwise: int = 1) -> int:
    """Where inference has only a symbol for the channels, the file may have their number."""
    channels, declared = x.dims[-1], node.call.inputs[0]
    if not isinstance(channels, int) and declared and declared.dims:
        channels = declared.dims[-1] or channels
    return channels // depth if isinstance(channels, int) and isinstance(depth, int) else otherwise


@reads("CONV_2D")
def conv(
    b: Builder, node: LiteNode, x: Tensor, filter_: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The filter is [outputs, height, width, inputs / groups]."""
    weights = transposed_weights(b, filter_, (0, 3, 1, 2))
    op = Conv(_window(node), _groups(node, x, weights.dims[1]))
    return NHWC.leave(b, node.activated(b, b(op, NHWC.enter(b, x), weights, unless_zero(bias))))


@reads("DEPTHWISE_CONV_2D")
def depthwise(
    b: Builder, node: LiteNode, x: Tensor, filter_: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The filter is [1, height, width, outputs]. The shapes outrank `depth_multiplier`."""
    weights = transposed_weights(b, filter_, (3, 0, 1, 2))
    outputs, multiplier = weights.dims[0], max(node.int("depth_multiplier", 1), 1)
    groups = _groups(node, x, 1, outputs // multiplier if isinstance(outputs, int) else 1)
    op = Conv(_window(node), groups)
    return NHWC.leave(b, node.activated(b, b(op, NHWC.enter(b, x), weights, unless_zero(bias))))


@reads("CONV_3D")
def conv_3d(
    b: Builder, node: LiteNode, x: Tensor, filter_: Tensor, bias: Tensor | None = None
) -> Tensor:
    weights = transposed_weights(b, filter_, (4, 3, 0, 1, 2))
    y = b(Conv(_window(node, "dhw")), _NDHWC.enter(b, x), weights, unless_zero(bias))
    return _NDHWC.leave(b, node.activated(b, y))


@reads("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")
def transposed_conv(
    b: Builder,
    node: LiteNode,
    shape: Tensor,
    filter_: Tensor,
    x: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    is_2d = node.op_type == "TRANSPOSE_CONV"
    layout, window = (NHWC, _window(node)) if is_2d else (_NDHWC, _window(node, "dhw"))
    weights = transposed_weights(b, filter_, (3, 0, 1, 2) if is_2d else (4, 3, 0, 1, 2))
    sizes = b.slice(b.vector(shape), 0, 1, 1 + layout.rank)
    y = b(ConvTranspose(window), layout.enter(b, x), weights, unless_zero(bias), sizes)
    return layout.leave(b, node.activated(b, y))


@reads("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def pool(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    kernel = node.int("filter_height", 0), node.int("filter_width", 0)
    op = (MaxPool if node.op_type == "MAX_POOL_2D" else AveragePool)(kernel, _window(node))
    x = NHWC.enter(b, x)
    y = b(Sqrt(), b(op, b.mul(x, x))) if node.op_type == "L2_POOL_2D" else b(op, x)
    return NHWC.leave(b, node.activated(b, y))


@reads("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(b: Builder, node: LiteNode, x: Tensor, size: Tensor) -> Tensor:
    corners, centres = node.flag("align_corners"), node.flag("half_pixel_centers")
    if corners and centres:
        raise InvalidModel("align_corners and half_pixel_centers exclude each other")
    mode: Coordinates = "half_pixel" if centres else "align_corners" if corners else "asymmetric"
    if node.op_type == "RESIZE_BILINEAR":
        return resize_bilinear(b, x, size, mode)
    if mode == "asymmetric" and node.result_type.bits == 8:
        return _nearest_in_fixed_point(b, x, b.vector(size))
    return resize_nearest(b, x, size, mode)


def _nearest_in_fixed_point(b: Builder, x: Tensor, size: Tensor) -> Tensor:
    """The kernel rounds its step up, so near a boundary it reads another pixel than floats do."""
    sizes = list(zip(x.dims[1:3], size.fact.entries or (), strict=False))
    if sizes and all(_step_is_fine(old, new) for old, new in sizes):
        return resize_nearest(b, x, size, "asymmetric")
    for axis in (1, 2):
        old, new = b.size(x, axis), b.gather(size, axis - 1)
        step = b.add(b.div(b.mul(old, _PIXEL), new), 1)
        pixels = b.div(b.mul(b.range(0, new), step), _PIXEL)
        x = b.gather(x, b.minimum(pixels, b.sub(old, 1)), axis)
    return x


def _step_is_fine(old: dims.Dim, new: dims.Dim) -> bool:
    """Whether the rounded step picks the same pixels as the exact one, and as floats do."""
    if not rounding_agrees("asymmetric", old, new):
        return False
    if not isinstance(old, int) or not isinstance(new, int):
        factor = dims.exact_quotient(new, old)
        return isinstance(factor, int) and factor * _TYPICAL_SIZE <= _PIXEL
    places = np.arange(new)
    return np.array_equal(places * (old * _PIXEL // new + 1) // _PIXEL, places * old // new)
