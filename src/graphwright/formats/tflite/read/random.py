"""Random ops. They draw from the same distributions as TFLite's, but not the same numbers."""

from __future__ import annotations

from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.random import Multinomial, RandomNormal, RandomUniform
from graphwright.ops.support.known import known_int

_EXACT = 1 << 24  # ONNX's seeds are f32


def _seed(node: LiteNode) -> float | None:
    first, second = node.int("seed", 0), node.int("seed2", 0)
    return float((first * 8191 + second) % _EXACT) if first or second else None


@reads("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def fill(b: Builder, node: LiteNode, shape: Tensor) -> Tensor:
    kind = RandomUniform if node.op_type == "RANDOM_UNIFORM" else RandomNormal
    return b(kind(DType.f32, _seed(node)), b.vector(shape))


@reads("MULTINOMIAL")
def multinomial(b: Builder, node: LiteNode, logits: Tensor, count: Tensor) -> Tensor:
    return b(Multinomial(DType.i64, _seed(node), known_int(count, "number of samples")), logits)
