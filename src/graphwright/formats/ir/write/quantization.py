"""Quantisation. IR has only the fake kinds: the others are decomposed."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.quantization import FakeConvert, FakeQuantize
from graphwright.rewrite import Replacement


@writes(FakeQuantize)
def fake_quantize(b: LayerBuilder, op: FakeQuantize, *inputs: Tensor) -> Replacement:
    return b.layer("FakeQuantize", 1, *inputs, levels=op.levels, auto_broadcast="numpy")


@writes(FakeConvert)
def fake_convert(b: LayerBuilder, op: FakeConvert, *inputs: Tensor) -> Replacement:
    return b.layer("FakeConvert", 13, *inputs, destination_type=op.through)
