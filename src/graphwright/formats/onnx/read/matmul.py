"""Matrix products."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.matmul import Gemm, GroupedMatMul


@reads("MatMul")
def matmul(b: Builder, node: OnnxNode, x: Tensor, y: Tensor) -> Tensor:
    return b.matmul(x, y)


@reads("Gemm")
def gemm(b: Builder, node: OnnxNode, x: Tensor, y: Tensor, c: Tensor | None = None) -> Tensor:
    scales = node.float("alpha", 1.0), node.float("beta", 1.0)
    any_rank = node.opset >= 29 and len(x.shape or ()) != 2
    return b(Gemm(node.flag("transA"), node.flag("transB"), *scales, any_rank), x, y, c)


@reads("GroupedMatMul")
def grouped_matmul(
    b: Builder, node: OnnxNode, x: Tensor, y: Tensor, groups: Tensor, bias: Tensor | None = None
) -> Tensor:
    return b(GroupedMatMul(node.flag("transB")), x, y, groups, bias)
