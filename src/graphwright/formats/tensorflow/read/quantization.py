"""The FakeQuant ops of quantisation-aware training."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.math import RoundAway
from graphwright.ops.quantization import FakeQuantize


@reads("FakeQuantWithMinMaxArgs")
def fake_quant_args(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    low, high = node.float("min", -6.0), node.float("max", 6.0)
    return fake_quant(b, node, x, b.constant(low, DType.f32), b.constant(high, DType.f32))


@reads("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(b: Builder, node: TfNode, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Nudge the range so that the zero point is an integer. f32 rounding may decide which one."""
    bits = node.int("num_bits", 8)
    if not 2 <= bits <= 16:
        raise InvalidModel(f"num_bits must be from 2 to 16, not {bits}")
    first, last = int(node.flag("narrow_range")), (1 << bits) - 1
    step = b.div(b.sub(high, low), last - first)
    nonzero = b.select(b.equal(step, 0), 1, step)  # an empty range (min == max) gives zeros
    ideal = b.sub(first, b.div(low, nonzero))
    zero = b(RoundAway(), b.minimum(b.maximum(ideal, first), last))
    ends = [b.mul(b.sub(level, zero), by) for by in (nonzero, step) for level in (first, last)]
    return b(FakeQuantize(last - first + 1), x, *ends)
