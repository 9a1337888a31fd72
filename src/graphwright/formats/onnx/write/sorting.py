"""TopK, ArgMax, ArgMin and Unique."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import sorting as ops
from graphwright.rewrite import Replacement


@writes(ops.TopK)
def top_k(b: OnnxBuilder, op: ops.TopK, x: Tensor, k: Tensor) -> Replacement:
    if b.opset >= 11:
        order = {"largest": int(op.largest), "sorted": int(op.sorted)}
        return b.onnx("TopK", x, b.vector(k), axis=op.axis, **order)
    if not op.largest:
        b.needs(11, "a TopK of the smallest")
    if b.opset < 10 and k.fact.ints:
        return b.onnx("TopK", x, axis=op.axis, k=k.fact.ints[0])
    b.needs(10, "a TopK with a computed k")
    return b.onnx("TopK", x, b.vector(k), axis=op.axis)


@writes(ops.ArgMax, ops.ArgMin)
def arg_extreme(b: OnnxBuilder, op: ops.ArgExtreme, x: Tensor) -> Replacement:
    if op.last:
        b.needs(12, "select_last_index")
    last = 1 if op.last else None
    return b.onnx(op.kind, x, axis=op.axis, keepdims=int(op.keep_dims), select_last_index=last)


@writes(ops.Unique)
def unique(b: OnnxBuilder, op: ops.Unique, x: Tensor) -> Replacement:
    return b.onnx("Unique", x, axis=op.axis, sorted=int(op.sorted))
