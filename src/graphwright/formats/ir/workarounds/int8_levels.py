"""Layers that the plugin wrongly applies to integer levels, and not to their values."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.folding import is_fed
from graphwright.formats.ir.workarounds.int8_mode import (
    SEARCH_LIMIT,
    in_floats,
    is_shift,
    passes_shifted_levels,
)
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import downstream
from graphwright.ops.activations import Clamp, HardSigmoid
from graphwright.ops.builder import axes_of
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.slicing import Pad
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    *("FakeQuantize", "Convert"),
    fault="Pads, clamps, averages and normalises the integer levels, as if they were the values. "
    "It misapplies their scale after an extremum over axis 1, and takes a constant term for a "
    "whole zero point",
    remedy="A Maximum with the lowest float, which ends the integer layers before that one",
    when="Quantised values reach a Clamp, a norm, such an extremum, some Pads and average pools, "
    "or a padded SpaceToBatch; or they reach a convolution or product after a constant term",
)
def levels_as_values(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    if not ends and not (x.dtype in (DType.i8, DType.u8) and b.root.output.dtype.is_float):
        return None
    reached = list(downstream(b.root.output, passes_shifted_levels, SEARCH_LIMIT))
    sums = (y for y in reached if is_shift(y.producer) and not _has_zero_point(y))
    shifted = {y for start in sums for y in downstream(start, passes_shifted_levels, SEARCH_LIMIT)}
    starts_at_zero = bool(ends and ends[2].weight and not ends[2].weight.array().any())
    zero_is_level_0 = starts_at_zero and not shifted and not any(map(_is_made_signed, reached))
    exposed = [
        (y, user)
        for y in reached
        for user in y.consumers
        if _needs_values(user, y)
        or (_misplaces_zero(user) and not zero_is_level_0)
        or (y in shifted and is_a(user.op, "Convolution", "MatMul"))
    ]
    if not exposed or not is_fed(x):
        return None
    if not ends and not any(is_a(node.op, "FakeQuantize") for node in b.model.graph.walk()):
        return None  # the plugin is not in its int8 mode
    copies = {y: in_floats(b, y) for y in dict(exposed)}
    for y, user in exposed:
        user.rewire([copies[y] if operand is y else operand for operand in user.inputs])
    return b.root.outputs


def _has_zero_point(x: Tensor) -> bool:
    """Is it a cast of integers, shifted by a whole number of levels?"""
    levels, zero = x.operands
    is_cast = is_a(levels.op, "Convert") and levels.operands[0].dtype.is_integer
    return is_cast and not (zero.weight and (zero.weight.array() % 1).any())


def _is_made_signed(x: Tensor) -> bool:
    """The plugin shifts the levels of a product's second operand to i8."""
    return any(is_a(user.op, "MatMul") and user.inputs[1] is x for user in x.consumers)


def _needs_values(node: Node, x: Tensor) -> bool:
    """A Divide of `x` may be the end of a norm that the plugin fuses."""
    is_norm = is_a(node.op, "Divide") and not node.inputs[1].weight
    is_filled = _is_constant_pad(node) and any(v and v.fact.scalar != 0 for v in node.inputs[3:])
    is_wrong = is_norm or is_filled or is_a(node.op, "Normalization") or _is_clamp(node.op)
    return node.inputs[0] is x and (
        is_wrong or _is_extremum_of_channels(node) or _is_unrounded_average(node)
    )


def _is_clamp(op: Op) -> bool:
    """`hard-sigmoid-with-zero` makes a Clamp too."""
    return isinstance(op, Clamp) or (isinstance(op, HardSigmoid) and 0 in (op.alpha, op.beta))


def _is_unrounded_average(node: Node) -> bool:
    """The plugin rounds an average to whole levels, even if the source keeps its fractions."""
    if not is_a(node.op, "AveragePool"):
        return False
    moved = downstream(node.output, lambda user: is_a(user.op, "Rearrangement"), SEARCH_LIMIT)
    users = (user for y in moved for user in y.consumers)
    return not all(is_a(user.op, "Rearrangement", "FakeQuantize", "Result") for user in users)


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
