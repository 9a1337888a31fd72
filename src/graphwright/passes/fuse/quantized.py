"""Rewriting quantised ops into the forms that OpenVINO runs in int8 or with compressed weights."""

from __future__ import annotations

import numpy as np

from graphwright.graph import DType, Tensor
from graphwright.ops.elementwise import Convert, Multiply
from graphwright.ops.onnx.qlinear import IntegerProduct, MatMulInteger, QLinear
from graphwright.ops.quantization import (
    Dequantize,
    DynamicFakeQuantize,
    DynamicQuantize,
    FakeQuantize,
    Quantize,
)
from graphwright.passes.fuse.guards import is_rounded_nearby
from graphwright.rewrite import Replacement, Rewriter, rule

_LEAST_SCALE = 2.0**-126  # the reciprocal of a smaller one may overflow


@rule(QLinear, makes=FakeQuantize)
def open_quantized_op(b: Rewriter, op: QLinear, *inputs: Tensor | None) -> Replacement:
    """Decompose a QLinear op, so that its Quantize can fuse with the next op's Dequantize."""
    return op.decompose(b, *inputs)


@rule(Dequantize, makes=FakeQuantize)
def fuse_fake_quantize(b: Rewriter, op: Dequantize, q: Tensor, *back: Tensor | None) -> Replacement:
    """Fuse Quantize and Dequantize. The levels are the same; a rare tie may round either way."""
    match q:
        case Tensor(Quantize(to, block_size=0, precision=None | DType.f32) as first, [x, *forth]):
            if not to.is_integer or op.block_size or {x.dtype, op.to} != {DType.f32}:
                return None
            if to.bits > 8:  # OpenVINO removes such a FakeQuantize, and its clamp with it
                return None
            if x.shape is None or x.weight is not None or is_rounded_nearby(b.root.output):
                return None
            ranges = _range(b, first, to, x, *forth), _range(b, op, to, x, *back)
            if ranges[0] and ranges[1] and not _moves_common_ties(*forth):
                return b(FakeQuantize(2**to.bits), x, *ranges[0], *ranges[1])
    return None


def _moves_common_ties(scale: Tensor, zero: Tensor | None = None) -> bool:
    """Would ordinary data tie, and then round the other way? It ties at a scale such as 2 or 10.

    FakeQuantize multiplies by a reciprocal, and rounds to an even count from the lowest level.
    """
    assert scale.weight is not None
    mantissa = np.frexp(scale.weight.array().astype(np.float64))[0]
    is_odd = zero.weight.array().astype(np.int64) % 2 == 1 if zero and zero.weight else False
    return bool(np.all(mantissa * 256 % 1 == 0) and np.any((mantissa != 0.5) | is_odd))


def _range(
    b: Rewriter, op: Quantize | Dequantize, dtype: DType, x: Tensor, *parameters: Tensor | None
) -> list[Tensor] | None:
    """The real values of the lowest and the highest quantised integer."""
    weights = [tensor.weight for tensor in parameters if tensor is not None]
    scale, *zero = [np.nan if w is None else w.array().astype(np.float64) for w in weights]
    with np.errstate(over="ignore"):
        ends = [np.asarray((end - sum(zero)) * scale, np.float32) for end in dtype.limits]
        if not np.all(np.isfinite(ends[1] - ends[0]) & (scale >= _LEAST_SCALE)):
            return None
    spread = [op.spread(b, x, b.constant(end)) for end in ends]
    return [b.unsqueeze(end, *range(x.rank - end.rank)) if end.rank else end for end in spread]


@rule(Multiply, makes=DynamicFakeQuantize)
def fuse_dynamic_product(b: Rewriter, op: Multiply, *factors: Tensor) -> Replacement:
    """Rewrite a dynamically quantised integer MatMul or Conv, and its rescaling, in floats."""
    for total, scales in (factors, factors[::-1]):
        match total, scales:
            case (
                Tensor(Convert(DType.f32), [Tensor(IntegerProduct() as product) as sums]),
                Tensor(Multiply(), [first, second]),
            ) if len(sums.consumers) == len(total.consumers) == 1:
                q, w, zero, w_zero = [*sums.producer.arguments, None, None][:4]
                if q is None or w is None or not isinstance(q.op, DynamicQuantize):
                    return None
                codes, own_scale, own_zero = q.producer.outputs
                if q is not codes or zero is not own_zero or own_scale not in (first, second):
                    return None
                if is_rounded_nearby(b.root.output):
                    return None
                w_scale = second if first is own_scale else first
                if w_scale.shape == () or _is_by_column(product, w, w_scale):
                    _, weights = product.operands(b, q, w, None, w_zero)
                    x = b(DynamicFakeQuantize(), q.operands[0])
                    return product.product(b, x, b.mul(weights, w_scale))
    return None


def _is_by_column(op: IntegerProduct, w: Tensor, scale: Tensor) -> bool:
    if w.shape is None or len(w.shape) < 2:
        return False
    return scale.shape == (1,) or (isinstance(op, MatMulInteger) and scale.shape == w.shape[-1:])


RULES = open_quantized_op, fuse_fake_quantize, fuse_dynamic_product
