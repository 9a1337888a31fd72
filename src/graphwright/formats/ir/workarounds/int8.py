"""Faults of the plugin's int8 mode, which moves each dequantisation down past later layers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.formats.ir.workarounds.folding import is_fed
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops.builder import axes_of
from graphwright.ops.elementwise import Maximum
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.slicing import Pad
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

if TYPE_CHECKING:
    from graphwright.ops.convolution import Conv, ConvTranspose
    from graphwright.ops.support.windows import Window

_PASSED = (
    *("Rearrangement", "Relu", "PRelu", "LeakyRelu", "Pool", "Resize", "DepthToSpace"),
    *("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum", "SpaceToBatch", "BatchToSpace"),
)
_SEARCH_LIMIT = 24  # tensors
_WIDEST_CHAINED = 256  # the most rows or columns of weights that the plugin joins in one kernel


def _in_floats(b: Patcher, x: Tensor) -> Tensor:
    """A copy that no dequantisation moves past, as it would past a PReLU."""
    return b.sealed(Maximum(), *b.alike(x, float(np.finfo(x.dtype.numpy).min)))


def _passes_levels(node: Node) -> bool:
    return is_a(node.op, *_PASSED) and node.outputs[0].dtype.is_float


def _passes_scaled_levels(node: Node) -> bool:
    is_scale = is_a(node.op, "Multiply", "Divide") and any(x.weight for x in node.inputs)
    return is_scale or _passes_levels(node)


def _passes_shifted_levels(node: Node) -> bool:
    """After a cast of 8-bit integers, the plugin takes such arithmetic for a dequantisation."""
    is_shift = is_a(node.op, "Add", "Subtract") and any(x.weight for x in node.inputs)
    return is_shift or _passes_scaled_levels(node)


def _quantizers(x: Tensor) -> list[Node]:
    """The FakeQuantize nodes whose levels may reach the tensor as integers."""
    sources = upstream(x, _passes_levels, _SEARCH_LIMIT)
    return [y.producer for y in sources if is_a(y.op, "FakeQuantize")]


@workaround(
    *("FakeQuantize", "Convert"),
    fault="Pads, clamps and normalises the integer levels, as if they were the values, and "
    "misapplies their scale after an extremum over axis 1",
    remedy="A Maximum with the lowest float, which ends the integer layers before that one",
    when="A Clamp, a norm, such an extremum, some Pads, or a padded average or SpaceToBatch read "
    "quantised values",
)
def levels_as_values(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    if not ends and not (x.dtype in (DType.i8, DType.u8) and b.root.output.dtype.is_float):
        return None
    passes = _passes_scaled_levels if ends else _passes_shifted_levels
    reached = list(downstream(b.root.output, passes, _SEARCH_LIMIT))
    starts_at_zero = bool(ends and ends[2].weight and not ends[2].weight.array().any())
    zero_is_level_0 = starts_at_zero and not any(map(_is_made_signed, reached))
    exposed = [
        (y, user)
        for y in reached
        for user in y.consumers
        if _needs_values(user, y) or (_misplaces_zero(user) and not zero_is_level_0)
    ]
    if not exposed or not is_fed(x):
        return None
    if not ends and not any(is_a(node.op, "FakeQuantize") for node in b.model.graph.walk()):
        return None  # the plugin is not in its int8 mode
    copies = {y: _in_floats(b, y) for y in dict(exposed)}
    for y, user in exposed:
        user.rewire([copies[y] if operand is y else operand for operand in user.inputs])
    return b.root.outputs


def _is_made_signed(x: Tensor) -> bool:
    """The plugin shifts the levels of a product's second operand to i8."""
    return any(is_a(user.op, "MatMul") and user.inputs[1] is x for user in x.consumers)


def _needs_values(node: Node, x: Tensor) -> bool:
    """A Divide of `x` may be the end of a norm that the plugin fuses."""
    is_norm = is_a(node.op, "Divide") and not node.inputs[1].weight
    is_filled = _is_constant_pad(node) and any(v and v.fact.scalar != 0 for v in node.inputs[3:])
    is_wrong = is_norm or is_filled or is_a(node.op, "Clamp", "Normalization")
    return node.inputs[0] is x and (is_wrong or _is_extremum_of_channels(node))


def _is_extremum_of_channels(node: Node) -> bool:
    """The plugin would fuse the dequantisation to it, and get part of the batch wrong."""
    if not isinstance(node.op, ReduceMax | ReduceMin):
        return False
    x = node.inputs[0]
    return len(x.shape or ()) > 2 and 1 in axes_of(x, node.op.axes)


def _is_constant_pad(node: Node) -> bool:
    return isinstance(node.op, Pad) and node.op.mode == "constant"


def _misplaces_zero(node: Node) -> bool:
    """Does it pad with level 0, where it should take the zero point?"""
    op = node.op
    if _is_constant_pad(node):
        sizes = zip(node.inputs[0].dims, node.output.dims, strict=True)
        return any(old == 1 != new for old, new in sizes)
    if is_a(op, "SpaceToBatch"):
        return any(pads.fact.scalar != 0 for pads in node.inputs[1:])
    return is_a(op, "AveragePool") and op.count_pads and op.window.is_padded  # type: ignore[attr-defined]


@workaround(
    *("Conv", "ConvTranspose", "MatMul"),
    fault="Loses or misplaces the scale of an int8 layer that has no bias, on dynamic shapes",
    remedy="A Maximum with the lowest float, which keeps the scale with its layer",
    when="The result may be read twice or reshaped before it is quantised again",
)
def wandering_scale(b: Patcher, op: Op, x: Tensor, weights: Tensor, *bias: Tensor) -> Replacement:
    if any(bias) or not _quantizers(x) or is_fed(weights):
        return None
    reached = downstream(b.root.output, _passes_scale, _SEARCH_LIMIT)
    return None if all(map(_keeps_scale, reached)) else _in_floats(b, b(op, x, weights))


def _keeps_scale(x: Tensor) -> bool:
    """An op that is not listed may become layers that read `x` twice, as a norm does."""
    if sum(x.consumers.values()) > 1 or is_a(x.op, "Reshaping"):
        return False
    ends = "FakeQuantize", "Add", "Result"
    return all(_passes_scale(user) or is_a(user.op, *ends) for user in x.consumers)


def _passes_scale(node: Node) -> bool:
    return is_a(node.op, "Clamp") or _passes_scaled_levels(node)


@workaround(
    "MatMul",
    fault="Joins small int8 products in one kernel, which can give garbage",
    remedy="A Maximum of the first product with itself, which ends the kernel",
    when="Two static products of matrices follow each other, and are at most 256 wide",
)
def chained_int8_products(b: Patcher, op: Op, x: Tensor, weights: Tensor) -> Replacement:
    if not _is_chainable(b.root):
        return None
    reached = downstream(b.root.output, _joins_products, _SEARCH_LIMIT)
    is_chained = any(_is_chainable(user) for y in reached for user in y.consumers)
    return unfused(b, b(op, x, weights)) if is_chained else None


def _is_chainable(node: Node) -> bool:
    if not is_a(node.op, "MatMul"):
        return False
    x, weights = node.inputs
    rows, sizes = x.fact.static_shape, weights.fact.static_shape
    if rows is None or sizes is None or len(rows) > 2 or max(sizes) > _WIDEST_CHAINED:
        return False
    return bool(_quantizers(x)) and not is_fed(weights)


def _joins_products(node: Node) -> bool:
    return is_a(node.op, "Elementwise", "PRelu", "FakeQuantize", "Softmax")


@workaround(
    "MatMul",
    fault="Gives the int8 product of a vector one axis too many",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="A quantised vector is multiplied by weights",
)
def int8_vector_product(b: Patcher, op: Op, x: Tensor, weights: Tensor) -> Replacement:
    if len(x.shape or ()) != 1 or not _quantizers(x) or is_fed(weights):
        return None
    return b.become(op, _in_floats(b, x), weights)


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
    if not multiplies or x.fact.static_shape is not None or not _quantizers(x):
        return None
    return b.become(op, _in_floats(b, x), weights, *bias)


@workaround(
    "Conv",
    fault="Miscomputes a dilated int8 convolution whose taps all fall beside the input",
    remedy="A Maximum with the lowest float, so that it runs in floats",
    when="An axis may be shorter than the dilation, and lie between two taps of the first window",
)
def int8_taps_beside_input(
    b: Patcher, op: Conv, x: Tensor, weights: Tensor, *bias: Tensor
) -> Replacement:
    if not op.window.is_dilated or x.shape is None or not _quantizers(x):
        return None
    if not any(_may_straddle(op.window, axis, x, weights) for axis in range(op.window.rank)):
        return None
    return b.become(op, _in_floats(b, x), weights, *bias)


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
    casts = (y for y in upstream(weights, _passes_scaled_levels) if is_a(y.op, "Convert"))
    if not _quantizers(x) or not any(y.operands[0].dtype is DType.u8 for y in casts):
        return None
    return b.become(op, _in_floats(b, x), weights, *bias)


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
    results = downstream(b.root.output, lambda node: is_a(node.op, "Elementwise"), _SEARCH_LIMIT)
    if not (
        _quantizers(x) or any(is_a(n.op, "FakeQuantize") for y in results for n in y.consumers)
    ):
        return None
    has_zero = any(is_a(y.op, "Subtract") for y in upstream(weights, _passes_scaled_levels))
    is_cropped = sizes and not is_a(op.without_sizes(b, x, weights, None, sizes).op, op.kind)
    if not (has_zero or is_cropped):
        return None
    return unfused(b, b(op, _in_floats(b, x), weights, bias, sizes))


@workaround(
    "FakeQuantize",
    fault="Moves a FakeQuantize before a Transpose of levels, which keeps its old integer type",
    remedy="A Maximum with the lowest float, so that the FakeQuantize stays",
    when="Quantised values are transposed, and then quantised to other levels",
)
def requantized_transpose(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    moved = upstream(x, _moves_one_tensor, _SEARCH_LIMIT)
    if not any(is_a(y.op, "Transpose") and _quantizers(y) for y in moved):
        return None
    return b.become(op, _in_floats(b, x), *ends)


def _moves_one_tensor(node: Node) -> bool:
    return is_a(node.op, "Rearrangement", "DepthToSpace") and not is_a(node.op, "Concat")


@workaround(
    "FakeQuantize",
    fault="Fuses a cast of 16-bit integers into a FakeQuantize, which cannot read them",
    remedy="A Maximum with the lowest float between the two",
    when="Values of 16 bits are quantised again, to 8 bits",
)
def requantized_16_bits(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    casts = (y for y in upstream(x, _passes_shifted_levels, _SEARCH_LIMIT) if is_a(y.op, "Convert"))
    if not any(y.operands[0].dtype in (DType.i16, DType.u16) for y in casts):
        return None
    return b.become(op, _in_floats(b, x), *ends)


@workaround(
    "Concat",
    fault="Gives the quantised inputs of a Concat one range, so that the finer ones lose levels",
    remedy="A warning",
    when="Their ranges differ",
)
def concat_of_other_ranges(b: Patcher, op: Op, *inputs: Tensor) -> None:
    if not inputs[0].dtype.is_float or not all(found := [*map(_quantizers, inputs)]):
        return
    ranges = {
        tuple(end.fact.values for end in node.inputs[3:]) for nodes in found for node in nodes
    }
    if len(ranges) > 1:
        b.warn("OpenVINO may quantise all inputs to their widest range, which costs a few percent")
