"""Rotary embeddings, which the plugin runs as one kernel."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.graph import Tensor
from graphwright.ops.attention import RotaryEmbedding
from graphwright.rewrite import Replacement


@workaround(
    RotaryEmbedding,
    fault="Takes a Transpose into its kernel for interleaved rotary embeddings, and then crashes",
    remedy="A PReLU of slope 1 before each input, so that the kernel takes in no other layer",
    when="The pairs are adjacent elements",
)
def interleaved_rotation(b: Patcher, op: RotaryEmbedding, *inputs: Tensor) -> Replacement:
    if not op.interleaved or b.is_own(inputs[0]):
        return None
    return b.become(op, *(barrier(b, x) for x in inputs))
