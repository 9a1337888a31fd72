"""Recovering Dequantize from the forms that quantised weights have in IR.

onnxruntime folds those forms to floats. In a layer between quantised activations, it then
quantises the floats again, with one scale for all channels.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from graphwright.graph import Array, DType, Node, Op, Tensor
from graphwright.ops.elementwise import Convert, Multiply, Subtract
from graphwright.ops.quantization import Dequantize, FakeQuantize
from graphwright.ops.shape import Reshaping
from graphwright.passes.matching import either_order, same_shape
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement, Rewriter, rule

_ZERO_SLACK = 1e-4  # steps; ranges are rounded to f32, so their zero point is not quite whole


class _Quantized(NamedTuple):
    """`(levels - zero) * scale`, where both arrays broadcast to the shape of the levels."""

    levels: Tensor
    scale: Array
    zero: Array


@rule("Convolution", "MatMul", "Gemm", makes=Dequantize)
def fuse_dequantize(b: Rewriter, op: Op, x: Tensor, w: Tensor, *rest: Tensor | None) -> Replacement:
    """Only where the input is quantised too. Elsewhere the runtime would start to quantise it."""
    source = w.operands[0] if isinstance(w.op, Reshaping) else w
    shape = w.fact.static_shape
    if not isinstance(source.op, Multiply | FakeQuantize) or w.dtype is not DType.f32:
        return None
    if not shape or 0 in shape or not _is_quantized(b, x):
        return None
    found = _scaled_levels(source) or _fake_quantized(b, source)
    grid = found and _along_one_axis(found, shape)
    if not found or not grid:
        return None
    axis, scale, zero = grid
    levels, (low, high) = b.reshape(found.levels, shape), found.levels.dtype.limits
    if not np.all((scale > 0) & (zero == np.rint(zero)) & (low <= zero) & (zero <= high)):
        return None
    parameters = b.constant(scale, DType.f32), b.constant(zero, levels.dtype)
    return b(op, x, b(Dequantize(DType.f32, axis), levels, *parameters), *rest)


def inherits_levels(node: Node) -> bool:
    """Does onnxruntime's optimiser quantise its result as its input is?"""
    return is_a(node.op, "Reshaping", "Transpose", "Slice", "MaxPool")


def _is_quantized(b: Rewriter, x: Tensor) -> bool:
    """Will it be a Dequantize of 8 bits, or the result of moving one?"""
    while inherits_levels(x.producer):
        x = x.operands[0]
    if isinstance(x.op, FakeQuantize):
        x = x.op.decompose(b, *x.operands)
    return isinstance(x.op, Dequantize) and x.operands[0].dtype.bits == 8


def _scaled_levels(w: Tensor) -> _Quantized | None:
    """A cast of stored integers, maybe less a zero point, times a scale."""
    for steps, factor in either_order(*w.operands) if isinstance(w.op, Multiply) else ():
        cast, *offset = steps.operands if isinstance(steps.op, Subtract) else [steps]
        scale, zero = _values(factor), _values(offset[0]) if offset else np.zeros(())
        match cast:
            case Tensor(Convert(), [levels]) if levels.weight and same_shape(levels, w):
                if levels.dtype in (DType.i8, DType.u8) and scale is not None and zero is not None:
                    return _Quantized(levels, scale, zero)
    return None


def _fake_quantized(b: Rewriter, w: Tensor) -> _Quantized | None:
    """Stored floats that are rounded to 255 or 256 levels, as training leaves them."""
    if not isinstance(w.op, FakeQuantize) or w.op.levels not in (255, 256):
        return None
    floats, *ends = w.operands
    low, high, out_low, out_high = map(_values, ends)
    if low is None or high is None or out_low is None or out_high is None:
        return None
    if not floats.weight or not same_shape(floats, w) or not np.all(out_low < out_high):
        return None
    scale = (out_high - out_low) / (w.op.levels - 1)
    lowest = 128 - w.op.levels  # the levels are signed, and end at 127
    zero = lowest - out_low / scale
    if not np.all(np.abs(zero - np.rint(zero)) <= _ZERO_SLACK):
        return None
    inputs = b.alike(floats, *(b.constant(end, DType.f32) for end in (low, high)), lowest, 127)
    return _Quantized(b.cast(w.op.decompose(b, *inputs), DType.i8), scale, np.rint(zero))


def _values(x: Tensor) -> Array | None:
    """The finite values of a constant, which may be stored in a narrower type."""
    weight = x.operands[0].weight if isinstance(x.op, Convert) else x.weight
    if weight is None or (weight.dtype is not x.dtype and weight.dtype.bits > 16):
        return None
    values = weight.array().astype(np.float64)
    return values if np.isfinite(values).all() else None


def _along_one_axis(found: _Quantized, shape: tuple[int, ...]) -> tuple[int, Array, Array] | None:
    """An axis of the levels once they have this shape, and the scale and zero point along it."""
    stored = found.levels.fact.static_shape or ()
    scale, zero = np.broadcast_arrays(found.scale, found.zero)
    if scale.size == 1:
        return 1, scale.reshape(()), zero.reshape(())
    sizes = (1,) * (len(stored) - scale.ndim) + scale.shape
    first, *_, last = [axis for axis, size in enumerate(sizes) if size > 1] * 2
    if sizes[first : last + 1] == stored[first : last + 1]:
        for axis, size in enumerate(shape):
            if size == scale.size and prod(shape[:axis]) == prod(stored[:first]):
                return axis, scale.ravel(), zero.ravel()
    return None


RULES = [fuse_dequantize]
