"""Trilu, EyeLike and ReverseSequence."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.indexing import ReverseSequence
from graphwright.ops.linalg import EyeLike, Trilu
from graphwright.ops.support.axes import inverse, resolve_axes
from graphwright.rewrite import Replacement


@writes(Trilu, since=14, domain="com.microsoft")
def trilu(b: OnnxBuilder, op: Trilu, x: Tensor, *k: Tensor) -> Replacement:
    kind = "Trilu" if b.opset >= 14 else "com.microsoft.Trilu"
    return b.onnx(kind, x, *(b.cast(offset, DType.i64) for offset in k), upper=int(op.upper))


@writes(EyeLike)
def eye_like(b: OnnxBuilder, op: EyeLike, x: Tensor) -> Replacement:
    return b.onnx("EyeLike", x, dtype=op.dtype, k=op.k)


@writes(ReverseSequence)
def reverse_sequence(
    b: OnnxBuilder, op: ReverseSequence, x: Tensor, lengths: Tensor
) -> Replacement:
    if {op.batch_axis, op.time_axis} == {0, 1}:
        axes = {"batch_axis": op.batch_axis, "time_axis": op.time_axis}
        return b.onnx("ReverseSequence", x, b.cast(lengths, DType.i64), **axes)
    front = resolve_axes((op.batch_axis, op.time_axis), x.rank)
    perm = [*front, *(axis for axis in range(x.rank) if axis not in front)]
    return b.transpose(b(ReverseSequence(0, 1), b.transpose(x, perm), lengths), inverse(perm))
