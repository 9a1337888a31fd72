"""Pooling."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.pooling import MaxPool
from graphwright.rewrite import Replacement


@workaround(
    MaxPool,
    fault="Gets MaxPool's automatic padding wrong on dynamic shapes",
    remedy="A Pad before the layer, and corrected indices",
    when="The indices are an output",
)
def auto_padded_indices(b: Patcher, op: MaxPool, x: Tensor) -> Replacement:
    return op.on_padded_input(b, x) if op.indices and op.window.auto_pad != "explicit" else None
