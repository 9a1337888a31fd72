"""Quantised tensors. Each op is built in floats, between a Dequantize and a Quantize.

That is the form from which both runtimes build their integer kernels.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tflite.tensors import Levels, TensorInfo
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Convert
from graphwright.ops.quantization import Dequantize, Quantize
from graphwright.ops.support.known import is_zero


def _parameters(b: Builder, levels: Levels, dtype: DType) -> tuple[Tensor, Tensor | None]:
    scale = b.cast(b.constant(levels.scale), DType.f32)
    return scale, b.cast(b.constant(levels.zero), dtype) if levels.zero else None


def dequantized(b: Builder, x: Tensor, levels: Levels) -> Tensor:
    op = Dequantize(DType.f32, levels.axis, levels.block_size)
    return b(op, x, *_parameters(b, levels, x.dtype))


def quantized(b: Builder, x: Tensor, levels: Levels, dtype: DType) -> Tensor:
    op = Quantize(dtype, levels.axis, levels.block_size, loose_ties=True)
    return b(op, b.cast(x, DType.f32), *_parameters(b, levels, dtype))


def saturates_within(tensor: TensorInfo, low: float, high: float) -> bool:
    """Whether quantising to this tensor already clamps to these bounds, to the nearest level."""
    levels = tensor.levels
    if levels is None or levels.scale.shape or not tensor.dtype.is_integer:
        return False
    scale, zero = levels.scale.array().item(), levels.zero.array().item() if levels.zero else 0
    first, last = tensor.dtype.limits
    return bool(zero + low / scale < first + 0.5 and zero + high / scale > last - 0.5)


def transposed_weights(b: Builder, x: Tensor, perm: Sequence[int]) -> Tensor:
    """Transpose weights as they are stored, so that they stay compressed and next to their op."""
    match x:
        case Tensor(Dequantize(block_size=0) as op, [stored, scale, *zero]):
            op = op.replace(axis=perm.index(op.axis % len(perm))) if scale.shape else op
            return b(op, b.transpose(stored, perm), scale, *zero)
        case Tensor(Convert() as cast, [stored]) if stored.weight:
            return b(cast, b.transpose(stored, perm))
    return b.transpose(x, perm)


def rows_at(b: Builder, table: Tensor, indices: Tensor) -> Tensor:
    """Look up a vector of rows, and dequantise only those. No runtime gathers 4-bit integers."""
    match table:
        case Tensor(Dequantize(block_size=0) as op, [stored, *levels]) if stored.dtype.bits >= 8:
            if levels[0].shape and op.axis == 0:
                scale, *zero = (b.gather(each, indices) for each in levels)
                rows = b.cast(b.gather(stored, indices), DType.f32)
                axes = range(1, table.rank)
                rows = b.sub(rows, b.unsqueeze(b.cast(zero[0], DType.f32), *axes)) if zero else rows
                return b.mul(rows, b.unsqueeze(scale, *axes))
            return b(op, b.gather(stored, indices), *levels)
    return b.gather(table, indices)


def unless_zero(bias: Tensor | None) -> Tensor | None:
    """Converters give every layer a bias. A float one that is all zeros is left out."""
    stored = bias.operands[0] if bias and isinstance(bias.op, Convert) else bias
    return None if stored is None or is_zero(stored) else bias
