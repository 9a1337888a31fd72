"""Elementary functions, rounding and signs."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, log, pi

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, float_operands
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops import math as ops
from graphwright.ops.activations import Erf, Sigmoid, Tanh
from graphwright.ops.builder import Builder
from graphwright.ops.support import formulas

_OPS: dict[str, Op] = {
    **{kind.__name__.lower(): kind() for kind in ops.TRIGONOMETRY},
    "erf": Erf(),
    "exp": ew.Exp(),
    "expm1": ops.Expm1(),
    "log": ew.Log(),
    "log1p": ops.Log1p(),
    "sigmoid": Sigmoid(),
    "sqrt": ew.Sqrt(),
    "tanh": Tanh(),
}
_OPS |= {f"arc{name}": _OPS[f"a{name}"] for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_OPS |= {f"special_{name}": _OPS[name] for name in ("erf", "expm1", "log1p")}
_OPS["special_expit"] = Sigmoid()

_FORMULAS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "deg2rad": lambda b, x: b.mul(x, pi / 180),
    "exp2": lambda b, x: b.apply(ew.Power(), 2, x),
    "frac": lambda b, x: b.sub(x, formulas.truncated(b, x)),
    "log10": lambda b, x: formulas.logarithm(b, x, 10),
    "log2": lambda b, x: formulas.logarithm(b, x, 2),
    "rad2deg": lambda b, x: b.mul(x, 180 / pi),
    "reciprocal": lambda b, x: b.div(1, x),
    "rsqrt": lambda b, x: b.div(1, b(ew.Sqrt(), x)),
}
_FORMULAS["special_exp2"] = _FORMULAS["exp2"]
_MOST_DECIMALS = 308  # a larger power of ten is no f64


@reads(*_OPS, *_FORMULAS)
def function(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    (x,), name = float_operands(b, node, x), node.op_type
    return b(_OPS[name], x) if name in _OPS else _FORMULAS[name](b, x)


@reads("floor", "ceil", "trunc", "fix")
def to_whole(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if x.dtype.is_integral:
        return x
    op = {"floor": ew.Floor(), "ceil": ew.Ceiling()}.get(node.op_type)
    return b(op, x) if op else formulas.truncated(b, x)


@reads("round", "special_round")
def round_(b: Builder, node: TorchNode, x: Tensor, decimals: int = 0) -> Tensor:
    if not decimals:
        return x if x.dtype.is_integral else b(ops.Round(), x)
    if abs(decimals) > _MOST_DECIMALS or not x.dtype.is_float:
        raise InvalidModel(f"{x.dtype} cannot be rounded to {decimals} decimals")
    there, back = (b.mul, b.div) if decimals > 0 else (b.div, b.mul)
    unit = 10.0 ** abs(decimals)
    return back(b(ops.Round(), there(x, unit)), unit)


@reads("sign", "sgn")
def sign(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if x.dtype.is_integral:
        return x if x.dtype is DType.boolean else b(ops.Sign(), x)
    if x.dtype.is_float:
        return b.select(b(ops.IsNaN(), x), 0, b(ops.Sign(), x))
    from graphwright.ops.support.complex_numbers import from_parts, magnitude, parts

    size = magnitude(b, x)
    divisor = b.select(b.equal(size, 0), 1, size)
    return from_parts(b, *(b.div(part, divisor) for part in parts(b, x)))


@reads("signbit")
def sign_bit(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return formulas.sign_bit(b, x) if x.dtype.is_float else b.less(b.cast(x, DType.f32), 0)


@reads("copysign")
def copy_sign(b: Builder, node: TorchNode, x: Tensor, other: Scalar) -> Tensor:
    x, other = float_operands(b, node, x, other)
    size = b(ew.Abs(), x)
    return b.select(formulas.sign_bit(b, other), b(ew.Negative(), size), size)


@reads("atan2", "arctan2", "hypot")
def of_point(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    formula = formulas.hypot if node.op_type == "hypot" else formulas.atan2
    return formula(b, *float_operands(b, node, x, other))


@reads("ldexp")
def times_power_of_two(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    """A whole exponent is applied in halves, since its power may overflow where the result fits."""
    x, exponent = float_operands(b, node, x, other)
    if other.dtype.is_integer:
        half = b(ew.Floor(), b.mul(exponent, 0.5))
        x, exponent = b.mul(x, b.apply(ew.Power(), 2, half)), b.sub(exponent, half)
    return b.mul(x, b.apply(ew.Power(), 2, exponent))


@reads("logaddexp", "logaddexp2")
def log_add_exp(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    x, y = float_operands(b, node, x, other)
    unit = log(2) if node.op_type == "logaddexp2" else 1
    gap = b.select(b.equal(x, y), 0, b(ew.Abs(), b.sub(x, y)))  # inf - inf would be NaN
    excess = b(ops.Log1p(), b(ew.Exp(), b.mul(gap, -unit)))
    return b.add(b.maximum(x, y), b.div(excess, unit))


@reads("xlogy", "special_xlogy", "special_xlog1py")
def times_logarithm(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    """It is 0 where `x` is, unless `other` is NaN."""
    x, y = float_operands(b, node, x, other)
    logarithm = b(ops.Log1p() if node.op_type == "special_xlog1py" else ew.Log(), y)
    return b.select(b(ew.And(), b.equal(x, 0), b.equal(y, y)), 0, b.mul(x, logarithm))


@reads("special_entr")
def entropy(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    (x,) = float_operands(b, node, x)
    return b.select(b.less(x, 0), -inf, b(ew.Negative(), times_logarithm(b, node, x, x)))


@reads("logit", "special_logit")
def logit(b: Builder, node: TorchNode, x: Tensor, eps: float | None = None) -> Tensor:
    (x,) = float_operands(b, node, x)
    if eps is not None and eps >= 0:
        high = b.sub(1, b.constant(eps, x.dtype))
        x = b.select(b.less(x, eps), eps, b.select(b.less(high, x), high, x))
    return b(ew.Log(), b.div(x, b.sub(1, x)))


@reads("sinc", "special_sinc")
def sinc(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    angle = b.mul(float_operands(b, node, x)[0], pi)
    return b.select(b.equal(angle, 0), 1, b.div(b(ops.Sin(), angle), angle))
