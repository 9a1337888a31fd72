"""How much precision each op demands of its inputs.

Ops are named, not imported, so that a conversion loads only the ops that its model has.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache
from math import isinf
from typing import TypeAlias

import numpy as np

from graphwright.graph import Array, Node, Op, Tensor, Weight
from graphwright.passes.captures import is_model_input
from graphwright.passes.derived import known_weight


class Need(IntEnum):
    """How much of a float's precision matters. Each level includes those before it."""

    NONE = 0
    GUARDED = 1  # it reaches a logarithm, a root, a divisor or a huge gain, so its range matters
    AMPLIFIED = 2  # a later sum may cancel most of it, or it is quantised
    EXACT = 3  # it reaches a size, an index, a comparison, a rounding or an angle


Demands: TypeAlias = Iterator[tuple[Tensor, Need]]

_BUILT_IN = "graphwright.ops.", "graphwright.graph."
_KEEP_UNITS = "Rearrangement", "Convert", "Multiply", "Divide", "ReduceMean", "AveragePool"
_LARGE_GAIN = 1024
_LARGE_OFFSET = 16  # f16 rounds values of this size by about 0.01
_SAMPLE = 1 << 14  # elements read from a weight
_LEARNED_SIZE, _LEARNED_TERMS, _LEARNED_VALUES = 1024, 16, 64
_REACH = 6  # how many producers a search follows; giving up only makes more values sensitive


@cache
def _kinds(kind: type[Op]) -> frozenset[str]:
    """The names of the built-in classes that an op counts as."""
    return frozenset(c.__name__ for c in kind.counts_as if c.__module__.startswith(_BUILT_IN))


def is_a(op: Op, *kinds: str) -> bool:
    return not _kinds(type(op)).isdisjoint(kinds)


# What an op demands whatever becomes of its outputs

_OWN: dict[str, Callable[[Node], Demands]] = {}


def own_demands(node: Node) -> Demands:
    for kind in _kinds(type(node.op)):
        if kind in _OWN:
            yield from _OWN[kind](node)
    if _is_unknown(node.op):
        yield from _each(node.inputs, Need.AMPLIFIED)


def _is_unknown(op: Op) -> bool:
    """Is it an extension's op, or one that could not be read? It may do anything with a value."""
    if is_a(op, "Opaque"):
        return bool(getattr(op, "reason", ""))
    return _kinds(type(op)) <= {"Op", "Composite"}


def _demands(kinds: str) -> Callable[[Callable[[Node], Demands]], Callable[[Node], Demands]]:
    def register(function: Callable[[Node], Demands]) -> Callable[[Node], Demands]:
        _OWN.update(dict.fromkeys(kinds.split(), function))
        return function

    return register


def _each(tensors: list[Tensor], need: Need) -> Demands:
    return ((tensor, need) for tensor in tensors)


@_demands("Floor Ceiling Round RoundAway FloorDivide Mod FloorMod Sign Range Sin Cos Tan")
@_demands("ArgExtreme Hardmax TopK Unique SearchSorted NonZero OneHot NonMaxSuppression CTCGreedy")
@_demands("ThresholdedRelu Shrink BitCast FormatNumber ToPowerOfTwo AffineGrid CTCBeamSearch")
@_demands("DetectionOutput Proposal")
def _every_input(node: Node) -> Demands:
    return _each(node.inputs, Need.EXACT)


@_demands("Resize GridSample RegionPooling CropAndResize Dequantize")
def _coordinates_or_scales(node: Node) -> Demands:
    return _each(node.inputs[1:], Need.EXACT)


@_demands("MaxPool AdaptiveMaxPool")
def _positions_of_maxima(node: Node) -> Demands:
    if any(positions.consumers for positions in node.outputs[1:]):
        yield node.inputs[0], Need.EXACT


@_demands("DeformConv")
def _offsets(node: Node) -> Demands:
    yield node.inputs[2], Need.AMPLIFIED


@_demands("Quantize FakeQuantize FakeConvert")
def _quantisation(node: Node) -> Demands:
    yield node.inputs[0], Need.AMPLIFIED
    yield from _each(node.inputs[1:], Need.EXACT)


@_demands("QLinear QAttention MatMulNBits MatMulIntegerToFloat DynamicQuantizeMatMul")
@_demands("GatherBlockQuantized")
def _constant_scales(node: Node) -> Demands:
    return _each([x for x in node.inputs if x.weight], Need.EXACT)


@_demands("Convert")
def _cast(node: Node) -> Demands:
    return _each([] if node.output.dtype.is_float else node.inputs, Need.EXACT)


@_demands("Equal NotEqual Less LessEqual Greater GreaterEqual")
def _comparison(node: Node) -> Demands:
    known = [x.fact.scalar for x in node.inputs]
    if any(isinstance(value, float) and isinf(value) for value in known):
        return  # a test for masked scores
    # `where(x > 0, x, ...)` is an activation, which some models have after every layer.
    is_activation = 0 in known and all(
        is_a(user.op, "Select") and any(x in user.inputs and not x.weight for x in node.inputs)
        for user in node.output.consumers
    )
    yield from _each(node.inputs, Need.AMPLIFIED if is_activation else Need.EXACT)


@_demands("Log Sqrt Reciprocal ReduceLogSum")
def _pole_at_zero(node: Node) -> Demands:
    yield node.inputs[0], Need.GUARDED


@_demands("Log1p Asin Acos Acosh Atanh")
def _pole_at_one(node: Node) -> Demands:
    yield node.inputs[0], Need.AMPLIFIED


@_demands("Divide")
def _divisor(node: Node) -> Demands:
    x, divisor = node.inputs
    if not known_weight(divisor):
        yield divisor, Need.GUARDED
    elif peak := _peak(divisor):
        yield from _amplified(x, 1 / peak)


@_demands("Power MixedPower")
def _power(node: Node) -> Demands:
    base, exponent = node.inputs
    if exponent.fact.scalar is None:
        yield base, Need.AMPLIFIED  # as in 0.999 ** step
    elif exponent.fact.scalar < 1:
        yield base, Need.GUARDED


@_demands("Multiply")
def _scale(node: Node) -> Demands:
    for x, factor in (node.inputs, node.inputs[::-1]):
        if peak := _peak(factor):
            yield from _amplified(x, peak)
    for x in filter(_is_cast_integer, node.inputs):
        is_product = is_a(x.operands[0].op, "IntegerProduct")
        yield from _each([t for t in node.inputs if is_product or t.weight], Need.AMPLIFIED)


@_demands("Add Subtract")
def _offset(node: Node) -> Demands:
    """`x - 1013` suggests that x is near 1013, and that its last digits are the data.

    An input may be in any unit, so any offset may be large beside its spread.
    """
    for x, offset in (node.inputs, node.inputs[::-1]):
        weight = known_weight(offset)
        if weight and x.dtype.is_float and (_is_raw(x) or _is_large_offset(weight)):
            yield from _each(node.inputs, Need.AMPLIFIED)
    if is_a(node.op, "Subtract") and all(map(_is_raw, node.inputs)):
        yield from _each(node.inputs, Need.AMPLIFIED)


@_demands("LayerNorm InstanceNorm GroupNorm MVN")
def _centred_input(node: Node) -> Demands:
    return _each([x for x in node.inputs[:1] if _is_raw(x)], Need.AMPLIFIED)


@_demands("Convolution Gemm")
def _large_bias(node: Node) -> Demands:
    biases = [weight for x in node.inputs[2:] if x.dtype.is_float and (weight := known_weight(x))]
    if any(map(_is_large_offset, biases)) and not is_learned_layer(node):
        yield from _each(node.inputs, Need.AMPLIFIED)


@_demands("BatchNorm")
def _batch_norm(node: Node) -> Demands:
    x, _, _, mean, variance = node.inputs
    means, variances = known_weight(mean), known_weight(variance)
    if not (means and variances):
        yield variance, Need.GUARDED
        return
    spread = _sample(variances, variances.size) + getattr(node.op, "epsilon", 0)
    if (_sample(means, means.size) ** 2 > _LARGE_OFFSET**2 * spread).any():
        yield from _each([x, mean], Need.AMPLIFIED)


def _is_cast_integer(x: Tensor) -> bool:
    if is_a(x.op, "Subtract"):  # of a zero point
        x = x.operands[0]
    return is_a(x.op, "Convert") and x.operands[0].dtype.is_integer


def _peak(factor: Tensor) -> float:
    """The largest magnitude in a small float constant, and 0 for any other tensor."""
    weight = known_weight(factor)
    if not weight or not factor.dtype.is_float or weight.size > _SAMPLE:
        return 0
    return float(np.abs(_sample(weight)).max(initial=0))


def _amplified(x: Tensor, gain: float) -> Demands:
    """A gain hints at the size of what it scales: far from 1, or what is left after cancelling."""
    is_shifted = is_a(x.op, "Add", "Subtract") and any(map(known_weight, x.operands))
    if gain > _LARGE_OFFSET and is_shifted:
        yield x, Need.AMPLIFIED
    elif not 1 / _LARGE_GAIN <= gain <= _LARGE_GAIN:
        yield x, Need.GUARDED


def _is_raw(x: Tensor) -> bool:
    """Is it a model's input, at most rearranged, cast, scaled or averaged?"""
    for _ in range(_REACH):
        sources = [t for t in x.operands if t.dtype.is_float and not known_weight(t)]
        if len(sources) != 1 or not is_a(x.op, *_KEEP_UNITS):
            break
        x = sources[0]
    return is_model_input(x)


def _is_large_offset(weight: Weight) -> bool:
    if weight.cost and weight.size > 1 << 20:  # too costly to compute, and larger than an image
        return False
    values = _sample(weight)
    is_mask = (values == 0).any() and ((values == 0) | (values <= -1e4)).all()
    return not is_mask and bool((np.abs(values[np.isfinite(values)]) > _LARGE_OFFSET).any())


def _sample(weight: Weight, size: int = _SAMPLE) -> Array:
    start = max(0, weight.size - size) // 2
    return weight.elements(start, min(start + size, weight.size)).astype(np.float64)


# What an op passes on from its outputs


def passed_demands(node: Node, need: Need) -> Demands:
    """What the inputs need if an output needs `need`.

    It stops at a learned or recurrent layer and at a normalisation. Their results depend on the
    order of a long sum, which each runtime chooses, so no model can rely on their last bits.
    """
    op = node.op
    is_norm = is_a(op, "Normalization") and not is_a(op, "BatchNorm")
    if is_norm or is_a(op, "Recurrent") or is_learned_layer(node):
        return _each(node.inputs[1:], need)
    if need is Need.GUARDED:
        if _is_square(node) or is_a(op, *_POSITIVE):
            return _each([], need)
        is_sum = is_a(op, "Add", "Variadic") and not all(map(_is_non_negative, node.inputs))
        if is_sum or is_a(op, "Subtract"):
            need = Need.AMPLIFIED
    return _each(node.inputs, need)


# Ops whose results come near zero only when they should.
_POSITIVE = "Exp", "Sigmoid", "Softmax", "Softplus", "ReduceL1", "ReduceL2", "ReduceSumSquare"


def is_learned_layer(node: Node) -> bool:
    """Is it a convolution or a matrix product that sums many terms, with many different weights?"""
    if not is_a(node.op, "Convolution", "MatMul", "Gemm"):
        return False
    weights = stored = node.inputs[1]
    for _ in range(_REACH):
        if is_a(stored.op, "Convert", "Scaled", "FakeQuantize", "Reshaping", "Transpose"):
            stored = stored.operands[0]
    shape, weight = weights.fact.static_shape, stored.weight
    if not weight or not shape or weight.size < _LEARNED_SIZE:
        return False
    results = node.output.shape or (1, 1)
    channels = results[1] if is_a(node.op, "Convolution") else results[-1]
    if not isinstance(channels, int) or weight.size < _LEARNED_TERMS * channels:
        return False
    if weight.cost or not weight.dtype.is_float:
        return True
    values = _sample(weight, _LEARNED_SIZE)
    return len(set(values[values != values.round()].tolist())) >= _LEARNED_VALUES


def _is_square(node: Node) -> bool:
    if is_a(node.op, "Power", "MixedPower"):
        return node.inputs[1].fact.scalar == 2
    return is_a(node.op, "Multiply") and node.inputs[0] is node.inputs[1]


def _is_non_negative(x: Tensor, reach: int = _REACH) -> bool:
    if x.weight:
        return x.weight.size <= _SAMPLE and bool((_sample(x.weight) >= 0).all())
    if _is_square(x.producer) or is_a(x.op, *_POSITIVE, "Abs", "Relu", "Sqrt"):
        return True
    if is_a(x.op, "ReduceSum", "ReduceMean", "AveragePool", "Reshaping", "Transpose", "Convert"):
        return reach > 0 and _is_non_negative(x.operands[0], reach - 1)
    if is_a(x.op, "Add", "Multiply", "Divide"):
        return reach > 0 and all(_is_non_negative(y, reach - 1) for y in x.operands)
    return False
