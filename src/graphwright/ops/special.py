"""Special functions that no target has."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from graphwright.graph import Array, DType, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, Exp, Negative, Unary
from graphwright.ops.support.precision import in_f32, widened

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

# The degree of the polynomial, and the argument beyond which erfc is no normal number.
_FITS = {DType.f32: (9, 9.5), DType.f64: (24, 26.5)}


class Erfc(Unary, Composite, conforms=True):
    """`1 - erf(x)`, with its relative precision kept where that difference would cancel."""

    @staticmethod
    def function(x: Array) -> Any:
        from scipy.special import erfc

        return erfc(widened(x))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        """`exp(-x²) * t * p(2t - 1)` for `x >= 0`, where `t = 2 / (2 + x)`, and `p` is fitted."""
        wide = in_f32(b, x)
        t = b.div(2, b.add(b(Abs(), wide), 2))
        centred = b.sub(b.mul(t, 2), 1)
        highest, *lower = _coefficients(*_FITS[wide.dtype])
        fitted = b.constant(highest, wide.dtype)
        for coefficient in lower:
            fitted = b.add(b.mul(fitted, centred), coefficient)
        tail = b.mul(b(Exp(), b(Negative(), b.mul(wide, wide))), b.mul(t, fitted))
        return b.cast(b.select(b.less(wide, 0), b.sub(2, tail), tail), x.dtype)


@cache
def _coefficients(degree: int, end: float) -> list[float]:
    """Those of `p`, highest power first, by interpolating at the Chebyshev points up to `end`."""

    def ideal(centred: float) -> float:
        t = (centred + 1) / 2
        x = 2 / t - 2
        return math.erfc(x) * math.exp(x * x) / t

    domain = [4 / (2 + end) - 1, 1]
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(ideal), degree, domain)
    return [float(c) for c in series.convert(kind=np.polynomial.Polynomial).coef[::-1]]
