"""The rarer normalisations."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.normalization import along_axis
from graphwright.graph import Tensor
from graphwright.ops import statistics as ops
from graphwright.ops.builder import Builder, axis_of


@reads("Hardmax")
def hardmax(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return along_axis(b, node, ops.Hardmax, x)


@reads("LpNormalization")
def lp_norm(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    p = node.int("p", 2)
    if p not in (1, 2):
        raise InvalidModel(f"p must be 1 or 2, but is {p}")
    return b(ops.LpNorm(axis_of(x, node.int("axis", -1)), 1 if p == 1 else 2), x)


@reads("LRN")
def lrn(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    alpha, beta, bias = node.float("alpha", 1e-4), node.float("beta", 0.75), node.float("bias", 1.0)
    return b(ops.LRN(node.int("size"), alpha, beta, bias), x)
