"""Random numbers."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.random import RandomUniform, Stream
from graphwright.rewrite import Replacement


@writes(RandomUniform)
def random_uniform(b: LayerBuilder, op: RandomUniform, shape: Tensor) -> Replacement:
    low, high = b.constant(op.low, op.dtype), b.constant(op.high, op.dtype)
    stream = op.stream or Stream(op.seed_bits or 0, int(op.seed is not None))
    seeds = {name: value for name, value in stream._asdict().items() if value is not None}
    return b.layer("RandomUniform", 8, shape, low, high, output_type=op.dtype, **seeds)
