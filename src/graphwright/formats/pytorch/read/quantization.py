"""The quantise and dequantise ops that PT2E leaves, and fake quantisation.

With 8 bits and constant levels they become Quantize and Dequantize, which runtimes fuse into
integer kernels. Any other is its formula.
"""

from __future__ import annotations

from typing import NamedTuple

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type, axis_for
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Operand
from graphwright.ops.math import Round
from graphwright.ops.quantization import Dequantize, Quantize
from graphwright.ops.support.interpolation import clamp

_BYTES = DType.i8, DType.u8


def decomposed(*names: str) -> list[str]:
    return [f"quantized_decomposed::{name}" for name in names]


class _Levels(NamedTuple):
    """A scale and a zero point: one for the tensor, or one for each index of `axis`."""

    scale: Operand
    zero: Operand
    axis: int = 0

    def are_native(self, dtype: DType) -> bool:
        if dtype not in _BYTES or (isinstance(self.scale, Tensor) and not self.scale.weight):
            return False
        least, most = dtype.limits
        if not isinstance(self.zero, Tensor):
            return least <= self.zero <= most
        if self.zero.weight is None or self.zero.dtype.is_float:
            return False
        zeros = self.zero.weight.array()
        return bool(((least <= zeros) & (zeros <= most)).all())

    def inputs(self, b: Builder, dtype: DType) -> list[Tensor]:
        """The scale and the zero point, as Quantize and Dequantize take them."""
        scale, zero = as_type(b, self.scale, DType.f32), as_type(b, self.zero, dtype)
        if scale.fact.size == 1:
            return [b.scalar(scale), b.scalar(zero)]
        return [scale, b.expand(zero, b.shape_of(scale))]

    def spread(self, b: Builder, x: Tensor) -> list[Tensor]:
        """The same as floats, in a shape that broadcasts to x's."""
        op = Dequantize(DType.f32, self.axis)
        return [op.spread(b, x, y) for y in self.inputs(b, DType.f32)]


def _quantized(
    b: Builder, x: Tensor, levels: _Levels, low: Operand, high: Operand, dtype: DType
) -> Tensor:
    x = b.cast(x, DType.f32)
    scale, zero = levels.spread(b, x)
    ends = [as_type(b, end, DType.f32) for end in (low, high)]
    if not levels.are_native(dtype):
        return b.cast(clamp(b, b.add(b(Round(), b.mul(x, b.div(1, scale))), zero), *ends), dtype)
    for bound, end, own in zip((b.maximum, b.minimum), ends, dtype.limits, strict=True):
        if end.fact.scalar != own:
            x = bound(x, b.mul(b.sub(end, zero), scale))
    return b(Quantize(dtype, levels.axis), x, *levels.inputs(b, dtype))


def _dequantized(b: Builder, x: Tensor, levels: _Levels) -> Tensor:
    if levels.are_native(x.dtype):
        return b(Dequantize(DType.f32, levels.axis), x, *levels.inputs(b, x.dtype))
    scale, zero = levels.spread(b, x)
    return b.mul(b.sub(b.cast(x, DType.f32), zero), scale)


def _converted(
    b: Builder, node: TorchNode, x: Tensor, levels: _Levels, low: Operand, high: Operand
) -> Tensor:
    """Quantises, dequantises, or does both, as the op's name says."""
    if "dequantize" in node.op_type:
        return _dequantized(b, x, levels)
    if "fake" not in node.op_type:
        return _quantized(b, x, levels, low, high, node.traced_result.dtype)
    carrier = DType.f32
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        fitting = (byte for byte in _BYTES if byte.limits[0] <= low <= high <= byte.limits[1])
        carrier = next(filter(levels.are_native, fitting), carrier)
    return _dequantized(b, _quantized(b, x, levels, low, high, carrier), levels)


@reads(*decomposed("quantize_per_tensor", "dequantize_per_tensor"))
@reads("fake_quantize_per_tensor_affine", "fake_quantize_per_tensor_affine_cachemask")
def per_tensor(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    scale: Operand,
    zero_point: Operand,
    quant_min: Operand,
    quant_max: Operand,
    dtype: DType | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    return _converted(b, node, x, _Levels(scale, zero_point), quant_min, quant_max)


@reads("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams")
def switched_per_tensor(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    fake_quant_enabled: Tensor,
    quant_min: int,
    quant_max: int,
) -> Tensor:
    y = b.cast(per_tensor(b, node, x, scale, zero_point, quant_min, quant_max), x.dtype)
    return b.select(b.cast(b.scalar(fake_quant_enabled), DType.boolean), y, x)


@reads(*decomposed("quantize_per_channel", "dequantize_per_channel", "fake_quant_per_channel"))
def per_channel(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    axis: int,
    quant_min: int,
    quant_max: int,
    dtype: DType | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    levels = _Levels(scales, zero_points or 0, axis_for(x, axis))
    return _converted(b, node, x, levels, quant_min, quant_max)


@reads("fake_quantize_per_channel_affine", "fake_quantize_per_channel_affine_cachemask")
def fake_per_channel(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    quant_min: int,
    quant_max: int,
) -> Tensor:
    if not zero_point.dtype.is_float:
        return per_channel(b, node, x, scale, zero_point, axis, quant_min, quant_max)
    scale, zero = _Levels(scale, zero_point, axis_for(x, axis)).spread(b, x)
    return b.mul(b.sub(_shifted_and_rounded(b, x, scale, zero, quant_min, quant_max), zero), scale)


@reads(*decomposed("quantize_per_token", "dequantize_per_token"))
@reads(*decomposed("quantize_per_channel_group", "dequantize_per_channel_group"))
def per_group(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    quant_min: int,
    quant_max: int,
    dtype: DType,
    group_size: int = 0,
    output_dtype: DType | None = None,
) -> Tensor:
    """Each run of the last axis has its own levels. A token's run is the whole axis."""
    scale, zero = (as_type(b, y, DType.f32) for y in (scales, zero_points or 0))
    runs, shape = x, b.shape_of(x)
    if group_size:
        width = b.minimum(b.size(x, -1), group_size)
        groups = b.vector([b.sizes(x, 0, -1), b.div(b.size(x, -1), width)])
        runs = b.reshape(x, [groups, width])
        scale, zero = (b.reshape(y, [groups, 1]) if y.rank else y for y in (scale, zero))
    if "dequantize" in node.op_type:
        return b.reshape(b.mul(b.sub(b.cast(runs, DType.f32), zero), scale), shape)
    return b.reshape(_shifted_and_rounded(b, runs, scale, zero, quant_min, quant_max), shape)


def _shifted_and_rounded(
    b: Builder, x: Tensor, scale: Tensor, zero: Tensor, low: int, high: int
) -> Tensor:
    """Adds the zero point before it rounds, which settles ties differently."""
    steps = b.add(b.mul(b.cast(x, DType.f32), b.div(1, scale)), zero)
    return clamp(b, b(Round(), steps), low, high)


@reads(*decomposed("convert_element_type"))
def convert(b: Builder, node: TorchNode, x: Tensor, dtype: DType) -> Tensor:
    """Dynamic f16 quantisation is this cast and back, so it must round."""
    return as_type(b, x, dtype)
