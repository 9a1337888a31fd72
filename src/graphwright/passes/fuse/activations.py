"""Fusing activations that were exported as several primitive ops."""

from __future__ import annotations

from math import inf, pi, sqrt

from graphwright.graph import Op, Tensor
from graphwright.ops import activations as act
from graphwright.ops import elementwise as ops
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.softmax import Softmax
from graphwright.passes.fuse.guards import fits_attributes, is_rounded_nearby
from graphwright.passes.fuse.polynomial import Polynomial, is_moderate, sources, variables
from graphwright.passes.matching import either_order, is_close, is_private, same_shape, scalar_of
from graphwright.passes.precision.sensitivity import is_rounded, is_sensitive
from graphwright.rewrite import Replacement, Rewriter, rule

_SUM_OR_PRODUCT = ops.Multiply, ops.Divide, ops.Add, ops.Subtract

_atom = Polynomial.atom


def _computes(root: Tensor, ideal: Polynomial, x: Tensor) -> bool:
    """Does `root` compute `ideal` from `x`, with no outside consumer of the intermediates?"""
    return (
        fits_attributes(x)
        and None not in (x.shape, root.shape)
        and Polynomial.of(root, ideal.tensors).matches(ideal, x.dtype)
        and is_private(root, {x})
        and not is_rounded_nearby(root)
    )


def _activated(b: Rewriter, op: Op, x: Tensor) -> Tensor:
    """`op(x)`, with the leading axes that a one-element constant of higher rank gave the root."""
    return b.unsqueeze(b(op, x), *range(b.root.output.rank - x.rank))


def _linear_coefficients(tensor: Tensor, x: Tensor) -> tuple[float, float] | None:
    """`a` and `c`, if `tensor` is `a * x + c`."""
    found, variable = Polynomial.of(tensor, {x}), _atom(x)
    slope = found.factor_of(variable)
    offset = (found - variable * slope).number
    return None if offset is None or not slope else (slope, offset)


@rule(*_SUM_OR_PRODUCT, makes=act.Gelu)
def fuse_gelu(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    for gate in sources(b.root.output, act.Erf, act.Tanh):
        approximate = isinstance(gate.op, act.Tanh)
        for x in variables(gate.operands[0]):
            v = _atom(x)
            ideal = (v + v * v * v * 0.044715) * sqrt(2 / pi) if approximate else v * sqrt(0.5)
            argument = Polynomial.of(gate.operands[0], {x})
            for sign in (1, -1):  # Erf and Tanh are odd functions
                whole = v * (_atom(gate) * sign + 1) * 0.5
                # Far below zero the two terms cancel, so their coefficients must be exact.
                if (
                    argument.matches(ideal * sign, x.dtype)
                    and Polynomial.of(b.root.output, {x, gate}).terms == whole.terms
                    and _computes(b.root.output, whole, x)
                ):
                    return _activated(b, act.Gelu(approximate), x)
    return None


@rule(ops.Multiply, ops.Divide, makes=act.Swish)
def fuse_swish(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    for gate in sources(b.root.output, act.Sigmoid, reach=1):
        for x in variables(gate.operands[0]):
            line = _linear_coefficients(gate.operands[0], x)
            if line and not line[1] and _computes(b.root.output, _atom(x) * _atom(gate), x):
                return _activated(b, act.Swish(float(line[0])), x)
    return None


@rule(ops.Divide)
def fuse_sigmoid(b: Rewriter, op: Op, top: Tensor, bottom: Tensor) -> Replacement:
    """`1 / (1 + exp(-k * x))`, or `x` over the same.

    A runtime's Sigmoid may have a small absolute error, which another numerator would magnify.
    """
    power = _one_plus_exp(bottom)
    if power is None or not bottom.has_one_consumer or not top.dtype.is_float:
        return None
    for x in variables(power):
        line = _linear_coefficients(power, x) if top is x or scalar_of(top) == 1 else None
        if line and line[0] < 0 and not line[1] and same_shape(x, power):
            if is_sensitive(b.root.output):
                return None
            gate = b(act.Sigmoid(), x if line[0] == -1 else b.mul(x, -line[0]))
            return b.mul(top, gate)
    return None


def _one_plus_exp(tensor: Tensor) -> Tensor | None:
    if isinstance(tensor.op, ops.Add):
        for one, other in either_order(*tensor.operands):
            if scalar_of(one) == 1 and isinstance(other.op, ops.Exp) and same_shape(other, tensor):
                return other.operands[0] if other.has_one_consumer else None
    return None


@rule(ops.Multiply, makes=act.Mish)
def fuse_mish(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    for x, gate in either_order(*inputs):
        match gate:
            case Tensor(act.Tanh(), [Tensor(act.Softplus(), [inner])]):
                softened = inner is x
            case Tensor(act.Tanh(), [Tensor(ops.Log(), [inner])]):
                softened = _one_plus_exp(inner) is x
            case _:
                continue
        if softened and fits_attributes(x) and is_private(b.root.output, {x}):
            return None if is_rounded_nearby(b.root.output) else b(act.Mish(), x)
    return None


def _hard_gate(gate: Tensor, x: Tensor) -> tuple[float, float, float] | None:
    """`alpha`, `beta` and `height`, if `gate` is `height * clamp(alpha * x + beta, 0, 1)`."""
    line = _linear_coefficients(gate.operands[0], x)
    match gate.op, line:
        case act.HardSigmoid(alpha, beta), (slope, 0):
            return alpha * slope, beta, 1
        # A larger offset would cancel against `alpha * x`, after that was rounded.
        case act.Clamp(0, high), (slope, offset) if abs(offset) <= high and is_moderate(high):
            return slope / high, offset / high, high
    return None


@rule(ops.Multiply, ops.Divide, makes=act.HardSwish)
def fuse_hard_swish(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    for gate in sources(b.root.output, act.Clamp, act.HardSigmoid, reach=2):
        for x in variables(gate.operands[0]):
            found = _hard_gate(gate, x)
            if found and is_close(found[0], 1 / 6, x.dtype) and is_close(found[1], 0.5, x.dtype):
                ideal = _atom(x) * _atom(gate) * (1 / found[2])
                if _computes(b.root.output, ideal, x):
                    return _activated(b, act.HardSwish(), x)
    return None


@rule(ops.Multiply, ops.Divide, act.Clamp, makes=act.HardSigmoid)
def fuse_hard_sigmoid(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    root = b.root.output
    for gate in [root] if isinstance(op, act.Clamp) else sources(root, act.Clamp, reach=0):
        for x in reversed(list(variables(gate.operands[0]))[1:]):
            found = _hard_gate(gate, x)
            if found and _computes(root, _atom(gate) * (1 / found[2]), x) and not is_rounded(root):
                return _activated(b, act.HardSigmoid(float(found[0]), float(found[1])), x)
    return None


def _limits(tensor: Tensor) -> tuple[Tensor, float, float] | None:
    """`x`, `low` and `high`, if `tensor` is a float `x` clamped to those."""
    match tensor:
        case Tensor(act.Relu(), [x]):
            return x, 0, inf
        case Tensor(act.Clamp(low, high), [x]) if low <= high:
            return x, low, high
        case Tensor(ops.Maximum() | ops.Minimum() as op, operands):
            for x, bound in either_order(*operands):
                limit = scalar_of(bound)
                if limit is not None and limit == limit and same_shape(x, tensor):
                    return (x, limit, inf) if isinstance(op, ops.Maximum) else (x, -inf, limit)
    return None


@rule(act.Relu, act.Clamp, ops.Maximum, ops.Minimum, makes=act.Clamp)
def fuse_clamps(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    outer = _limits(b.root.output) if fits_attributes(b.root.output) else None
    if outer is None:
        return None
    x, low, high = outer
    inner = _limits(x) if x.has_one_consumer else None
    if inner and max(low, inner[1]) <= min(high, inner[2]):
        x, low, high = inner[0], max(low, inner[1]), min(high, inner[2])
    elif (low, high) != (0, inf) or isinstance(op, act.Relu):
        return None
    return b(act.Relu() if (low, high) == (0, inf) else act.Clamp(float(low), float(high)), x)


@rule(ops.Maximum, ops.Select, ops.Add, ops.Subtract, makes=act.LeakyRelu)
def fuse_leaky_relu(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    root = b.root.output
    found = _match_leaky_relu(root) if fits_attributes(root) else None
    if found and None not in (found[0].shape, root.shape) and is_private(root, found[:1]):
        x, slope = found
        return None if is_rounded(root) else _activated(b, act.LeakyRelu(float(slope)), x)
    return None


def _match_leaky_relu(root: Tensor) -> tuple[Tensor, float] | None:
    """`x` and the slope, if `root` is `x` where that is positive, and `slope * x` elsewhere."""

    def slope_of(scaled: Tensor, x: Tensor) -> float | None:
        line = _linear_coefficients(scaled, x)
        return line[0] if line and not line[1] else None

    match root:
        case Tensor(ops.Maximum(), operands):
            for x, scaled in either_order(*operands):
                if (slope := slope_of(scaled, x)) and 0 < slope < 1:
                    return x, slope
        case Tensor(ops.Select(), [Tensor(test, [x, zero]), then, other]) if scalar_of(zero) == 0:
            if isinstance(test, ops.Less | ops.LessEqual):
                then, other = other, then
            elif not isinstance(test, ops.Greater | ops.GreaterEqual):
                return None
            if then is x and (slope := slope_of(other, x)):
                return x, slope
        case Tensor(ops.Add() | ops.Subtract(), operands):
            for positive, _ in either_order(*operands):
                if isinstance(positive.op, act.Relu) and (found := _two_relus(root, positive)):
                    return found
    return None


def _two_relus(root: Tensor, positive: Tensor) -> tuple[Tensor, float] | None:
    """`relu(x) - slope * relu(-x)`."""
    (x,) = positive.operands
    for negative in sources(root, act.Relu, reach=1):
        if negative is not positive and _linear_coefficients(negative.operands[0], x) == (-1, 0):
            found, leak = Polynomial.of(root, {positive, negative}), _atom(negative)
            factor = found.factor_of(leak)
            if found.matches(_atom(positive) + leak * factor, x.dtype):
                return x, -factor
    return None


@rule(ops.Divide, makes=Softmax)
def fuse_softmax(b: Rewriter, op: Op, powers: Tensor, total: Tensor) -> Replacement:
    """Fuse only the max-subtracted form: the naive form can overflow where Softmax does not."""
    match powers, total:
        case (
            Tensor(ops.Exp(), [Tensor(ops.Subtract(), [x, Tensor(ReduceMax(axes, True), [same])])]),
            Tensor(ReduceSum([axis], True), [summed]),
        ) if same is x and summed is powers and axes == (axis,) and is_private(b.root.output, {x}):
            return None if is_rounded_nearby(b.root.output) else b(Softmax(axis), x)
    return None


RULES = [
    fuse_gelu,
    fuse_swish,
    fuse_sigmoid,
    fuse_mish,
    fuse_hard_swish,
    fuse_hard_sigmoid,
    fuse_clamps,
    fuse_leaky_relu,
    fuse_softmax,
]
