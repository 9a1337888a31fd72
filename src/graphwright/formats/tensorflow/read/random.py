"""Random ops. Stateless ones are unsupported: no target runtime reproduces their exact values."""

from __future__ import annotations

from zlib import crc32

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.random import Multinomial, RandomNormal, RandomUniform, Stream

_EXACT = 1 << 24  # ONNX's seeds are f32, which is exact for integers up to 2^24


def _stream(node: TfNode) -> Stream | None:
    """The seed pair, if set. OpenVINO uses TensorFlow's generator, so it can match the values."""
    first, second = (node.int(name, 0) for name in ("seed", "seed2"))
    return Stream(first, second) if first or second else None


def _seed(node: TfNode) -> float | None:
    stream = _stream(node)
    return None if stream is None else float(crc32(repr(stream[:2]).encode()) % _EXACT)


@reads("RandomUniform")
def uniform(b: Builder, node: TfNode, shape: Tensor) -> Tensor:
    return b(RandomUniform(node.dtype("dtype"), _seed(node), stream=_stream(node)), b.vector(shape))


@reads("RandomUniformInt")
def uniform_int(b: Builder, node: TfNode, shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    dtype, sizes = node.dtype("Tout"), b.vector(shape)
    if low.fact.ints and high.fact.ints:
        ends = low.fact.ints[0], high.fact.ints[0]
        return b(RandomUniform(dtype, _seed(node), *ends, stream=_stream(node)), sizes)
    span = b.sub(high, low)
    steps = b.mul(b(RandomUniform(DType.f32, _seed(node)), sizes), b.cast(span, DType.f32))
    return b.add(low, b.minimum(b.cast(steps, dtype), b.sub(span, 1)))


@reads("RandomStandardNormal")
def normal(b: Builder, node: TfNode, shape: Tensor) -> Tensor:
    return b(RandomNormal(node.dtype("dtype"), _seed(node)), b.vector(shape))


@reads("Multinomial")
def multinomial(b: Builder, node: TfNode, logits: Tensor, count: Tensor) -> Tensor:
    op = Multinomial(node.dtype("output_dtype", DType.i64), _seed(node))
    if count.fact.ints:
        return b(op.replace(samples=count.fact.ints[0]), logits)
    rows, classes = b.size(logits, 0), b.size(logits, 1)
    copies = b.expand(b.unsqueeze(logits, 1), [rows, count, classes])
    flat = b.reshape(copies, [b.mul(rows, b.cast(count, DType.i64)), classes])
    return b.reshape(b(op, flat), [rows, count])
