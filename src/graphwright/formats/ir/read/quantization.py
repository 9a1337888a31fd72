"""Fake quantisation."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.quantization import FakeConvert, FakeQuantize


@reads("FakeQuantize")
def fake_quantize(b: Builder, layer: IrLayer, x: Tensor, *ends: Tensor) -> Tensor:
    layer.choice("auto_broadcast", "numpy", dict.fromkeys(("numpy", "none", "explicit")))
    return b(FakeQuantize(layer.int("levels")), x, *(b.cast(end, x.dtype) for end in ends))


@reads("FakeConvert")
def fake_convert(
    b: Builder, layer: IrLayer, x: Tensor, scale: Tensor, shift: Tensor | None = None
) -> Tensor:
    return b(FakeConvert(layer.dtype("destination_type", DType.f8e4m3)), x, scale, shift)
