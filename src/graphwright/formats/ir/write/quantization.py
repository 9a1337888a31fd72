"""Quantisation. IR has only FakeQuantize and FakeConvert, so the other ops are decomposed."""

from __future__ import annotations

from graphwright.formats.exporting.marks import marked
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Origin, Tensor
from graphwright.ops.quantization import DynamicFakeQuantize, FakeConvert, FakeQuantize
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.rewrite import Replacement


@writes(FakeQuantize)
def fake_quantize(b: LayerBuilder, op: FakeQuantize, *inputs: Tensor) -> Replacement:
    return b.layer("FakeQuantize", 1, *inputs, levels=op.levels, auto_broadcast="numpy")


@writes(DynamicFakeQuantize)
def dynamic_fake_quantize(b: LayerBuilder, op: DynamicFakeQuantize, x: Tensor) -> Replacement:
    """The reductions need no workaround for an empty input, whose result is empty too."""
    if not x.shape:
        return None
    origin = b.origin
    b.origin = marked(origin or Origin(op.kind, op.kind), ["infinite-extreme"])
    low, high = (b.reduce(kind, x, range(x.rank)) for kind in (ReduceMin, ReduceMax))
    b.origin = origin
    return op.rounded(b, x, low, high)


@writes(FakeConvert, since="2023.2")
def fake_convert(b: LayerBuilder, op: FakeConvert, *inputs: Tensor) -> Replacement:
    return b.layer("FakeConvert", 13, *inputs, destination_type=op.through)
