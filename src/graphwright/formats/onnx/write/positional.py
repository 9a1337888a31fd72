"""Masks and reversals."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import positional as ops
from graphwright.ops.axes import inverse, resolve_axes
from graphwright.rewrite import Replacement


@writes(ops.Trilu, since=14, domain="com.microsoft")
def trilu(b: OnnxBuilder, op: ops.Trilu, x: Tensor, *k: Tensor) -> Replacement:
    kind = "Trilu" if b.opset >= 14 else "com.microsoft.Trilu"
    return b.onnx(kind, x, *(b.cast(offset, DType.i64) for offset in k), upper=int(op.upper))


@writes(ops.EyeLike)
def eye_like(b: OnnxBuilder, op: ops.EyeLike, x: Tensor) -> Replacement:
    return b.onnx("EyeLike", x, dtype=op.dtype, k=op.k)


@writes(ops.ReverseSequence)
def reverse_sequence(
    b: OnnxBuilder, op: ops.ReverseSequence, x: Tensor, lengths: Tensor
) -> Replacement:
    if {op.batch_axis, op.time_axis} == {0, 1}:
        axes = {"batch_axis": op.batch_axis, "time_axis": op.time_axis}
        return b.onnx("ReverseSequence", x, b.cast(lengths, DType.i64), **axes)
    front = resolve_axes((op.batch_axis, op.time_axis), x.rank)
    perm = [*front, *(axis for axis in range(x.rank) if axis not in front)]
    return b.transpose(b(ops.ReverseSequence(0, 1), b.transpose(x, perm), lengths), inverse(perm))
