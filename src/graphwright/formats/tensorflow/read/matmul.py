"""Matrix products."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.matmul import MatMul


@reads("MatMul")
def matmul(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    node.ignore("grad_a", "grad_b")
    return b(MatMul(node.flag("transpose_a"), node.flag("transpose_b")), x, y)


@reads("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    node.ignore("grad_x", "grad_y")
    op, dtype = MatMul(node.flag("adj_x"), node.flag("adj_y")), node.dtype("Tout", x.dtype)
    if dtype in (DType.c64, DType.c128) and (op.transpose_a or op.transpose_b):
        raise Unsupported("the adjoint of a complex matrix is not supported")
    return b(op, b.cast(x, dtype), b.cast(y, dtype))


@reads("Einsum", "XlaEinsum")
def einsum(b: Builder, node: TfNode, *inputs: Tensor) -> Tensor:
    from graphwright.ops.einsum import Einsum

    return b(Einsum(node.string("equation")), *inputs)
