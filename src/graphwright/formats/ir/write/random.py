"""Random numbers."""

from __future__ import annotations

from collections import Counter
from weakref import WeakKeyDictionary
from zlib import crc32

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.random import RandomUniform, Stream
from graphwright.rewrite import Replacement

_STREAMS: WeakKeyDictionary[LayerBuilder, Counter[str]] = WeakKeyDictionary()


@writes(RandomUniform)
def random_uniform(b: LayerBuilder, op: RandomUniform, shape: Tensor) -> Replacement:
    low, high = b.constant(op.low, op.dtype), b.constant(op.high, op.dtype)
    stream = op.stream or Stream(op.seed_bits or 0, _own_seed(b) if op.seed is None else 1)
    seeds = {name: value for name, value in stream._asdict().items() if value is not None}
    return b.layer("RandomUniform", 8, shape, low, high, output_type=op.dtype, **seeds)


def _own_seed(b: LayerBuilder) -> int:
    """A distinct seed for an unseeded layer. Otherwise all such layers draw the same numbers."""
    name, taken = str(b.origin), _STREAMS.setdefault(b, Counter())
    taken[name] += 1
    return crc32(name.encode(errors="replace")) + taken[name]
