"""Elementwise arithmetic, comparison, logic, Select and Convert, with NumPy's broadcasting."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.graph import VALUE_LIMIT, Array, DType, Element, Fact, Inference, Op, Ratio

__all__ = [
    "Abs",
    "Add",
    "And",
    "Ceiling",
    "Convert",
    "Divide",
    "Equal",
    "Exp",
    "Floor",
    "FloorDivide",
    "FloorMod",
    "Greater",
    "GreaterEqual",
    "Less",
    "LessEqual",
    "Log",
    "Maximum",
    "Minimum",
    "Mod",
    "Multiply",
    "Negative",
    "Not",
    "NotEqual",
    "Or",
    "Power",
    "Select",
    "Sqrt",
    "Subtract",
    "Xor",
]


class Elementwise(Op):
    """Every input broadcasts, and an output element depends only on the elements at its position.

    A subclass defines `function`, which evaluates arrays. It may also define `exact`, which
    computes on integer or symbolic dims for value inference, and returns None where it cannot.
    """

    function: ClassVar[Callable[..., Any]]
    exact: ClassVar[Callable[..., Element | None] | None] = None

    def result_type(self, dtype: DType) -> DType:
        return dtype

    def infer(self, ctx: Inference, *inputs: Fact) -> Fact:
        dtype = self.result_type(ctx.same_type(*inputs))
        return Fact(dtype, ctx.broadcast(*[fact.dims for fact in inputs]))

    def output_types(self, *inputs: Fact) -> Sequence[DType]:
        return [self.result_type(inputs[0].dtype)]

    def infer_values(self, *inputs: Fact) -> Array | None:
        def element(*values: Element) -> Element | None:
            return self.exact_value(inputs[0].dtype, *map(_int_if_integral, values))

        vectorised: Callable[..., Any] = np.frompyfunc(element, len(inputs), 1)
        return np.asarray(vectorised(*(x.elements for x in inputs)), object)

    def exact_value(self, dtype: DType, *values: Any) -> Element | None:
        exact = type(self).exact
        whole = all(isinstance(value, int | Expr) for value in values)
        return exact(*values) if exact and whole else None

    def evaluate(self, *inputs: Array) -> Array:
        dtype = self.result_type(DType.of(inputs[0].dtype))
        return np.asarray(type(self).function(*inputs), dtype.numpy)


class Unary(Elementwise, conforms=True):
    def infer(self, ctx: Inference, x: Fact) -> Fact:  # type: ignore[override]
        return Fact(self.result_type(x.dtype), x.shape)


class Predicate(Elementwise, conforms=True):
    def result_type(self, dtype: DType) -> DType:
        return DType.boolean


def _int_if_integral(value: Element) -> Element:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _truth(answer: bool | None) -> int | None:
    return None if answer is None else int(answer)


def _toward_zero(a: Dim, b: Dim) -> Dim | None:
    if b == 0:
        return None
    if (quotient := dims.exact_quotient(a, b)) is not None:
        return quotient
    signs = [1 if dims.lowest(x) >= 0 else -1 if dims.highest(x) <= 0 else 0 for x in (a, b)]
    if 0 in signs:
        return None
    return dims.floordiv(a * signs[0], b * signs[1]) * (signs[0] * signs[1])


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _power(base: Array, exponent: Array) -> Any:
    if base.dtype.kind != "i":
        if exponent.ndim <= base.ndim and exponent.size == 1 and exponent.item() in (2, 3):
            square = base * base  # `pow` is many times slower
            return square if exponent.item() == 2 else square * base
        # NumPy's vectorised `power` may miss a whole root by a digit, as it does 27 ** (1 / 3).
        return np.float_power(base, exponent) if base.dtype == np.float64 else base**exponent
    magnitude = base ** np.abs(exponent)
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, magnitude)


class Add(Elementwise, conforms=True):
    """`a + b`."""

    function, exact, commutative = np.add, operator.add, True


class Subtract(Elementwise, conforms=True):
    """`a - b`."""

    function, exact = np.subtract, operator.sub


class Multiply(Elementwise, conforms=True):
    """`a * b`."""

    function, exact, commutative = np.multiply, operator.mul, True

    def exact_value(self, dtype: DType, *values: Any) -> Element | None:
        for size, factor in (values, values[::-1]):
            if isinstance(size, Expr) and isinstance(factor, float) and np.isfinite(factor):
                top, bottom = factor.as_integer_ratio()
                return Ratio(size * top, bottom)
        return super().exact_value(dtype, *values)


class Divide(Elementwise, conforms=True):
    """`a / b`.

    Integer division truncates toward zero.
    """

    function, exact = _divide, _toward_zero

    def exact_value(self, dtype: DType, *values: Any) -> Element | None:
        if not dtype.is_float:
            return super().exact_value(dtype, *values)
        top, bottom = values
        if not isinstance(top, int | Expr) or not isinstance(bottom, int) or bottom <= 0:
            return None
        quotient = dims.exact_quotient(top, bottom)
        return Ratio(top, bottom) if quotient is None else quotient


class FloorDivide(Elementwise, conforms=True):
    """`a // b`, which rounds down.

    On floats it is the floor of the rounded quotient, so `1 // 0.1` is 10, unlike in Python.
    """

    @staticmethod
    def function(a: Array, b: Array) -> Any:
        return a // b if a.dtype.kind in "iu" else np.floor(a / b)

    @staticmethod
    def exact(a: Dim, b: Dim) -> Dim | None:
        return None if b == 0 else dims.floordiv(a, b)


class Mod(Elementwise, conforms=True):
    """The remainder with the sign of the dividend, as C's `fmod`."""

    function = np.fmod

    @staticmethod
    def exact(a: Dim, b: Dim) -> Dim | None:
        return FloorMod.exact(a, b) if min(dims.lowest(a), dims.lowest(b)) >= 0 else None


class FloorMod(Elementwise, conforms=True):
    """The remainder with the sign of the divisor, as Python's `%`."""

    function = np.mod

    @staticmethod
    def exact(a: Dim, b: Dim) -> Dim | None:
        return None if b == 0 else dims.mod(a, b)


class Power(Elementwise, conforms=True):
    """`a ** b`."""

    function = _power


class Maximum(Elementwise, conforms=True):
    """The larger of `a` and `b`."""

    function, exact, commutative = np.maximum, dims.maximum, True


class Minimum(Elementwise, conforms=True):
    """The smaller of `a` and `b`."""

    function, exact, commutative = np.minimum, dims.minimum, True


class Equal(Predicate, conforms=True):
    """`a == b`."""

    function, commutative = np.equal, True

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.equal(a, b))


class NotEqual(Predicate, conforms=True):
    """`a != b`."""

    function, commutative = np.not_equal, True

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.differ(a, b))


class Less(Predicate, conforms=True):
    """`a < b`."""

    function = np.less

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.less(a, b))


class LessEqual(Predicate, conforms=True):
    """`a <= b`."""

    function = np.less_equal

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.at_most(a, b))


class Greater(Predicate, conforms=True):
    """`a > b`."""

    function = np.greater

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.less(b, a))


class GreaterEqual(Predicate, conforms=True):
    """`a >= b`."""

    function = np.greater_equal

    @staticmethod
    def exact(a: Dim, b: Dim) -> int | None:
        return _truth(dims.at_least(a, b))


class And(Elementwise, conforms=True):
    """Logical and."""

    function, exact, commutative = np.logical_and, dims.minimum, True


class Or(Elementwise, conforms=True):
    """Logical or."""

    function, exact, commutative = np.logical_or, dims.maximum, True


class Xor(Elementwise, conforms=True):
    """Logical exclusive or."""

    function, exact, commutative = np.logical_xor, NotEqual.exact, True


class Not(Unary, conforms=True):
    """Logical not."""

    function = np.logical_not

    @staticmethod
    def exact(x: Dim) -> Dim:
        return 1 - x


class Negative(Unary, conforms=True):
    """`-x`."""

    function, exact = np.negative, operator.neg


class Abs(Unary, conforms=True):
    """The absolute value."""

    function = np.abs

    @staticmethod
    def exact(x: Dim) -> Dim:
        return dims.maximum(x, -x)


class Floor(Unary, conforms=True):
    """Rounds down to a whole number."""

    function = np.floor

    def exact_value(self, dtype: DType, x: Any) -> Element | None:
        return dims.floordiv(x.top, x.bottom) if isinstance(x, Ratio) else _unless_float(x)


class Ceiling(Unary, conforms=True):
    """Rounds up to a whole number."""

    function = np.ceil

    def exact_value(self, dtype: DType, x: Any) -> Element | None:
        return dims.ceildiv(x.top, x.bottom) if isinstance(x, Ratio) else _unless_float(x)


def _unless_float(x: Element) -> Element | None:
    return None if isinstance(x, float) else x


class Sqrt(Unary, conforms=True):
    """The square root."""

    function = np.sqrt


class Exp(Unary, conforms=True):
    """`e ** x`."""

    function = np.exp


class Log(Unary, conforms=True):
    """The natural logarithm."""

    function = np.log


class Select(Elementwise, conforms=True):
    """`then` where `condition` holds, and `otherwise` elsewhere."""

    def infer(self, ctx: Inference, *inputs: Fact) -> Fact:
        return Fact(ctx.same_type(*inputs[1:]), ctx.broadcast(*[fact.dims for fact in inputs]))

    def output_types(self, *inputs: Fact) -> Sequence[DType]:
        return [inputs[1].dtype]

    def exact_value(self, dtype: DType, *values: Any) -> Element | None:
        condition, then, otherwise = values
        if isinstance(condition, Expr) and then != otherwise:
            return None
        chosen: Element = otherwise if condition == 0 else then
        return chosen

    def evaluate(self, *inputs: Array) -> Array:
        condition, then, otherwise = inputs
        return np.where(condition, then, otherwise)


class Convert(Unary, conforms=True):
    """A cast. Float to integer truncates toward zero, and integer overflow wraps around."""

    to: DType

    def result_type(self, dtype: DType) -> DType:
        return self.to

    def exact_value(self, dtype: DType, x: Any) -> Element | None:
        if isinstance(x, float):
            return None
        if isinstance(x, Ratio):
            return _toward_zero(x.top, x.bottom) if self.to.is_integer else None
        if self.to is DType.boolean:
            return NotEqual.exact(x, 0)
        return _unless_float(x)

    def evaluate(self, x: Array) -> Array:  # type: ignore[override]
        source = DType.of(x.dtype)
        if not source.is_native and source is not self.to:  # ml_dtypes lacks some direct casts
            x = x.astype(np.float32 if source.is_float else np.int32)
        return x.astype(self.to.numpy)

    def decompresses(self, x: Fact) -> bool:
        if not self.to.is_float or x.dtype.bits >= self.to.bits or x.static_shape is None:
            return False
        quantised = x.dtype.bits <= 8 and x.dtype is not DType.boolean and x.rank > 1
        return quantised or dims.less(VALUE_LIMIT, x.size) is True
