"""Integer types for which onnxruntime has no kernel, or a wrong one."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import DType, Op, Tensor
from graphwright.ops.elementwise import Convert
from graphwright.ops.support.precision import in_f32, is_short
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_LACK_8_BITS = "Trilu", "Einsum", "NonZero"


@workaround(
    *("Maximum", "Minimum", "Clamp", "Clip", "Select", "Pad", "ArgMax", "ArgMin", "Resize"),
    *_LACK_8_BITS,
    fault="Lacks some kernels for 8-bit and 16-bit integers, and so cannot load the model",
    remedy="The op in i32, between casts",
    when="The source is not ONNX",
)
def missing_integer_kernel(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    dtype = b.root.inputs[1 if is_a(op, "Select") else 0].dtype
    if b.model.format == FORMAT or not is_short(dtype):
        return None
    if dtype.bits == 8 and not is_a(op, *_LACK_8_BITS):
        return None
    wide = (b.cast(x, DType.i32) if x and x.dtype is dtype else x for x in inputs)
    return b.cast(b(op, *wide), b.root.output.dtype)


@workaround(
    Convert,
    fault="Rounds a float to the nearest integer in a cast to under 8 bits",
    remedy="The float is truncated first",
    when="The source is not ONNX",
)
def rounding_cast(b: Patcher, op: Convert, x: Tensor) -> Replacement:
    if b.model.format == FORMAT or not (x.dtype.is_float and op.to.is_integer and op.to.bits < 8):
        return None
    from graphwright.ops.support.formulas import truncated

    return b(op, truncated(b, in_f32(b, x)))
