"""Convolutions and products that the plugin runs in int8."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.formats.ir.workarounds.folding import is_fed
from graphwright.formats.ir.workarounds.int8_mode import (
    SEARCH_LIMIT,
    in_floats,
    passes_scaled_levels,
    quantizers,
)
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

if TYPE_CHECKING:
    from graphwright.ops.convolution import Conv, ConvTranspose
    from graphwright.ops.support.windows import Window


_WIDEST_CHAINED = 256  # the most rows or columns of weights that the plugin joins in one kernel


@workaround(
    *("Conv", "ConvTranspose", "MatMul"),
    fault="Loses or misplaces the scale of an int8 layer that has no bias, on dynamic shapes",
    remedy="A Maximum with the lowest float, which keeps the scale with its layer",
    when="The result may be read twice or reshaped before it is quantised again",
)
def wandering_scale(b: Patcher, op: Op, x: Tensor, weights: Tensor, *bias: Tensor) -> Replacement:
    if any(bias) or not quantizers(x) or is_fed(weights):
        return None
    reached = downstream(b.root.output, _passes_scale, SEARCH_LIMIT)
    return None if all(map(_keeps_scale, reached)) else in_floats(b, b(op, x, weights))


def _keeps_scale(x: Tensor) -> bool:
    """An op that is not listed may become layers that read `x` twice, as a norm does."""
    if sum(x.consumers.values()) > 1 or is_a(x.op, "Reshaping"):
        return False
    ends = "FakeQuantize", "Add", "Result"
    return all(_passes_scale(user) or is_a(user.op, *ends) for user in x.consumers)


def _passes_scale(node: Node) -> bool:
    return is_a(node.op, "Clamp") or passes_scaled_levels(node)


@workaround(
    "MatMul",
    fault="Joins small int8 products in one kernel, which can give garbage",
    remedy="A Maximum of the first product with itself, which ends the kernel",
    when="Two static products of matrices follow each other, and are at most 256 wide",
)
def chained_int8_products(b: Patcher, op: Op, x: Tensor, weights: Tensor) -> Replacement:
    if not _is_chainable(b.root):
        return None
    reached = downstream(b.root.output, _joins_products, SEARCH_LIMIT)
    is_chained = any(_is_chainable(user) for y in reached for user in y.consumers)
    return unfused(b, b(op, x, weights)) if is_chained else None


def _is_chainable(node: Node) -> bool:
    if not is_a(node.op, "MatMul"):
        return False
    x, weights = node.inputs
    rows, sizes = x.fact.static_shape, weights.fact.static_shape
    if rows is None or sizes is None or len(rows) > 2 or max(sizes) > _WIDEST_CHAINED:
        return False
    return bool(quantizers(x)) and not is_fed(weights)


def _joins_products(node: Node) -> bool:
    return is_a(node.op, "Elementwise", "PRelu", "FakeQuantize", "Softmax")


@workaround(
    "MatMul",
    fault="Gives the int8 product of a vector one axis too many",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="A quantised vector is multiplied by weights",
)
def int8_vector_product(b: Patcher, op: Op, x: Tensor, weights: Tensor) -> Replacement:
    if len(x.shape or ()) != 1 or not quantizers(x) or is_fed(weights):
        return None
    return b.become(op, in_floats(b, x), weights)


@workaround(
    "Conv",
    fault="Fails on, or miscomputes, a depthwise int8 convolution with a channel multiplier",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="Its shape is dynamic",
)
def int8_channel_multiplier(
    b: Patcher, op: Conv, x: Tensor, weights: Tensor, *bias: Tensor
) -> Replacement:
    filters, depth, *_ = weights.dims
    multiplies = depth == 1 and op.groups not in (1, filters)
    if not multiplies or x.fact.static_shape is not None or not quantizers(x):
        return None
    return b.become(op, in_floats(b, x), weights, *bias)


@workaround(
    "Conv",
    fault="Miscomputes a dilated int8 convolution whose taps all fall beside the input",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="An axis may be shorter than the dilation, and lie between two taps of the first window",
)
def int8_taps_beside_input(
    b: Patcher, op: Conv, x: Tensor, weights: Tensor, *bias: Tensor
) -> Replacement:
    if not op.window.is_dilated or x.shape is None or not quantizers(x):
        return None
    if not any(_may_straddle(op.window, axis, x, weights) for axis in range(op.window.rank)):
        return None
    return b.become(op, in_floats(b, x), weights, *bias)


def _may_straddle(window: Window, axis: int, x: Tensor, weights: Tensor) -> bool:
    size, taps, dilation = x.dims[2 + axis], weights.dims[2 + axis], window.dilations[axis]
    if taps == 1 or dilation == 1 or dims.at_least(size, dilation):
        return False
    if window.auto_pad != "explicit":
        return dims.mod(taps, 2) != 1  # else the middle tap is always inside
    first_tap = -window.before[axis] % dilation
    return first_tap > 0 and not dims.at_least(size, first_tap + 1)


@workaround(
    "Conv",
    fault="Cannot compile an int8 convolution whose weights are unsigned and have no zero point",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="Always",
)
def unsigned_filter(b: Patcher, op: Op, x: Tensor, weights: Tensor, *bias: Tensor) -> Replacement:
    casts = (y for y in upstream(weights, passes_scaled_levels) if is_a(y.op, "Convert"))
    if not quantizers(x) or not any(y.operands[0].dtype is DType.u8 for y in casts):
        return None
    return b.become(op, in_floats(b, x), weights, *bias)


@workaround(
    "ConvTranspose",
    fault="Gets an int8 transposed convolution wrong if its weights have a zero point, and adds "
    "one channel's bias to all after a computed crop",
    remedy="A Maximum before it, so that it runs in floats, and one before its FakeQuantize",
    when="The weights have a zero point, or the crop depends on the input's sizes",
)
def int8_transposed_conv(
    b: Patcher,
    op: ConvTranspose,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    sizes: Tensor | None = None,
) -> Replacement:
    results = downstream(b.root.output, lambda node: is_a(node.op, "Elementwise"), SEARCH_LIMIT)
    if not (quantizers(x) or any(is_a(n.op, "FakeQuantize") for y in results for n in y.consumers)):
        return None
    has_zero = any(is_a(y.op, "Subtract") for y in upstream(weights, passes_scaled_levels))
    is_cropped = sizes and not is_a(op.without_sizes(b, x, weights, None, sizes).op, op.kind)
    if not (has_zero or is_cropped):
        return None
    return unfused(b, b(op, in_floats(b, x), weights, bias, sizes))
