"""Casts from nf4, and BitCast."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.casts import BitCast
from graphwright.ops.openvino.casts import FromNormalFloat
from graphwright.rewrite import Replacement


@writes(FromNormalFloat)
def from_normal_float(b: LayerBuilder, op: FromNormalFloat, x: Tensor) -> Replacement:
    return b.layer("Convert", 1, x, destination_type=op.to)


@writes(BitCast)
def bit_cast(b: LayerBuilder, op: BitCast, x: Tensor) -> Replacement:
    """IR has no bit cast, but Convert keeps the bits between integers of the same width."""
    if not (x.dtype.is_integral and op.to.is_integral) or (op.to is DType.boolean):
        raise Unsupported(f"OpenVINO cannot reinterpret the bits of {x.dtype} as {op.to}")
    return b.cast(x, op.to)
