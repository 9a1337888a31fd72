"""Quantisation. IR has only FakeQuantize and FakeConvert, so the other ops are decomposed."""

from __future__ import annotations

from graphwright.formats.exporting.marks import marked
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Origin, Tensor
from graphwright.graph.recipes import Mapped
from graphwright.ops.quantization import Dequantize, DynamicFakeQuantize, FakeConvert, FakeQuantize
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.rewrite import Replacement


@writes(FakeQuantize)
def fake_quantize(b: LayerBuilder, op: FakeQuantize, *inputs: Tensor) -> Replacement:
    return b.layer("FakeQuantize", 1, *inputs, levels=op.levels, auto_broadcast="numpy")


@writes(Dequantize)
def two_bit_weights(
    b: LayerBuilder, op: Dequantize, x: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Replacement:
    """IR has no i2, so those weights become i4."""
    if x.dtype is not DType.i2 or not x.weight:
        return None
    wider = Mapped(DType.i4, lambda q: q.astype("i1").astype(DType.i4.numpy), "widen", x.weight)
    return b(op, b.constant(wider), scale, zero and b.cast(zero, DType.i4))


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
