"""Special functions: those around the error function, the gamma function and Bessel's."""

from __future__ import annotations

from collections.abc import Callable
from math import log, pi, sqrt

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import float_operands
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Exp, Log, Negative
from graphwright.ops.math import Log1p
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.special import Erfc
from graphwright.ops.support import special_functions as functions


def _normal(b: Builder, x: Tensor) -> Tensor:
    return b.mul(b(Erfc(), b.mul(x, -sqrt(0.5))), 0.5)


def _log_normal(b: Builder, x: Tensor) -> Tensor:
    t = b.mul(x, -sqrt(0.5))
    low = b.sub(b(Log(), b.mul(functions.scaled_erfc(b, t), 0.5)), b.mul(t, t))
    high = b(Log1p(), b(Negative(), _normal(b, b(Negative(), x))))
    return b.select(b.less(x, -1), low, high)


def _bessel(b: Builder, x: Tensor, order: int) -> Tensor:
    return b.mul(functions.scaled_bessel(b, x, order), b(Exp(), b(Abs(), x)))


_FORMULAS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "digamma": functions.digamma,
    "erfc": lambda b, x: b(Erfc(), x),
    "erfcx": functions.scaled_erfc,
    "erfinv": functions.inverse_erf,
    "gammaln": functions.log_gamma,
    "i0": lambda b, x: _bessel(b, x, 0),
    "i0e": lambda b, x: functions.scaled_bessel(b, x, 0),
    "i1": lambda b, x: _bessel(b, x, 1),
    "i1e": lambda b, x: functions.scaled_bessel(b, x, 1),
    "log_ndtr": _log_normal,
    "modified_bessel_i0": lambda b, x: _bessel(b, x, 0),
    "modified_bessel_i1": lambda b, x: _bessel(b, x, 1),
    "ndtr": _normal,
    "ndtri": functions.inverse_normal,
    "psi": functions.digamma,
}


@reads(*(f"special_{name}" for name in _FORMULAS), "digamma", "erfc", "erfinv", "i0")
def function(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return _FORMULAS[node.op_type.removeprefix("special_")](b, *float_operands(b, node, x))


@reads("lgamma")
def log_gamma(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return functions.log_gamma(b, *float_operands(b, node, x))


@reads("mvlgamma", "special_multigammaln")
def multivariate_log_gamma(b: Builder, node: TorchNode, x: Tensor, p: int) -> Tensor:
    if p < 1:
        raise InvalidModel(f"its dimension is {p}")
    (x,) = float_operands(b, node, x)
    shifted = b.sub(b.unsqueeze(x, -1), b.mul(b.cast(b.range(0, p), x.dtype), 0.5))
    total = b.reduce(ReduceSum, functions.log_gamma(b, shifted), [-1])
    return b.add(total, p * (p - 1) / 4 * log(pi))
