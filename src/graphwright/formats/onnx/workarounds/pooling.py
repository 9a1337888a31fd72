"""Pooling."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.workarounds.barrier import barrier
from graphwright.formats.onnx.workarounds.quantization import has_levels
from graphwright.graph import Tensor
from graphwright.rewrite import Replacement

if TYPE_CHECKING:
    from graphwright.ops.pooling import AveragePool


@workaround(
    "AveragePool",
    fault="Counts the overhang of `ceil_mode` as padding in an int8 average pool",
    remedy="A pool that counts no padding, if it has none. Else two negations of its input, so "
    "that it runs in floats",
    when="A pool of quantised values rounds its size up, and counts its padding",
)
def int8_overhang(b: Patcher, op: AveragePool, x: Tensor) -> Replacement:
    if not op.count_pads or not op.overhang.is_padded or not has_levels(x):
        return None
    if op.window.is_padded:
        return b.become(op, barrier(b, x))
    return b.become(op.replace(count_pads=False), x)
