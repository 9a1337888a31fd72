"""A canonical polynomial form, so that a rule matches a formula however it was written.

Expansion only reorders and distributes. It stops at an op where terms would merge or cancel, or a
coefficient would be extreme, since floats then do not follow the algebra of the reals.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TypeAlias

from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder
from graphwright.ops.math import Reciprocal
from graphwright.passes.matching import is_close, scalar_of

Monomial: TypeAlias = frozenset[tuple[Tensor, float]]  # tensors, with their exponents

ARITHMETIC = (ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Negative, ops.Power, Reciprocal)
_DEPTH_LIMIT = 7
_TERM_LIMIT = 8
_COEFFICIENT_LIMIT = 2.0**16
_ONE: Monomial = frozenset()


class Polynomial:
    """A sum of products of tensors, with numeric coefficients."""

    def __init__(self, terms: Mapping[Monomial, float]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}

    @staticmethod
    def atom(tensor: Tensor, exponent: float = 1) -> Polynomial:
        return Polynomial({frozenset([(tensor, exponent)]): 1})

    @staticmethod
    def of(tensor: Tensor, atoms: Collection[Tensor], depth: int = _DEPTH_LIMIT) -> Polynomial:
        """Expand `tensor` into a polynomial. It stops at `atoms` and at non-arithmetic ops."""
        if (number := scalar_of(tensor)) is not None and is_moderate(number):
            return Polynomial({_ONE: number})
        if tensor in atoms or not depth or not isinstance(tensor.op, ARITHMETIC):
            return Polynomial.atom(tensor)
        result = _applied(tensor.op, *(Polynomial.of(x, atoms, depth - 1) for x in tensor.operands))
        if result is None or len(result.terms) > _TERM_LIMIT:
            return Polynomial.atom(tensor)
        return result if all(map(is_moderate, result.terms.values())) else Polynomial.atom(tensor)

    @property
    def number(self) -> float | None:
        return self.terms.get(_ONE, 0) if self.terms.keys() <= {_ONE} else None

    @property
    def tensors(self) -> set[Tensor]:
        return {tensor for monomial in self.terms for tensor, _ in monomial}

    def factor_of(self, other: Polynomial) -> float:
        """The coefficient in this polynomial of the single term of `other`."""
        return self.terms.get(next(iter(other.terms)), 0)

    def with_and_without(self, tensor: Tensor) -> tuple[Polynomial, Polynomial]:
        """The terms that contain `tensor`, and the remaining terms."""
        holding = {m: f for m, f in self.terms.items() if tensor in dict(m)}
        rest = {m: f for m, f in self.terms.items() if m not in holding}
        return Polynomial(holding), Polynomial(rest)

    def matches(self, ideal: Polynomial, dtype: DType) -> bool:
        same_terms = self.terms.keys() == ideal.terms.keys()
        return same_terms and all(is_close(self.terms[m], f, dtype) for m, f in ideal.terms.items())

    def quotient(self, other: Polynomial) -> Polynomial:
        """The terms that are multiples of the one term of `other`, divided by it."""
        ((divisor, by),) = other.terms.items()
        return Polynomial({m - divisor: f / by for m, f in self.terms.items() if divisor <= m})

    def build(self, b: Builder, dtype: DType) -> Tensor:
        """Build the nodes for a polynomial of constants. Folding reduces them to one constant."""
        total = b.constant(0, dtype)
        for monomial, factor in self.terms.items():
            term = b.constant(factor, dtype)
            for tensor, power in monomial:
                term = b.mul(term, tensor if power == 1 else b.apply(ops.Power(), tensor, power))
            total = b.add(total, term)
        return total

    def __add__(self, other: Polynomial | float) -> Polynomial:
        terms = dict(self.terms)
        for monomial, factor in _lifted(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return Polynomial(terms)

    def __sub__(self, other: Polynomial | float) -> Polynomial:
        return self + other * -1

    def __mul__(self, other: Polynomial | float) -> Polynomial:
        terms: dict[Monomial, float] = {}
        for left, left_factor in self.terms.items():
            for right, right_factor in _lifted(other).terms.items():
                exponents = dict(left)
                for tensor, exponent in right:
                    exponents[tensor] = exponents.get(tensor, 0) + exponent
                monomial = frozenset(exponents.items())
                terms[monomial] = terms.get(monomial, 0) + left_factor * right_factor
        return Polynomial(terms)

    def inverse(self) -> Polynomial | None:
        if len(self.terms) != 1:
            return None
        ((monomial, factor),) = self.terms.items()
        return Polynomial({frozenset((tensor, -power) for tensor, power in monomial): 1 / factor})


def _lifted(value: Polynomial | float) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial({_ONE: value})


def is_moderate(factor: float) -> bool:
    """Is this factor so near 1 that applying it earlier or later overflows no ordinary value?"""
    return 1 / _COEFFICIENT_LIMIT <= abs(factor) <= _COEFFICIENT_LIMIT


def _sum(x: Polynomial, y: Polynomial) -> Polynomial | None:
    """Like terms never merge: one may cancel the other, or be an epsilon beside it."""
    return x + y if x.terms.keys().isdisjoint(y.terms) else None


def _product(x: Polynomial, y: Polynomial) -> Polynomial | None:
    """Nor do factors cancel: `x / x` is not 1 where `x` is 0."""
    left, right = ({(t, power > 0) for m in p.terms for t, power in m} for p in (x, y))
    if any((tensor, not is_above) in right for tensor, is_above in left):
        return None
    product = x * y
    return product if len(product.terms) == len(x.terms) * len(y.terms) else None


def _applied(op: Op, x: Polynomial, *others: Polynomial) -> Polynomial | None:
    match op, others:
        case ops.Add(), [y]:
            return _sum(x, y)
        case ops.Subtract(), [y]:
            return _sum(x, y * -1)
        case ops.Multiply(), [y]:
            return _product(x, y)
        case ops.Divide(), [y] if inverse := y.inverse():
            return _product(x, inverse)
        case ops.Negative(), []:
            return x * -1
        case Reciprocal(), []:
            return x.inverse()
        case ops.Power(), [y] if y.number in (2, 3) and len(x.terms) == 1:
            return x * x if y.number == 2 else x * x * x
        case ops.Power(), [y] if y.number == -1:
            return x.inverse()
    return None


def sources(root: Tensor, *kinds: type[Op], reach: int = 4) -> Iterator[Tensor]:
    """The outputs of ops of these `kinds` that reach `root` through arithmetic ops only."""
    for tensor in root.operands:
        op = tensor.producer.op
        if isinstance(op, kinds):
            yield tensor
        if reach and isinstance(op, ARITHMETIC) and len(tensor.consumers) <= 2:
            yield from sources(tensor, *kinds, reach=reach - 1)


def variables(tensor: Tensor) -> Iterator[Tensor]:
    """Candidates for a formula's variable: `tensor`, then its chain of non-scalar operands."""
    for _ in range(_DEPTH_LIMIT):
        yield tensor
        varying = [x for x in tensor.operands if scalar_of(x) is None]
        if not isinstance(tensor.op, ARITHMETIC) or not varying:
            return
        tensor = varying[0]
