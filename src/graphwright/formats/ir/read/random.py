"""Random numbers."""

from __future__ import annotations

from zlib import crc32

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Floor
from graphwright.ops.random import RandomUniform, Stream


@reads("RandomUniform")
def random_uniform(b: Builder, layer: IrLayer, shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    dtype, shape = layer.dtype("output_type"), b.vector(shape)
    seeds = layer.int("global_seed", 0), layer.int("op_seed", 0)
    seed = float(crc32(repr(seeds).encode()) >> 8) if any(seeds) else None
    stream = Stream(*seeds, layer.string("alignment", None))
    if low.fact.scalar is not None and high.fact.scalar is not None:
        return b(RandomUniform(dtype, seed, low.fact.scalar, high.fact.scalar, stream), shape)
    wide = dtype if dtype.is_float else DType.f32
    low, high = b.scalar(low), b.scalar(high)
    offsets = b.mul(
        b(RandomUniform(wide, seed, stream=stream), shape), b.cast(b.sub(high, low), wide)
    )
    return b.add(offsets if dtype.is_float else b.cast(b(Floor(), offsets), dtype), low)
