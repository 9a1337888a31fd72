"""Peephole rules for the ONNX target only."""

from __future__ import annotations

from graphwright.graph import DType, Tensor
from graphwright.ops.elementwise import Add
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.passes.matching import either_order, same_shape
from graphwright.passes.precision.sensitivity import is_rounded
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(Add)
def product_and_bias_as_gemm(b: Rewriter, op: Add, first: Tensor, second: Tensor) -> Replacement:
    if first.dtype not in (DType.f32, DType.f16, DType.f64) or first is second:
        return None
    for product, bias in either_order(first, second):
        match product:
            case Tensor(MatMul(transpose_a, transpose_b), [x, y]) if product.has_one_consumer:
                matrices = len(x.shape or ()) == len(y.shape or ()) == 2
                # Gemm cannot broadcast the product, and a dim's name does not rule that out.
                if bias.fact.static_shape is None:
                    continue
                # Runtimes match a MatMul of dequantised inputs to pick an integer kernel.
                if matrices and y.op.kind != "Dequantize" and same_shape(product, b.root.output):
                    gemm = Gemm(transpose_a, transpose_b)  # which adds the bias first
                    return None if is_rounded(b.root.output) else b(gemm, x, y, bias)
    return None


RULES = [product_and_bias_as_gemm]
