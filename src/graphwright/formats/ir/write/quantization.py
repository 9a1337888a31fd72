"""Quantisation. IR has only FakeQuantize and FakeConvert, so the other ops are decomposed."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Fact, Tensor
from graphwright.ops.quantization import DynamicFakeQuantize, FakeConvert, FakeQuantize
from graphwright.rewrite import Replacement


@writes(FakeQuantize)
def fake_quantize(b: LayerBuilder, op: FakeQuantize, *inputs: Tensor) -> Replacement:
    return b.layer("FakeQuantize", 1, *inputs, levels=op.levels, auto_broadcast="numpy")


@writes(DynamicFakeQuantize)
def dynamic_fake_quantize(b: LayerBuilder, op: DynamicFakeQuantize, x: Tensor) -> Replacement:
    """The reductions need no guard for an empty input, since the result is then empty too."""
    if not x.shape:
        return None
    low, high = (
        b.emit(kind, 1, [x, range(x.rank)], [Fact(x.dtype, ())], keep_dims=False)[0]
        for kind in ("ReduceMin", "ReduceMax")
    )
    return op.rounded(b, x, low, high)


@writes(FakeConvert, since="2023.2")
def fake_convert(b: LayerBuilder, op: FakeConvert, *inputs: Tensor) -> Replacement:
    return b.layer("FakeConvert", 13, *inputs, destination_type=op.through)
