"""Quantisation. Paddle's is symmetric, and its scale is the value of the highest code.

The codes themselves travel as floats.
"""

from __future__ import annotations

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import along, axis_in
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Convert
from graphwright.ops.quantization import Dequantize, FakeQuantize, Quantize
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.support.known import is_zero
from graphwright.ops.support.vectors import flat

_TIES_TO_EVEN = 0  # this `round_type` also has one more negative code
_FLOAT8_TOPS = 448, 57344
_LINEAR = "X Scale ZeroPoint InAccum InState -> Y"


def _top_code(bits: int) -> int:
    if not 2 <= bits <= 16:
        raise InvalidModel(f"its codes have {bits} bits")
    return (1 << bits - 1) - 1


def _linear_top(node: PaddleNode, zero: Tensor | None) -> int:
    node.ignore("qmin", "moving_rate")
    if zero and not is_zero(zero):
        raise Unsupported(
            "its zero point is not 0, and Paddle's kernels disagree on what that means"
        )
    top = node.int("qmax", None) or _top_code(node.int("bit_length", 8))
    if top in _FLOAT8_TOPS:
        raise Unsupported("quantisation to 8-bit floats is not supported")
    return top


def _spread(b: Builder, scale: Tensor, x: Tensor, axis: int) -> Tensor:
    return b.scalar(scale) if scale.fact.size == 1 else along(b, flat(b, scale), x, axis)


def _rounded(
    b: Builder, x: Tensor, scale: Tensor, top: int, rounding: int, *, codes: bool
) -> Tensor:
    """`x` rounded to its levels: as their codes, or else as their values."""
    bottom = -top - (rounding == _TIES_TO_EVEN)
    low = b.mul(scale, bottom / top)
    ends = b.alike(x, bottom, top)[1:] if codes else (low, scale)
    return b(FakeQuantize(top - bottom + 1), x, low, scale, *ends)


def _levels(b: Builder, scale: Tensor, top: int) -> list[Tensor]:
    """The step, and for a whole tensor the zero point, by which onnxruntime knows the type."""
    if scale.fact.size == 1:
        return [b.div(b.scalar(scale), top), b.constant(0, DType.i8)]
    return [b.div(flat(b, scale), top)]


def _restored(b: Builder, codes: Tensor, scale: Tensor, top: int, axis: int) -> Tensor:
    """The values of codes. Those that fit in a byte become integers, which runtimes look for."""
    match codes:
        case Tensor(Convert(), [source]) if source.dtype is DType.i8:
            codes = source
        case _ if codes.weight and all(map(_fits_byte, codes.weight.chunks())):
            codes = b.cast(codes, DType.i8)
    if codes.dtype is DType.i8:
        return b(Dequantize(scale.dtype, max(axis, 0)), codes, *_levels(b, scale, top))
    return b.mul(b.cast(codes, scale.dtype), b.div(_spread(b, scale, codes, axis), top))


def _fits_byte(values: np.ndarray) -> bool:
    return bool((np.clip(np.rint(values), -128, 127) == values).all())


@reads("quantize_linear", _LINEAR)
def quantize_linear(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor, zero: Tensor | None = None, *_: Tensor
) -> Tensor:
    top, axis = _linear_top(node, zero), node.int("quant_axis", 0)
    rounding = node.int("round_type", _TIES_TO_EVEN)
    if node.flag("only_observer"):
        return x
    if not node.flag("is_test", True):
        raise Unsupported("it measures its scale, as in training")
    is_positive = scale.weight is not None and bool((scale.weight.array() > 1e-30).all())
    if (top, rounding) == (127, _TIES_TO_EVEN) and is_positive:  # an empty channel has the scale 0
        return b.cast(b(Quantize(DType.i8, max(axis, 0)), x, *_levels(b, scale, top)), x.dtype)
    scale = b.select(b.less(1e-30, scale), scale, 1e-6)
    return _rounded(b, x, _spread(b, scale, x, axis), top, rounding, codes=True)


@reads("dequantize_linear", _LINEAR)
def dequantize_linear(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor, zero: Tensor | None = None, *_: Tensor
) -> Tensor:
    node.ignore("round_type")
    top, axis = _linear_top(node, zero), node.int("quant_axis", 0)
    return x if node.flag("only_observer") else _restored(b, x, scale, top, axis)


@reads(
    """fake_quantize_abs_max fake_quantize_dequantize_abs_max fake_channel_wise_quantize_abs_max
    fake_channel_wise_quantize_dequantize_abs_max fake_quantize_range_abs_max
    fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max""",
    "X InScale InAccum|Iter InState -> Out OutScale",
)
def fake_quantize(
    b: Builder, node: PaddleNode, x: Tensor, scale: Tensor | None = None, *_: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The scale is either stored, or the largest magnitude in the tensor or in each channel."""
    node.ignore("moving_rate", "window_size")
    axis = node.int("quant_axis", 0)
    if scale is None:
        kept = [axis_in(x, axis)] if "channel_wise" in node.op_type else []
        scale = flat(b, b.reduce(ReduceMax, b(Abs(), x), set(range(x.rank)) - set(kept)))
    elif not node.flag("is_test"):
        raise Unsupported("it measures its scale, as in training")
    top, rounding = _top_code(node.int("bit_length", 8)), node.int("round_type", 1)
    spread = _spread(b, b.maximum(scale, 1e-30), x, axis)
    return _rounded(b, x, spread, top, rounding, codes="dequantize" not in node.op_type), scale


@reads("fake_dequantize_max_abs dequantize_abs_max", "X Scale")
def dequantize_max_abs(b: Builder, node: PaddleNode, x: Tensor, scale: Tensor) -> Tensor:
    return b.div(b.mul(b.cast(x, scale.dtype), b.scalar(scale)), node.float("max_range"))


@reads("fake_channel_wise_dequantize_max_abs", "X *Scales")
def dequantize_channels(b: Builder, node: PaddleNode, x: Tensor, scales: list[Tensor]) -> Tensor:
    """With a second scale, `x` is the product of quantised activations and weights."""
    tops = [_top_code(bits) for bits in node.ints("quant_bits", (8,))]
    axis, columns = node.int("quant_axis", 0), node.int("x_num_col_dims", 1)
    if len(scales) == 1:
        return _restored(b, x, scales[0], tops[0], axis)
    factor = b.div(b.mul(_spread(b, scales[0], x, columns), b.scalar(scales[1])), tops[0] * tops[1])
    return b.mul(x, factor)


@reads("moving_average_abs_max_scale", "X InAccum InState")
def observer(b: Builder, node: PaddleNode, x: Tensor, *_: Tensor | None) -> Tensor:
    node.ignore("moving_rate")
    return x
