"""How large a formula over sizes can be, and whether a float type holds it exactly."""

from __future__ import annotations

from math import gcd, inf, prod

from graphwright import dims
from graphwright.dims import Dim, Expr, Symbol
from graphwright.dims.expr import Atom, from_atom, terms_of
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import Element, Ratio

FLOAT_SIZE_LIMIT = 16_000_000  # assumed of each single size that is computed with as a float

_WHOLE_LIMITS = {DType.f32: 2**24, DType.f64: 2**53}  # the type holds every integer up to this
_SCALE_LIMIT = 2**32


def magnitude(dim: Dim, size_limit: float) -> float:
    """An upper bound on `abs(dim)`, if no size without a bound of its own exceeds `size_limit`."""
    proven = max(dims.highest(dim), -dims.lowest(dim))
    if proven < inf or not isinstance(dim, Expr):
        return proven
    # Terms of opposite signs offset each other, unless an atom can itself be negative.
    above = below = 0.0
    for monomial, factor in dim.terms:
        most = abs(factor) * prod(_atom_magnitude(atom, size_limit) for atom in monomial)
        is_signed = any(dims.lowest(from_atom(atom)) < 0 for atom in monomial)
        above += most if factor > 0 or is_signed else 0
        below += most if factor < 0 or is_signed else 0
    return max(above, below)


def _atom_magnitude(atom: Atom, size_limit: float) -> float:
    if isinstance(atom, Symbol):
        is_size = atom.low >= 0 and atom.high == inf
        return max(size_limit, atom.low) if is_size else max(atom.high, -atom.low)
    sizes = [magnitude(arg, size_limit) for arg in atom.args]
    match atom.function:
        case "floordiv":
            return sizes[0] / max(dims.lowest(atom.args[1]), 1) + 1
        case "mod":
            return sizes[1]
        case "product":
            return prod(sizes)
        case "min" if min(map(dims.lowest, atom.args)) >= 0:
            return min(sizes)
    return max(sizes)


def is_exact_in(dtype: DType, value: Element) -> bool:
    """Whether a float type provably holds the value. A Ratio must round to the same integers."""
    limit = _WHOLE_LIMITS.get(dtype, 0)
    if isinstance(value, float):
        return True
    if not isinstance(value, Ratio):
        return magnitude(value, FLOAT_SIZE_LIMIT) <= limit * _binary_scale(value)
    if value.bottom.bit_count() == 1:
        return value.bottom <= _SCALE_LIMIT and is_exact_in(dtype, value.top)
    # The quotient's rounding error is then less than its distance from any other integer.
    return magnitude(value.top, FLOAT_SIZE_LIMIT) <= limit


def _binary_scale(dim: Dim) -> int:
    """The power of two that divides every term. It changes a float's exponent only."""
    return gcd(_SCALE_LIMIT, *(factor for _, factor in terms_of(dim)))
