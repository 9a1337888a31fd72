"""Rarer elementwise ops: trigonometry, rounding and bits; complex numbers and their transform."""

from __future__ import annotations

from graphwright.formats.tflite.node import OPERATORS, LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import math as ops
from graphwright.ops.builder import Builder
from graphwright.ops.casts import BitCast
from graphwright.ops.complex import Part
from graphwright.ops.elementwise import FloorDivide
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.signal import DFT
from graphwright.ops.support import complex_numbers, formulas

OPERATORS.simple(
    {
        "BITWISE_XOR": ops.BitwiseXor(),
        "COS": ops.Cos(),
        "ROUND": ops.Round(),
        "SIGN": ops.Sign(),
        "SIN": ops.Sin(),
    }
)


@reads("FLOOR_DIV")
def floor_div(b: Builder, node: LiteNode, x: Tensor, y: Tensor) -> Tensor:
    """The kernel divides in f64. With a whole divisor, f32 does not round up to a whole number."""
    is_whole = y.fact.scalar is not None and y.fact.scalar % 1 == 0
    return b(FloorDivide(), x, y) if is_whole else formulas.floor_quotient(b, x, y)


@reads("RIGHT_SHIFT")
def right_shift(b: Builder, node: LiteNode, x: Tensor, count: Tensor) -> Tensor:
    return b(ops.ShiftRight(), x, b.minimum(b.maximum(count, 0), x.dtype.bits - 1))


@reads("ATAN2")
def atan2(b: Builder, node: LiteNode, y: Tensor, x: Tensor) -> Tensor:
    return formulas.atan2(b, y, x)


@reads("FAKE_QUANT")
def fake_quant(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    low, high = (b.constant(node.float(end, 0.0), DType.f32) for end in ("min", "max"))
    bits, is_narrow = node.int("num_bits", 0), node.flag("narrow_range")
    return formulas.nudged_fake_quantize(b, x, low, high, bits, is_narrow=is_narrow)


@reads("BITCAST")
def bitcast(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    """A narrower type adds a last axis, with the lowest bits first, and a wider one removes it."""
    to = node.result_type
    if x.dtype is to:
        return x
    source, target = x.dtype.bits, to.bits
    if x.dtype.is_float:
        x = b(BitCast(DType[f"i{source}"]), x)
    if source > target:
        shifts = b.constant(list(range(0, source, target)), x.dtype)
        x = b(ops.ShiftRight(), b.unsqueeze(x, -1), shifts)
    elif source < target:
        parts = b.cast(b.cast(x, DType[f"u{source}"]), DType[f"i{max(target, 32)}"])
        shifts = b.constant(list(range(0, target, source)), parts.dtype)
        x = b.reduce(ReduceSum, b(ops.ShiftLeft(), parts, shifts), [-1])
    return b(BitCast(to), b.cast(x, DType[f"i{target}"])) if to.is_float else b.cast(x, to)


@reads("REAL", "IMAG")
def part(b: Builder, node: LiteNode, z: Tensor) -> Tensor:
    return b(Part(imaginary=node.op_type == "IMAG"), z)


@reads("COMPLEX_ABS")
def complex_abs(b: Builder, node: LiteNode, z: Tensor) -> Tensor:
    return complex_numbers.magnitude(b, z)


@reads("RFFT2D")
def rfft2d(b: Builder, node: LiteNode, x: Tensor, lengths: Tensor) -> Tensor:
    signal, sizes = b.unsqueeze(x, -1), b.vector(lengths)
    signal = b(DFT(x.rank - 1, onesided=True), signal, b.gather(sizes, 1))
    if (x.dims[-2], *(sizes.fact.entries or ())[:1]) != (1, 1):  # which is how a 1-D FFT is stored
        signal = b(DFT(x.rank - 2), signal, b.gather(sizes, 0))
    return complex_numbers.from_pairs(b, signal)
