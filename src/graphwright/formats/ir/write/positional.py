"""ReverseSequence and Roll."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.indexing import ReverseSequence, Roll
from graphwright.rewrite import Replacement


@writes(ReverseSequence)
def reverse_sequence(
    b: LayerBuilder, op: ReverseSequence, x: Tensor, lengths: Tensor
) -> Replacement:
    axes = {"batch_axis": op.batch_axis, "seq_axis": op.time_axis}
    return b.layer("ReverseSequence", 1, x, lengths, **axes)


@writes(Roll)
def roll(b: LayerBuilder, op: Roll, x: Tensor, shifts: Tensor) -> Replacement:
    return b.layer("Roll", 7, x, shifts, op.axes)
