"""Elementwise functions of one tensor, and casts."""

from __future__ import annotations

from math import log

from graphwright.formats.paddle.node import PaddleNode, reads, reads_unary
from graphwright.formats.paddle.operands import as_float, number
from graphwright.formats.paddle.read.activations import floored_logs
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise, math
from graphwright.ops.activations import Clamp, Erf, Tanh
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Log, Not, Power, Sqrt
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.complex_numbers import magnitude
from graphwright.ops.support.precision import working_type

reads_unary({"sign": math.Sign()})

_OF_FLOATS: dict[str, Op] = {
    "acos": math.Acos(),
    "acosh": math.Acosh(),
    "asin": math.Asin(),
    "asinh": math.Asinh(),
    "atan": math.Atan(),
    "atanh": math.Atanh(),
    "cos": math.Cos(),
    "cosh": math.Cosh(),
    "erf": Erf(),
    "exp": elementwise.Exp(),
    "expm1": math.Expm1(),
    "isfinite": math.IsFinite(),
    "isinf": math.IsInf(),
    "isnan": math.IsNaN(),
    "log1p": math.Log1p(),
    "reciprocal": math.Reciprocal(),
    "sin": math.Sin(),
    "sinh": math.Sinh(),
    "sqrt": Sqrt(),
    "tan": math.Tan(),
    "tanh": Tanh(),
}


@reads(" ".join(_OF_FLOATS) + " isfinite_v2 isinf_v2 isnan_v2")
def of_floats(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    y = b(_OF_FLOATS[node.op_type.removesuffix("_v2")], as_float(b, x))
    if node.op_type == "isfinite" and node.release < (3, 0):  # Paddle 1's asks about all elements
        return b.reduce(ReduceMin, y, range(y.rank))
    return y


@reads("abs")
def absolute(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return magnitude(b, x)


@reads("erfinv lgamma gammaln digamma")
def special(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    from graphwright.ops.support.special_functions import digamma, inverse_erf, log_gamma

    function = {"erfinv": inverse_erf, "digamma": digamma}.get(node.op_type, log_gamma)
    x = as_float(b, x)
    return b.cast(function(b, b.cast(x, working_type(x.dtype))), x.dtype)


@reads("log")
def natural_log(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    y = b(Log(), as_float(b, x))
    match x:
        case Tensor(Softmax(axis=axis), _):
            return floored_logs(b, y, axis)
    return y


@reads("log2 log10")
def logarithm(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """A whole result stays whole, since it is often floored to pick a level of a pyramid."""
    base, x = int(node.op_type.removeprefix("log")), as_float(b, x)
    y = b.div(b(Log(), x), log(base))
    whole = b(math.Round(), y)
    return b.select(b.equal(b.apply(Power(), base, whole), x), whole, y)


@reads("rsqrt")
def rsqrt(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.div(1, b(Sqrt(), as_float(b, x)))


@reads("square")
def square(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.mul(x, x)


@reads("pow", "X FactorTensor|factor|y")
def power(b: Builder, node: PaddleNode, x: Tensor, exponent: Tensor) -> Tensor:
    return b(Power(), x, number(b, exponent, x.dtype))


@reads("floor ceil trunc rint")
def to_whole(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    if x.dtype.is_integral:
        return x
    if node.op_type == "trunc":
        return b.select(b.less(x, 0), b(elementwise.Ceiling(), x), b(elementwise.Floor(), x))
    ops = {"floor": elementwise.Floor(), "ceil": elementwise.Ceiling(), "rint": math.Round()}
    return b(ops[node.op_type], x)


@reads("round")
def round_(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """Paddle 3.1 rounds a tie to even, and earlier releases away from zero."""
    op = math.Round() if node.release >= (3, 1) else math.RoundAway()
    decimals = node.int("decimals", 0)
    if x.dtype.is_integral or not decimals:
        return x if x.dtype.is_integral else b(op, x)
    unit = 10.0 ** abs(decimals)
    if decimals > 0:
        return b.div(b(op, b.mul(x, unit)), unit)
    return b.mul(b(op, b.div(x, unit)), unit)


@reads("logit")
def logit(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    if margin := node.float("eps", 1e-6):
        x = b.maximum(b.minimum(x, 1 - margin), margin)
    return b(Log(), b.div(x, b.sub(1, x)))


@reads("scale", "X ScaleTensor|scale")
def scale(b: Builder, node: PaddleNode, x: Tensor, factor: Tensor | None = None) -> Tensor:
    bias, is_after = node.float("bias", 0.0), node.flag("bias_after_scale", True)
    if bias and not is_after:
        x = b.add(x, number(b, bias, x.dtype))
    if factor and factor.fact.scalar != 1:
        x = b.mul(x, number(b, factor, x.dtype))
    return b.add(x, number(b, bias, x.dtype)) if bias and is_after else x


@reads("increment")
def increment(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.add(x, number(b, node.float("value|step", 1.0), x.dtype))


@reads("clip", "X Min|min Max|max")
def clip(b: Builder, node: PaddleNode, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    least, most = low.fact.scalar, high.fact.scalar
    if x.dtype.is_float and least is not None and most is not None:
        return b(Clamp(float(least), float(most)), x)
    # An open bound is written as a limit of some type, which may be past the limits of this one.
    floor, ceiling = x.dtype.limits if x.dtype.is_integer else (-float("inf"), float("inf"))
    if least is None or least > floor:
        x = b.maximum(x, number(b, low, x.dtype))
    return b.minimum(x, number(b, high, x.dtype)) if most is None or most < ceiling else x


@reads("cast")
def cast(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    node.ignore("in_dtype")
    return b.cast(x, node.element_type("dtype|out_dtype", x.dtype))


@reads("logical_not")
def logical_not(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Not(), b.cast(x, DType.boolean))


@reads("bitwise_not")
def bitwise_not(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Not() if x.dtype is DType.boolean else math.BitwiseNot(), x)
