"""Concats of the parts of one tensor, which OpenVINO fuses with too few checks."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.graph import Tensor
from graphwright.ops.slicing import Concat, Slice, Split
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


def _are_parts(parts: Sequence[Tensor]) -> bool:
    """Are they cut from one tensor? OpenVINO makes a Split of its Slices."""
    are_cut = len(parts) > 1 and all(isinstance(part.op, Split | Slice) for part in parts)
    return are_cut and len({part.operands[0] for part in parts}) == 1


@workaround(
    Concat,
    fault="Makes one grouped convolution of those on a Split's parts, in any order and on any axis",
    remedy="A Maximum of the first result with itself",
    when="Unless each part is taken once, in order, and both axes are the channels",
)
def convolutions_of_parts(b: Patcher, op: Concat, *inputs: Tensor) -> Replacement:
    if not all(is_a(y.op, "Conv") for y in inputs):
        return None
    if not _are_parts(parts := [y.operands[0] for y in inputs]):
        return None
    split = parts[0].producer
    if isinstance(split.op, Split) and split.op.axis == op.axis == 1 and parts == split.outputs:
        return None
    return b.become(op, unfused(b, inputs[0]), *inputs[1:])


@workaround(
    Concat,
    fault="Takes a Concat that repeats a Split's parts for a Resize, whatever their axis and size",
    remedy="A Maximum of the first part with itself",
    when="A part is repeated, at rank 4 or 5",
)
def repeated_parts(b: Patcher, op: Concat, first: Tensor, *others: Tensor) -> Replacement:
    if len(first.shape or ()) not in (4, 5) or not _are_parts(parts := [first, *others]):
        return None
    if len(set(parts)) == len(parts):
        return None
    return b.become(op, unfused(b, first), *others)
