"""Special functions that no target has, as formulas for f32 and f64."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from math import inf, log, nan, pi, tau
from typing import Any

import numpy as np
from scipy import special

from graphwright.graph import Array, DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, And, Exp, LessEqual, Log, Negative, Sqrt
from graphwright.ops.math import Round, Sin, Tan

_DEGREES = {DType.f32: 12, DType.f64: 28}
_BERNOULLI_TERMS = {DType.f32: 3, DType.f64: 8}
_ASYMPTOTIC = 8  # from here on, that many terms of Stirling's series are enough


def inverse_erf(b: Builder, x: Tensor) -> Tensor:
    return b.mul(x, _inverse_erf_ratio(b, b.mul(b.sub(1, x), b.add(1, x))))


def scaled_erfc(b: Builder, x: Tensor) -> Tensor:
    """`exp(x²) * erfc(x)`."""
    t = b.div(2, b.add(b(Abs(), x), 2))
    tail = b.mul(t, _fitted(b, t, lambda t: special.erfcx(2 / t - 2) / t, 0, 1))
    return b.select(b.less(x, 0), b.sub(b.mul(b(Exp(), b.mul(x, x)), 2), tail), tail)


def scaled_bessel(b: Builder, x: Tensor, order: int) -> Tensor:
    """`exp(-|x|)` times the modified Bessel function of the first kind, of order 0 or 1."""
    function, size = (special.i0e, special.i1e)[order], b(Abs(), x)
    near = _fitted(b, size, lambda x: function(x) / x**order, 0, 4)
    far = _fitted(b, b.div(1, size), lambda t: function(1 / t) / np.sqrt(t), 0, 1 / 4)
    far = b.div(far, b(Sqrt(), size))
    if order:
        near, far = b.mul(near, x), b.select(b.less(x, 0), b(Negative(), far), far)
    return b.select(b.less(size, 4), near, far)


def log_gamma(b: Builder, x: Tensor) -> Tensor:
    """`log|Γ(x)|`. Its zeros at 1 and 2 are factors, which keeps the digits near them."""
    size = b(Abs(), x)
    is_small = b.less(size, 1)
    above = b.select(is_small, size, b.sub(size, 1))  # the argument, moved to [1, 4], less 1
    ratio = _fitted(b, above, lambda u: special.gammaln(u + 1) / (u * (u - 1)), 0, 3)
    near = b.mul(b.mul(above, b.sub(above, 1)), ratio)
    logarithm = b(Log(), size)
    stirling = b.add(b.mul(b.sub(size, 0.5), b.sub(logarithm, 1)), (log(tau) - 1) / 2)
    far = b.add(stirling, _fitted(b, b.div(1, size), _stirling_error, 0, 1 / 4))
    positive = b.select(is_small, b.sub(near, logarithm), b.select(b.less(size, 4), near, far))
    wave = b(Log(), b(Abs(), b(Sin(), _angle(b, x))))
    reflected = b.sub(b.sub(b.sub(log(pi), wave), logarithm), positive)
    return b.select(b.equal(size, inf), inf, b.select(b.less(x, 0), reflected, positive))


def digamma(b: Builder, x: Tensor) -> Tensor:
    """The asymptotic series, after the recurrence has moved the argument far enough up."""
    is_negative = b.less(x, 0)
    low = b.select(is_negative, b.sub(1, x), x)
    high = b.add(low, _ASYMPTOTIC)
    steps = reduce(b.add, (b.div(1, b.add(low, k) if k else low) for k in range(_ASYMPTOTIC)))
    numbers = special.bernoulli(2 * _BERNOULLI_TERMS[x.dtype])
    weights = [0, *(numbers[k] / k for k in range(2, len(numbers), 2))]
    series = b.add(b.div(0.5, high), _polynomial(b, b.div(1, b.mul(high, high)), weights))
    positive, angle = b.sub(b.sub(b(Log(), high), series), steps), _angle(b, x)
    result = b.select(is_negative, b.sub(positive, b.div(pi, b(Tan(), angle))), positive)
    return b.select(b(And(), is_negative, b.equal(angle, 0)), nan, result)


def inverse_normal(b: Builder, p: Tensor) -> Tensor:
    """The quantile of the standard normal distribution. A tiny `p` keeps its digits."""
    ratio = _inverse_erf_ratio(b, b.mul(b.mul(p, 4), b.sub(1, p)))
    return b.mul(b.mul(b.sub(p, 0.5), 8**0.5), ratio)


def _inverse_erf_ratio(b: Builder, gap: Tensor) -> Tensor:
    """`erfinv(x) / x`, from `gap = 1 - x²`. It is near `sqrt(-log(gap))` in the tails."""

    def ratio(w: Array) -> Any:
        x = np.sqrt(-np.expm1(-w))
        return special.erfcinv(np.exp(-w) / (1 + x)) / x

    w = b(Negative(), b(Log(), gap))
    root = b(Sqrt(), w)
    centre = _fitted(b, w, ratio, 0, 5)
    middle = _fitted(b, root, lambda r: ratio(r * r), 5**0.5, 4)
    tail = b.mul(root, _fitted(b, b.div(1, root), lambda t: ratio(t**-2) * t, 1 / 26, 1 / 4))
    return b.select(b.apply(LessEqual(), w, 5), centre, b.select(b.less(root, 4), middle, tail))


def _stirling_error(t: Array) -> Any:
    """What Stirling's formula lacks at `1 / t`. The difference would cancel for a small `t`."""
    numbers = special.bernoulli(20)
    series = sum(numbers[k] / (k * (k - 1)) * t ** (k - 1) for k in range(2, len(numbers), 2))
    difference = special.gammaln(1 / t) + (1 / t - 0.5) * np.log(t) + 1 / t - log(tau) / 2
    return np.where(t < 1 / _ASYMPTOTIC, series, difference)


def _angle(b: Builder, x: Tensor) -> Tensor:
    """`π * x`, less the nearest multiple of π."""
    return b.mul(b.sub(x, b(Round(), x)), pi)


def _fitted(
    b: Builder, x: Tensor, ideal: Callable[[Array], Any], low: float, high: float
) -> Tensor:
    """The polynomial that meets `ideal` at the Chebyshev points between `low` and `high`."""
    series = np.polynomial.Chebyshev.interpolate(ideal, _DEGREES[x.dtype], [low, high])
    centred = b.mul(b.sub(x, (low + high) / 2), 2 / (high - low))
    return _polynomial(b, centred, np.polynomial.chebyshev.cheb2poly(series.coef).tolist())


def _polynomial(b: Builder, x: Tensor, coefficients: list[float]) -> Tensor:
    """Horner's rule. The lowest power comes first."""
    total = b.constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = b.add(b.mul(total, x), coefficient)
    return total
