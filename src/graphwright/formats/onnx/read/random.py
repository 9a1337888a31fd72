"""Random numbers."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import random as ops
from graphwright.ops.builder import Builder


@reads("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def random_fill(b: Builder, node: OnnxNode, like: Tensor | None = None) -> Tensor:
    shape = b.shape_of(like) if like else b.vector(node.ints("shape"))
    dtype, seed = node.dtype("dtype", like.dtype if like else DType.f32), node.float("seed", None)
    if "Normal" in node.op_type:
        mean, scale = node.float("mean", 0.0), node.float("scale", 1.0)
        return b(ops.RandomNormal(dtype, seed, mean, scale), shape)
    return b(ops.RandomUniform(dtype, seed, node.float("low", 0.0), node.float("high", 1.0)), shape)


@reads("Bernoulli")
def bernoulli(b: Builder, node: OnnxNode, chances: Tensor) -> Tensor:
    return b(ops.Bernoulli(node.dtype("dtype", chances.dtype), node.float("seed", None)), chances)


@reads("Multinomial")
def multinomial(b: Builder, node: OnnxNode, logits: Tensor) -> Tensor:
    dtype, seed = node.dtype("dtype", DType.i32), node.float("seed", None)
    return b(ops.Multinomial(dtype, seed, node.int("sample_size", 1)), logits)
