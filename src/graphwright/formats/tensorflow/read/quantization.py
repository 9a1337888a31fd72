"""The FakeQuant ops of quantisation-aware training."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.support import formulas


@reads("FakeQuantWithMinMaxArgs")
def fake_quant_args(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    low, high = node.float("min", -6.0), node.float("max", 6.0)
    return fake_quant(b, node, x, b.constant(low, DType.f32), b.constant(high, DType.f32))


@reads("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(b: Builder, node: TfNode, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    bits, is_narrow = node.int("num_bits", 8), node.flag("narrow_range")
    return formulas.nudged_fake_quantize(b, x, low, high, bits, is_narrow=is_narrow)
