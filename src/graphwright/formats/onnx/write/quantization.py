"""Linear quantisation. Variants that the target opset lacks are decomposed."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.quantization import Dequantize, DynamicQuantize, Quantize, Scaled
from graphwright.rewrite import Replacement

_FIRST_OPSETS = {
    DType[name]: opset
    for opset, names in {
        10: "f32 i32 i8 u8",
        19: "f16 bf16 f8e4m3 f8e4m3fnuz f8e5m2 f8e5m2fnuz",
        21: "i16 u16 i4 u4",
        23: "f4e2m1",
        24: "f8e8m0",
        25: "i2 u2",
        28: "f6e2m3 f6e3m2",
    }.items()
    for name in names.split()
}


@writes(Quantize, since=10)
def quantize(
    b: OnnxBuilder, op: Quantize, x: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Replacement:
    if op.to is DType.i32:  # only DequantizeLinear has that type
        return None
    mixed = x.dtype is not scale.dtype and b.opset >= 19
    if not _fits(b, op, x, scale) or (b.opset < 23 and (mixed or op.precision)):
        return None
    typed = zero is not None or op.to is DType.u8
    if not typed and b.opset < 21:
        zero, typed = b.full(b.shape_of(scale), 0, op.to), True
    attributes = {
        "output_dtype": None if typed else op.to,
        "precision": op.precision,
        "saturate": None if op.saturate or not op.to.is_float else 0,
    }
    return b.onnx("QuantizeLinear", x, scale, zero, **_granularity(b, op), **attributes)


@writes(Dequantize, since=10)
def dequantize(
    b: OnnxBuilder, op: Dequantize, x: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Replacement:
    if x.weight and x.dtype.is_integer and x.dtype.bits < 8 and _FIRST_OPSETS[x.dtype] > b.opset:
        return b(op, b.cast(x, DType.i8), scale, zero and b.cast(zero, DType.i8))
    to = None if op.to is scale.dtype else op.to
    if not _fits(b, op, x, scale) or (to and b.opset < 23):
        return None
    return b.onnx("DequantizeLinear", x, scale, zero, **_granularity(b, op), output_dtype=to)


@writes(DynamicQuantize, since=11)
def dynamic_quantize(b: OnnxBuilder, op: DynamicQuantize, x: Tensor) -> Replacement:
    return b.onnx("DynamicQuantizeLinear", x)


def _fits(b: OnnxBuilder, op: Scaled, x: Tensor, scale: Tensor) -> bool:
    types = op.to, x.dtype, scale.dtype
    for dtype in types:
        if not dtype.is_native and dtype.bits <= 8:  # decomposing cannot avoid this type
            b.needs(_FIRST_OPSETS.get(dtype, 0), f"the type {dtype}")
    known = all(dtype in _FIRST_OPSETS and _FIRST_OPSETS[dtype] <= b.opset for dtype in types)
    needed = 21 if op.block_size else 10 if scale.shape in ((), (1,)) else 13
    has_valid_rank = bool(op.block_size) or len(scale.shape or ()) <= 1
    return known and has_valid_rank and b.opset >= needed


def _granularity(b: OnnxBuilder, op: Scaled) -> dict[str, int | None]:
    axis = None if op.axis == 1 or b.opset < 13 else op.axis
    return {"axis": axis, "block_size": op.block_size or None}
