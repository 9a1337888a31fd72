"""Folding scales and shifts into the weights and bias of a convolution or matrix product."""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array, DType, Node, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.convolution import Conv, Convolution
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.normalization import BatchNorm
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.passes.fuse.constants import (
    SHIFT_LIMIT,
    lost_shifts,
    representable,
    scaling,
    shifting,
)
from graphwright.passes.matching import owned_constant, same_shape
from graphwright.passes.precision.demands import is_a, is_learned_layer
from graphwright.passes.precision.sensitivity import is_rounded, is_sensitive
from graphwright.rewrite import Replacement, Rewriter, rule

_Layer = Convolution | MatMul | Gemm
_GAINS = 2.0**-64, 2.0**24  # factors in this range keep trained weights within f32's
_CHECKED_SIZE = 1 << 16  # a weight of more elements is taken to be trained, and is not read
_INPUT_SHIFT_LIMIT = 4  # inputs vary by about 1, and a larger offset would drown that


def _is_editable(y: Tensor) -> bool:
    """Is `y` the single-consumer output of a layer whose constant weights can be rescaled?"""
    op = y.op
    if not isinstance(op, _Layer) or not y.has_one_consumer or y.shape is None:
        return False
    weights = y.operands[1]
    if not owned_constant(weights) or not weights.dtype.is_float or weights.dtype.bits < 32:
        return False
    return isinstance(op, Convolution) or weights.rank == 2


def _along(values: Array, x: Tensor, axis: int) -> Array | None:
    """`values` as a vector for `axis`, if they vary on no other axis when broadcast to `x`."""
    size = x.dims[axis] if x.shape and values.ndim <= x.rank else None
    if not isinstance(size, int):
        return None
    aligned = (1,) * (x.rank - values.ndim) + values.shape
    if values.size != aligned[axis] or values.size not in (1, size):
        return None
    return np.broadcast_to(values.ravel(), size)


def _channel_axis(op: Op) -> int:
    return 1 if isinstance(op, Convolution) else -1


def _stays_in_range(layer: Node, weights: Tensor, factors: Array) -> bool:
    """Can the weights be scaled by any of the factors, without overflow or underflow?"""
    gains = np.abs(factors[factors != 0])
    if not gains.size or not weights.weight:
        return bool(weights.weight)
    if not _GAINS[0] <= gains.min() <= gains.max() <= _GAINS[1]:
        return False
    if weights.weight.size > _CHECKED_SIZE:
        return True
    values = np.abs(weights.weight.array())
    largest = float(values.max(initial=0))
    # Trained weights include some that have decayed to almost nothing, and that may vanish.
    smallest = largest if is_learned_layer(layer) else values[values != 0].min(initial=largest)
    ends = np.array([float(smallest) * float(gains.min()), largest * float(gains.max())])
    return representable(ends, weights.dtype)


def _may_round_differently(y: Tensor, layer: Node) -> bool:
    """May `y` change in its last bits? A learned layer's are noise, unless they are rounded."""
    return not is_sensitive(y) or (not is_rounded(y) and is_learned_layer(layer))


def _times(b: Rewriter, x: Tensor, factors: Array, axis: int) -> Tensor:
    shape = [factors.size if index == axis % x.rank else 1 for index in range(x.rank)]
    return b.mul(x, b.constant(factors.reshape(shape), x.dtype))


def _scaled_layer(b: Rewriter, y: Tensor, values: Array) -> Tensor | None:
    """`y * values` folded into the weights, where `y` is a layer's output or that plus a bias."""
    if isinstance(y.op, ops.Add) and y.has_one_consumer and (shifted := shifting(y)):
        inner, offsets = shifted
        if not isinstance(inner.op, _Layer) or not _is_scalable_bias(offsets):
            return None
        layer = _scaled_layer(b, inner, values)
        return layer and b.add(layer, b.constant(offsets * values, y.dtype))
    factors = _along(values, y, _channel_axis(y.op)) if _is_editable(y) else None
    if factors is None or not _stays_in_range(y.producer, y.operands[1], factors):
        return None
    if not _may_round_differently(b.root.output, y.producer):
        return None
    op, (x, weights, *rest) = y.op, y.producer.arguments
    assert weights is not None
    bias = rest[0] if rest else None
    if bias and not (bias.weight and _is_scalable_bias(bias.weight.array())):
        return None
    if isinstance(op, Conv):
        weights = _times(b, weights, factors, 0)
    elif isinstance(op, MatMul | Gemm):
        weights = _times(b, weights, factors, 0 if op.transpose_b else 1)
    elif isinstance(op, Convolution) and op.groups == 1:
        weights = _times(b, weights, factors, 1)
    else:
        return None
    return b(op, x, weights, bias and b.mul(bias, b.constant(factors, bias.dtype)), *rest[1:])


def _is_scalable_bias(offsets: Array) -> bool:
    """A large bias cancels a large product, and would leave their rounding errors if scaled."""
    return bool(np.abs(offsets).max(initial=0) <= SHIFT_LIMIT)


def _follows_layer(x: Tensor) -> bool:
    if isinstance(x.op, ops.Add):
        return any(isinstance(operand.op, _Layer) for operand in x.operands)
    return isinstance(x.op, _Layer)


@rule(ops.Multiply, ops.Divide)
def fold_scale_into_layer(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    found = scaling(b.root.output) if any(map(_follows_layer, inputs)) else None
    return _scaled_layer(b, *found) if found else None


@rule(ops.Multiply, ops.Divide)
def fold_scale_past_reshapes(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    """Fold a scalar back through reshapes: attention scales Q and K after splitting heads."""
    if not any(isinstance(x.op, Reshaping | Transpose) for x in inputs):
        return None
    found = scaling(b.root.output)
    if found is None or found[1].size != 1 or not same_shape(found[0], b.root.output):
        return None
    x, moves = found[0], list[Node]()
    while isinstance(x.op, Reshaping | Transpose) and x.has_one_consumer and len(moves) < 4:
        moves.append(x.producer)
        x = x.operands[0]
    scaled = _scaled_layer(b, x, found[1].reshape(()))
    for node in reversed(moves):
        scaled = scaled and b(node.op, scaled, *node.inputs[1:])
    return scaled


@rule(ops.Add, ops.Subtract)
def fold_shift_into_bias(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    if not any(isinstance(x.op, Convolution | Gemm) and x.has_one_consumer for x in inputs):
        return None
    found = shifting(b.root.output)
    if found is None or not isinstance(layer := found[0].op, Convolution | Gemm):
        return None
    y, offsets = found[0], _along(found[1], found[0], _channel_axis(layer))
    x, weights, *rest = y.producer.arguments
    bias = rest[0] if rest else None
    if offsets is None or (bias and not bias.weight) or getattr(layer, "beta", 1) != 1:
        return None
    if not _may_join_bias(b.root.output, y.producer, bias, offsets):
        return None
    shift = b.constant(offsets, y.dtype)
    return b(layer, x, weights, b.add(bias, shift) if bias else shift, *rest[1:])


def _may_join_bias(y: Tensor, layer: Node, bias: Tensor | None, offsets: Array) -> bool:
    """May a layer add `offsets` within its own sum, and not after it, to give `y`?"""
    is_learned = is_learned_layer(layer)
    if not bias or not bias.weight:
        is_quantized = all(is_a(x.op, "Dequantize", "FakeQuantize") for x in layer.inputs[:2])
        return is_learned or is_quantized or not is_sensitive(y)  # int8 kernels need the bias
    if not y.dtype.is_native or not _may_round_differently(y, layer):
        return False
    with np.errstate(all="ignore"):
        lost = lost_shifts(bias.weight.array().astype(np.float64), offsets, y.dtype)
    return not (_is_most(lost) if is_learned else lost.any())


def _is_most(lost: Array) -> bool:
    """A few of many trained shifts are tiny by chance, but an epsilon is tiny in every channel."""
    return 2 * int(lost.sum()) > lost.size


@rule(BatchNorm)
def fold_batch_norm(b: Rewriter, op: BatchNorm, x: Tensor, *parameters: Tensor) -> Replacement:
    weights = [parameter.weight for parameter in parameters if parameter.weight]
    if len(weights) < len(parameters) or not _follows_layer(x) or x.shape is None:
        return None
    shape = (-1, *[1] * (x.rank - 2))
    scale, bias, mean, variance = (w.array().astype(np.float64).reshape(shape) for w in weights)
    with np.errstate(all="ignore"):
        spread = np.sqrt(variance + op.epsilon)
        factors = scale / spread
    if not (np.abs(mean) <= SHIFT_LIMIT * spread).all():  # x - mean must come before the scale
        return None
    if not np.isfinite(factors).all() or _is_most(lost_shifts(-mean * factors, bias, DType.f32)):
        return None
    scaled = _scaled_layer(b, x, factors)
    return scaled and b.add(scaled, b.constant(bias - mean * factors, x.dtype))


@rule(Conv, MatMul, Gemm)
def fold_input_scale(
    b: Rewriter, op: Op, x: Tensor, weights: Tensor, *rest: Tensor | None
) -> Replacement:
    """Fold a scale of the input into the weights. Scaling leaves zero padding unchanged."""
    return None if _has_feature_scales(op, x) else _with_input_scale(b, op, x, weights, *rest)


@rule(MatMul, Gemm)
def fold_feature_scales(
    b: Rewriter, op: Op, x: Tensor, weights: Tensor, *rest: Tensor | None
) -> Replacement:
    """The same for factors that differ. They spread a channel's weights, which spoils rounding."""
    return _with_input_scale(b, op, x, weights, *rest) if _has_feature_scales(op, x) else None


def _has_feature_scales(op: Op, x: Tensor) -> bool:
    found = None if isinstance(op, Conv) else scaling(x)
    return found is not None and bool(np.ptp(np.abs(found[1])))


def _with_input_scale(
    b: Rewriter, op: Op, x: Tensor, weights: Tensor, *rest: Tensor | None
) -> Tensor | None:
    found = scaling(x) if x.has_one_consumer else None
    factors = _input_vector(op, x, weights, *found) if found else None
    if not found or factors is None or not _stays_in_range(b.root, weights, factors):
        return None
    if not _may_round_differently(b.root.output, b.root):
        return None
    if not isinstance(op, Conv):
        axis = 1 if getattr(op, "transpose_b", False) else 0
        return b(op, found[0], _times(b, weights, factors, axis), *rest)
    return b(op, found[0], b.mul(weights, _per_filter(b, op, weights, factors)), *rest)


@rule(Conv)
def fold_input_shift(
    b: Rewriter, op: Conv, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Replacement:
    """Fold a shift of the input into the bias. Padding rules this out, as it is not shifted."""
    found = shifting(x) if x.has_one_consumer and not op.window.is_padded else None
    offsets = _input_vector(op, x, weights, *found) if found else None
    if not found or offsets is None or (bias and not bias.weight):
        return None
    if not _is_small_shift(offsets, weights) or is_sensitive(b.root.output):
        return None
    products = b.mul(weights, _per_filter(b, op, weights, offsets))
    shift = b.reduce(ReduceSum, products, range(1, weights.rank))
    return b(op, found[0], weights, b.add(bias, shift) if bias else shift)


def _is_small_shift(offsets: Array, weights: Tensor) -> bool:
    """Is it safe to cancel after the sum? Large weights suggest that the input varies little."""
    largest = np.abs(offsets).max(initial=0)
    if largest > _INPUT_SHIFT_LIMIT or not weights.weight:
        return False
    chunks = weights.weight.chunks()
    return all(np.abs(chunk).max() * largest <= _INPUT_SHIFT_LIMIT**2 for chunk in chunks)


def _input_vector(op: Op, x: Tensor, weights: Tensor, raw: Tensor, values: Array) -> Array | None:
    if not owned_constant(weights) or weights.dtype.bits < 32 or not same_shape(raw, x):
        return None
    if not isinstance(op, Conv) and (weights.rank != 2 or getattr(op, "transpose_a", False)):
        return None
    return _along(values, x, _channel_axis(op))


def _per_filter(b: Rewriter, op: Conv, weights: Tensor, vector: Array) -> Tensor:
    """A value for each input channel, shaped to broadcast against the weights."""
    grouped = vector.reshape(op.groups, -1, *[1] * (weights.rank - 2))
    filters = (weights.fact.static_shape or (1,))[0] // op.groups
    return b.constant(grouped.repeat(filters, 0) if op.groups > 1 else grouped, weights.dtype)


fold_feature_scales.group = fold_input_scale.name

RULES = [
    fold_scale_into_layer,
    fold_shift_into_bias,
    fold_batch_norm,
    fold_input_scale,
    fold_feature_scales,
    fold_input_shift,
]
