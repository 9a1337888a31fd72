"""Exact integer arithmetic on OpenVINO's CPU plugin.

The plugin saturates 8-bit results, stores 16-bit ones in 32 bits, and divides in f32. Its 32-bit
sums, products and comparisons are exact, so the other ops are built from those.
"""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder
from graphwright.graph import DType, Op, Tensor
from graphwright.ops.elementwise import is_exact_in
from graphwright.ops.math import BitwiseAnd, ShiftRight, Sign
from graphwright.ops.support.precision import is_short

_INDEX_PRODUCERS = {"NonZero", "NonMaxSuppression", "ShapeOf"}
_KEEP_MAGNITUDES = {
    *("Broadcast", "Convert", "Divide", "Gather", "GatherElements", "GatherND", "Reshape", "Slice"),
    *("Split", "Squeeze", "StridedSlice", "Tile", "Transpose", "Unsqueeze", "VariadicSplit"),
}


def through_i32(b: LayerBuilder, op: Op, *inputs: Tensor) -> Tensor:
    return b.cast(b(op, *(b.cast(x, DType.i32) for x in inputs)), inputs[0].dtype)


def through_f32(b: LayerBuilder, op: Op, *inputs: Tensor) -> Tensor:
    """Cast explicitly around an integer op that the CPU plugin computes in f32 anyway.

    Without the casts, arithmetic that the plugin fuses after the op gives wrong results.
    """
    result = b(op, *(b.cast(x, DType.f32) for x in inputs))
    return b.cast(
        b.cast(result, DType.i32) if is_short(inputs[0].dtype) else result, inputs[0].dtype
    )


def fits_f32(x: Tensor) -> bool:
    """Are all of the tensor's integers exact in f32? Sizes and indices are assumed to be."""
    while x.dtype.is_integral:
        kind, entries = x.op.kind, x.fact.entries
        if x.dtype.bits <= 16 or kind in _INDEX_PRODUCERS:
            return True
        if entries is not None and all(is_exact_in(DType.f32, entry) for entry in entries):
            return True
        if kind == "TopK" and x is x.producer.outputs[1]:
            return True
        if kind == "Range":
            return all(map(fits_f32, x.operands[:2]))
        if kind in ("Mod", "FloorMod"):
            x = x.operands[1]
        elif kind in _KEEP_MAGNITUDES:
            x = x.operands[0]
        else:
            break
    return False


def exact_divmod(b: LayerBuilder, x: Tensor, y: Tensor, *, floored: bool) -> tuple[Tensor, Tensor]:
    """Exact quotient and remainder: divide in f32, divide the remainder again, fix the rounding."""

    def divide_roughly(dividend: Tensor) -> tuple[Tensor, Tensor]:
        fact = b.root.output.fact.without_values()
        settings = {"auto_broadcast": "numpy", "m_pythondiv": False}
        (quotient,) = b.emit("Divide", 1, [dividend, y], [fact], **settings)
        return quotient, b.sub(dividend, b.mul(quotient, y))

    first, rest = divide_roughly(x)
    second, rest = divide_roughly(rest)
    wanted_sign = b(Sign(), y if floored else x)
    overshot = b.cast(b.less(b.mul(rest, wanted_sign), 0), x.dtype)
    step = overshot if floored else b.mul(overshot, b.mul(wanted_sign, b(Sign(), y)))
    return b.sub(b.add(first, second), step), b.add(rest, b.mul(step, y))


def exact_power(b: LayerBuilder, base: Tensor, exponent: Tensor) -> Tensor:
    """Square base ** (exponent // 2), which is exact in f32 if the result fits in 32 bits."""
    half, odd = b.apply(ShiftRight(), exponent, 1), b.apply(BitwiseAnd(), exponent, 1)
    fact = b.root.output.fact.without_values()
    (root,) = b.emit("Power", 1, [base, half], [fact], auto_broadcast="numpy")
    return b.mul(b.mul(root, root), b.select(b.equal(odd, 0), 1, base))


def wrapped_to_16_bits(b: LayerBuilder, x: Tensor, to: DType) -> Tensor:
    """The wrapped-around values of a cast to a 16-bit type, as i32."""
    wide, lowest = b.cast(x, DType.i32), to.limits[0]
    if not lowest:
        return b.apply(BitwiseAnd(), wide, 0xFFFF)
    return b.add(b.apply(BitwiseAnd(), b.sub(wide, lowest), 0xFFFF), lowest)
