"""Matrix products."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.attributes import fit_attributes
from graphwright.formats.onnx.write.elementwise import through
from graphwright.graph import DType, Tensor
from graphwright.ops.matmul import Gemm, GroupedMatMul, MatMul
from graphwright.ops.support.precision import is_short
from graphwright.rewrite import Replacement


@writes(MatMul)
def matmul(b: OnnxBuilder, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if is_short(x.dtype):
        return through(b, DType.i32, op, x, y)
    if op == MatMul():
        return b.onnx("MatMul", x, y)
    if x.dtype.is_float and b.opset >= 11 and _are_matrices(x, y):
        return b(Gemm(op.transpose_a, op.transpose_b), x, y)
    return b.matmul(
        _swapped(b, x) if op.transpose_a else x, _swapped(b, y) if op.transpose_b else y
    )


@writes(Gemm)
def gemm(b: OnnxBuilder, op: Gemm, x: Tensor, y: Tensor, c: Tensor | None = None) -> Replacement:
    too_new = (op.any_rank and b.opset < 29) or (not c and b.opset < 11)
    if too_new or not x.dtype.is_float or not fit_attributes(x.dtype, op.alpha, op.beta):
        return None
    alpha, beta = (None if factor == 1 else float(factor) for factor in (op.alpha, op.beta))
    transposes = {"transA": int(op.transpose_a) or None, "transB": int(op.transpose_b) or None}
    return b.onnx("Gemm", x, y, c, alpha=alpha, beta=beta, **transposes)


@writes(GroupedMatMul, since=29)
def grouped_matmul(b: OnnxBuilder, op: GroupedMatMul, *inputs: Tensor) -> Replacement:
    return b.onnx("GroupedMatMul", *inputs, transB=int(op.transpose_b))


def _are_matrices(*tensors: Tensor) -> bool:
    return all(x.shape is not None and x.rank == 2 for x in tensors)


def _swapped(b: OnnxBuilder, x: Tensor) -> Tensor:
    return b.move_axis(x, -1, -2) if x.rank > 1 else x
