"""Upper bounds on a tensor's values, which prove that a model makes no infinity or NaN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import inf, isfinite, prod, sqrt
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphwright import dims
from graphwright.graph import ABSENT, DType, Parameter, Tensor, Weight
from graphwright.ops import activations as act
from graphwright.ops import elementwise as ops
from graphwright.ops.attention import RotaryEmbedding, ScaledDotProductAttention
from graphwright.ops.convolution import Convolution
from graphwright.ops.einsum import Einsum
from graphwright.ops.math import Cos, IsNaN, Sin
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.normalization import MVN, BatchNorm, GroupNorm, InstanceNorm, TrailingNorm
from graphwright.ops.pooling import Pool
from graphwright.ops.quantization import Dequantize, DynamicFakeQuantize, FakeQuantize
from graphwright.ops.shape import Rearrangement
from graphwright.ops.softmax import Softmax
from graphwright.ops.state import ReadValue
from graphwright.passes.fuse.constants import scaling
from graphwright.passes.matching import same_shape, scalar_of
from graphwright.rewrite import Rewriter

_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity in f32
_F16_OVERFLOW = 65520
_LARGEST_INPUT = float(np.finfo(np.float32).max)
_LARGEST_WEIGHT = 2.0**10  # assumed of a layer's weights that are too many to read
_SCAN_LIMIT = 1 << 16
_LONGEST_AXIS = 2.0**31
_STANDARDISING = TrailingNorm, GroupNorm, InstanceNorm, MVN
_UNBOUNDED_BUT_FINITE = (
    *(act.LeakyRelu, act.PRelu, act.Elu, act.Selu, act.Softplus, act.Clamp),
    *(Dequantize, FakeQuantize, DynamicFakeQuantize, BatchNorm, Einsum, Gemm, Pool),
)


class _Role(Enum):
    """What may be assumed of a tensor, and so of those that it is computed from."""

    LOGITS = auto()  # nothing, since a mask may be infinite
    OPERAND = auto()  # of a product: inputs and weights are finite
    PROJECTION = auto()  # and so are the attention weights of earlier layers


class _Value(NamedTuple):
    tensor: Tensor
    role: _Role


class _Bound(NamedTuple):
    """A tensor's bound, as a function of the bounds of `operands`."""

    function: Callable[..., float]
    operands: Sequence[Tensor] = ()


_KNOWN: WeakKeyDictionary[Rewriter, dict[_Value, float]] = WeakKeyDictionary()


def are_finite(b: Rewriter, logits: Tensor) -> bool:
    """Are these logits proven to be finite? Only a normalisation's input is assumed to be."""
    return _magnitude(b, _Value(logits, _Role.LOGITS)) < _OVERFLOW


def may_make_nan(b: Rewriter, projection: Tensor) -> bool:
    """May a division, a logarithm or the like make queries, keys or values NaN or infinite?

    An earlier attention layer does not count: its NaNs reach the keys and the values alike.
    """
    return _magnitude(b, _Value(projection, _Role.PROJECTION)) == inf


def without_nan_guard(x: Tensor) -> Tensor | None:
    """`p`, if `x` is the NaN guard `where(isnan(p), 0, p)`."""
    match x:
        case Tensor(ops.Select(), [Tensor(IsNaN(), [tested]) as test, zero, p]) if tested is p:
            if scalar_of(zero) == 0 and same_shape(p, x) and test.has_one_consumer:
                return p
    return None


def _magnitude(b: Rewriter, wanted: _Value) -> float:
    """An upper bound on `abs(x)`: `_OVERFLOW` if it may overflow, `inf` if it may be NaN.

    Rewrites keep values, so each tensor is visited once for all the queries of `b`.
    """
    known = _KNOWN.setdefault(b, {})
    stack = [wanted]
    while stack:
        if (value := stack[-1]) in known:
            stack.pop()
            continue
        function, operands = _bound(*value)
        needed = [_Value(operand, _role_of(operand, *value)) for operand in operands]
        if missing := [operand for operand in needed if operand not in known]:
            stack += missing
        else:
            known[value] = _applied(function, [known[operand] for operand in needed], value.tensor)
    return known[wanted]


def _role_of(operand: Tensor, result: Tensor, role: _Role) -> _Role:
    match result.op if role is not _Role.PROJECTION else None:
        case Softmax():
            return _Role.LOGITS
        case ScaledDotProductAttention() if operand in result.operands[3:]:
            return _Role.LOGITS
        case MatMul():
            return _Role.OPERAND
    return role


def _applied(function: Callable[..., float], bounds: list[float], result: Tensor) -> float:
    if inf in bounds or (bound := function(*bounds)) == inf:
        return inf
    inherits = _greatest(*bounds) >= _OVERFLOW and not isinstance(result.op, _STANDARDISING)
    limit = _F16_OVERFLOW if result.dtype is DType.f16 else _OVERFLOW
    return _OVERFLOW if inherits or bound >= limit else bound


def _bound(x: Tensor, role: _Role) -> _Bound:
    in_layer = role is not _Role.LOGITS
    if x.dtype.is_integral:
        return _Bound(lambda: float(max(map(abs, x.dtype.limits))))
    if (weight := x.weight) is not None:
        is_trusted = in_layer and weight.size > _SCAN_LIMIT
        return _Bound(lambda: _LARGEST_WEIGHT if is_trusted else _largest(weight))
    if (p := without_nan_guard(x)) and isinstance(p.op, Softmax):
        return _Bound(lambda: 1)
    operands = [operand for operand in x.operands if operand is not ABSENT]
    match x.op:
        case Parameter(name) if name and in_layer:  # a body's inputs have no names
            return _Bound(lambda: _LARGEST_INPUT)
        case ReadValue() if in_layer:
            return _Bound(lambda: _LARGEST_INPUT)
        case ops.Convert() if x.dtype.bits >= 16:
            return _Bound(_greatest, operands)
        case ops.Select():
            return _Bound(_greatest, operands[1:])
        case Rearrangement() as op:
            return _Bound(_greatest, operands[op.data])
        case ops.Maximum() | ops.Minimum() | ops.Negative() | ops.Abs():
            return _Bound(_greatest, operands)
        case act.Relu() | act.Gelu() | act.Swish() | act.HardSwish() | act.Mish():
            return _Bound(_greatest, operands)
        case act.Sigmoid() | act.Tanh() | act.Erf() | act.HardSigmoid() | Sin() | Cos():
            return _Bound(lambda _: 1, operands)
        case ops.Add() | ops.Subtract():
            return _Bound(lambda left, right: left + right, operands)
        case ops.Multiply():
            return _Bound(lambda left, right: left * right, operands)
        case ops.Divide() if found := scaling(x):
            return _Bound(lambda top: top * float(np.abs(found[1]).max()), found[:1])
        case ops.Power() if (power := scalar_of(operands[1])) in (2, 3):
            return _Bound(lambda base: prod([base] * int(power)), operands[:1])
    return _bound_of_layer(x, operands, role)


def _bound_of_layer(x: Tensor, operands: list[Tensor], role: _Role) -> _Bound:
    match x.op:
        case MatMul() | Gemm(_, _, 1, 1) | Convolution():
            terms = _terms(x)
            return _Bound(lambda data, weights, bias=0: terms * data * weights + bias, operands)
        case RotaryEmbedding():
            return _Bound(lambda data, cos, sin: data * max(cos + sin, 1), operands)
        case Softmax():
            return _Bound(lambda *_: 1, () if role is _Role.PROJECTION else operands)
        case ScaledDotProductAttention(_, guarded) if guarded or role is _Role.PROJECTION:
            return _Bound(_greatest, operands[2:3])
        case ScaledDotProductAttention():
            return _Bound(lambda q, k, v, *_: v, operands)
        case TrailingNorm() | GroupNorm() | InstanceNorm() | MVN(_, _, True) if x.op.epsilon > 0:
            spread = sqrt(_LONGEST_AXIS)
            return _Bound(lambda _, *affine: _affine(spread, *affine), operands)
        case op if isinstance(op, _UNBOUNDED_BUT_FINITE):
            return _Bound(lambda *_: _OVERFLOW, operands)
    return _Bound(lambda: inf)


def _terms(product: Tensor) -> float:
    """How many products each element sums, at most."""
    match product:
        case Tensor(MatMul(transpose_a), [x, _]) if x.shape:
            return min(dims.highest(x.shape[-2:][0 if transpose_a else -1]), _LONGEST_AXIS)
        case Tensor(_, [_, w, *_]) if w.weight:
            return w.weight.size
    return _LONGEST_AXIS


def _affine(x: float, *parameters: float) -> float:
    """A bound on `x * scale + bias`, where either parameter may be absent."""
    return x * prod(max(bound, 1) for bound in parameters) + sum(parameters)


def _greatest(*bounds: float) -> float:
    return max(bounds, default=0)


def _largest(weight: Weight) -> float:
    peaks = [float(np.abs(chunk).max(initial=0)) for chunk in weight.chunks()]
    return _greatest(*peaks) if all(map(isfinite, peaks)) else inf
