"""Rewriting quantised ops into the forms that OpenVINO runs in int8 or with compressed weights."""

from __future__ import annotations

import numpy as np

from graphwright.graph import DType, Node, Parameter, Tensor
from graphwright.graph.recipes import Mapped
from graphwright.graph.search import downstream, reachable, upstream
from graphwright.ops.activations import Clamp, Relu
from graphwright.ops.convolution import Convolution
from graphwright.ops.elementwise import Convert, Multiply
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.onnx.qlinear import IntegerProduct, MatMulInteger, QLinear
from graphwright.ops.pooling import MaxPool
from graphwright.ops.quantization import (
    Dequantize,
    DynamicFakeQuantize,
    DynamicQuantize,
    FakeQuantize,
    Quantize,
    real_range,
)
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.ops.slicing import Concat, Pad, Slice, Split
from graphwright.passes.fuse.guards import is_rounded_nearby, needs_exact_zeros
from graphwright.rewrite import Replacement, Rewriter, rule

_INTEGER_LAYERS = Convolution, MatMul, Gemm, Quantize, FakeQuantize
_SEARCH_LIMIT = 24  # tensors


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
            if _spoils_zero(b.root.output, q, *back):
                return None
            ranges = real_range(b, first, to, x, *forth), real_range(b, op, to, x, *back)
            if ranges[0] and ranges[1] and (first.loose_ties or not _moves_common_ties(*forth)):
                return b(FakeQuantize(2**to.bits), x, *ranges[0], *ranges[1])
    return None


def _spoils_zero(y: Tensor, q: Tensor, *levels: Tensor | None) -> bool:
    """A FakeQuantize counts up from its lowest level, so any other zero is off by a rounding."""
    zero = levels[1] if len(levels) > 1 else None
    return (zero.fact.scalar if zero else 0) != q.dtype.limits[0] and needs_exact_zeros(y)


def _moves_common_ties(scale: Tensor, zero: Tensor | None = None) -> bool:
    """Would ordinary data tie, and then round the other way? It ties at a scale such as 2 or 10.

    FakeQuantize multiplies by a reciprocal, and rounds to an even count from the lowest level.
    """
    assert scale.weight is not None
    mantissa = np.frexp(scale.weight.array().astype(np.float64))[0]
    is_odd = zero.weight.array().astype(np.int64) % 2 == 1 if zero and zero.weight else False
    return bool(np.all(mantissa * 256 % 1 == 0) and np.any((mantissa != 0.5) | is_odd))


@rule(Dequantize, makes=FakeQuantize)
def fake_quantize_input(
    b: Rewriter, op: Dequantize, q: Tensor, *back: Tensor | None
) -> Replacement:
    """OpenVINO runs a layer in int8 only after a FakeQuantize, even if it is fed integers."""
    if q.dtype not in (DType.i8, DType.u8) or op.to is not DType.f32 or op.block_size:
        return None
    is_fed = any(isinstance(x.op, Parameter) for x in upstream(q, _is_reordering, _SEARCH_LIMIT))
    users = (
        n.op for y in downstream(b.root.output, _keeps_levels, _SEARCH_LIMIT) for n in y.consumers
    )
    if not is_fed or not any(isinstance(user, _INTEGER_LAYERS) for user in users):
        return None
    if _spoils_zero(b.root.output, q, *back):
        return None
    if any(x and x.shape != () for x in back) or not (ends := real_range(b, op, q.dtype, q, *back)):
        return None
    return b(FakeQuantize(256), *b.alike(b.cast(q, DType.f32), *q.dtype.limits), *ends)


@rule(Quantize, makes=FakeQuantize)
def fake_quantize_output(
    b: Rewriter, op: Quantize, x: Tensor, *forth: Tensor | None
) -> Replacement:
    """A FakeQuantize joins the layer before it, but does not round ties to even."""
    if not op.loose_ties or op.to not in (DType.i8, DType.u8) or op.block_size or x.shape is None:
        return None
    if any(isinstance(user.op, Dequantize) for user in b.root.output.consumers):
        return None  # that pair is fused first
    ends = real_range(b, op, op.to, x, *forth) if x.dtype is DType.f32 else None
    return ends and b.cast(b(FakeQuantize(256), *b.alike(x, *ends, *op.to.limits)), op.to)


@rule(Dequantize, makes=FakeQuantize)
def sign_symmetric_weights(
    b: Rewriter, op: Dequantize, q: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Replacement:
    """OpenVINO's int8 convolutions take only signed weights with no zero point."""
    if q.weight is None or q.dtype is not DType.u8 or zero is None or zero.fact.scalar != 128:
        return None
    if (
        not q.weight.size
        or not q.rank
        or not any(isinstance(n.op, Convolution) for n in b.root.output.consumers)
    ):
        return None
    signed = Mapped(DType.i8, lambda levels: (levels ^ 0x80).view(np.int8), "signed", q.weight)
    return b(op, b.constant(signed), scale)


def _is_reordering(node: Node) -> bool:
    return isinstance(node.op, Reshaping | Transpose)


def _keeps_levels(node: Node) -> bool:
    """Is each element of its result one of its data's, or a zero of padding?"""
    if isinstance(node.op, Pad):
        return all(value.fact.scalar == 0 for value in node.inputs[3:])
    is_pool = isinstance(node.op, MaxPool) and len(node.outputs) == 1
    return is_pool or _is_reordering(node) or isinstance(node.op, Concat | Slice | Split)


@rule(FakeQuantize)
def drop_repeated_fake_quantize(
    b: Rewriter, op: FakeQuantize, x: Tensor, *ends: Tensor
) -> Replacement:
    """Drop a FakeQuantize whose input is at its levels already."""
    low, high, *out = (end.fact.scalar if end.shape == () else None for end in ends)
    if low is None or high is None or [low, high] != out or not low <= 0 < high:
        return None
    zero = -low / (high - low) * (op.levels - 1)
    if abs(zero - round(zero)) > 1e-4:
        return None

    def data_of(y: Tensor) -> list[Tensor]:
        is_joined = isinstance(y.op, Concat)
        return (y.operands if is_joined else y.operands[:1]) if _keeps_levels(y.producer) else []

    for count, y in enumerate(reachable([x], data_of)):
        is_level = y.op == op and [end.fact.scalar for end in y.operands[3:]] == out
        if count > _SEARCH_LIMIT or not (is_level or _keeps_levels(y.producer)):
            return None
    return x


@rule(FakeQuantize)
def quantize_before_reordering(
    b: Rewriter, op: FakeQuantize, x: Tensor, *ends: Tensor
) -> Replacement:
    """Next to its layer, a FakeQuantize joins the kernel, and only bytes are then moved."""
    if not _is_reordering(x.producer) or any(end.shape != () for end in ends):
        return None
    y, *rest = x.operands
    layer = y.operands[0] if isinstance(y.op, Relu | Clamp) else y
    if not isinstance(layer.op, Convolution) or not (x.has_one_consumer and y.has_one_consumer):
        return None
    return b(x.op, b(op, y, *ends), *rest)


@rule(Quantize)
def drop_requantization(b: Rewriter, op: Quantize, x: Tensor, *forth: Tensor | None) -> Replacement:
    """A Quantize undoes a Dequantize that has the same scale and zero point."""
    match x:
        case Tensor(Dequantize(DType.f32), [q, scale, *_] as back) if q.dtype is op.to:
            is_same = scale.shape == () and [t.weight for t in back[1:]] == [
                t and t.weight for t in forth
            ]
            is_exact = op.to.is_integer and op.to.bits <= 16 and op.precision is None
            if is_same and is_exact and all(t.weight for t in back[1:]):
                return q if 1e-30 < (scale.fact.scalar or 0) < 1e30 else None
    return None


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


RULES = (
    open_quantized_op,
    drop_requantization,
    fuse_fake_quantize,
    fake_quantize_input,
    fake_quantize_output,
    sign_symmetric_weights,
    drop_repeated_fake_quantize,
    quantize_before_reordering,
    fuse_dynamic_product,
)
