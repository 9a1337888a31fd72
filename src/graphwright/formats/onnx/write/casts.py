"""Saturating, power-of-two and string casts, and BitCast."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import casts as ops
from graphwright.rewrite import Replacement


@writes(ops.SaturatingConvert, since=19)
def saturating(b: OnnxBuilder, op: ops.SaturatingConvert, x: Tensor) -> Replacement:
    return b.onnx("Cast", x, to=op.to)


@writes(ops.ToPowerOfTwo)
def to_power_of_two(b: OnnxBuilder, op: ops.ToPowerOfTwo, x: Tensor) -> Replacement:
    to = b.root.output.dtype
    b.needs(24, f"a cast to {to}")
    return b.onnx("Cast", x, to=to, round_mode=op.rounding, saturate=int(op.saturate))


@writes(ops.FormatNumber, ops.ParseNumber)
def text(b: OnnxBuilder, op: ops.FormatNumber | ops.ParseNumber, x: Tensor) -> Replacement:
    b.needs(9, "a cast of strings")
    return b.onnx("Cast", x, to=b.root.output.dtype)


@writes(ops.BitCast)
def bit_cast(b: OnnxBuilder, op: ops.BitCast, x: Tensor) -> Replacement:
    if b.opset < 26 and x.dtype.is_integer and op.to.is_integer:
        return b.cast(x, op.to)
    return b.onnx("BitCast", x, to=op.to)
