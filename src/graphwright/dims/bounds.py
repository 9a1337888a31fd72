"""Bounds of dims, and comparisons based on them, which return True, False or None for unknown."""

from __future__ import annotations

from functools import lru_cache
from math import inf, isinf

from graphwright.dims.expr import Atom, Bound, Call, Dim, Expr, Monomial, Symbol, from_terms

_PROOF_DEPTH = 5
_PROOF_EFFORT = 150  # depth times complexity, since the search is exponential in its depth

Interval = tuple[Bound, Bound]


def lowest(dim: Dim) -> Bound:
    """A lower bound of `dim`, or `-inf` if none is known."""
    if not isinstance(dim, Expr):
        return dim
    bound = dim.bounds[0]
    if bound is None:
        bound = dim.bounds[0] = _least(dim, _PROOF_DEPTH)
    return bound


def highest(dim: Dim) -> Bound:
    """An upper bound of `dim`, or `inf` if none is known."""
    if not isinstance(dim, Expr):
        return dim
    bound = dim.bounds[1]
    if bound is None:
        bound = dim.bounds[1] = -_least(-dim, _PROOF_DEPTH)
    return bound


def at_most(a: Dim, b: Dim) -> bool | None:
    gap = b - a
    if lowest(gap) >= 0:
        return True
    return False if highest(gap) < 0 else None


def at_least(a: Dim, b: Dim) -> bool | None:
    return at_most(b, a)


def less(a: Dim, b: Dim) -> bool | None:
    return at_most(a + 1, b)


def equal(a: Dim, b: Dim) -> bool | None:
    if a == b:
        return True
    gap = b - a
    low, high = lowest(gap), highest(gap)
    if low > 0 or high < 0:
        return False
    return True if low == high else None


def differ(a: Dim, b: Dim) -> bool | None:
    answer = equal(a, b)
    return None if answer is None else not answer


@lru_cache(maxsize=1 << 14)
def _least(dim: Dim, depth: int) -> Bound:
    """A lower bound by interval arithmetic, tightened by eliminating one atom at a time.

    Intervals alone cannot prove that `n - min(n, 4)` is non-negative, because they treat the two
    occurrences of `n` as independent.
    """
    if not isinstance(dim, Expr):
        return dim
    depth = min(depth, _PROOF_EFFORT // dim.complexity)
    plain = _interval(dim)[0]
    atoms = [atom for monomial, _ in dim.terms for atom in monomial]
    independent = len(set(atoms)) == len(atoms) and not any(map(_has_parts, atoms))
    if depth == 0 or independent or len(atoms) == 1:
        return plain
    for atom in sorted(set(atoms), key=lambda atom: (_size(atom), atom.key), reverse=True):
        bound = _least_without(dim, atom, depth - 1)
        if bound is not None:
            return max(plain, bound)
    return plain


def _least_without(dim: Expr, atom: Atom, depth: int) -> Bound | None:
    """A lower bound: write `dim` as `rest + slope * atom`, and substitute `atom`'s bounds."""
    rest_terms: dict[Monomial, int] = {}
    slope_terms: dict[Monomial, int] = {}
    for monomial, factor in dim.terms:
        if monomial.count(atom) > 1:
            return None
        side = slope_terms if atom in monomial else rest_terms
        side[tuple(other for other in monomial if other is not atom)] = factor
    rest, slope = from_terms(rest_terms), from_terms(slope_terms)

    def least_at(value: Dim) -> Bound:
        return _least(rest + slope * value, depth)

    low, high = _interval(slope)
    if low < 0 < high:
        return None
    rising = low >= 0
    candidates = [-inf]
    end = _atom_interval(atom)[0 if rising else 1]
    if not isinf(end):
        candidates.append(least_at(int(end)))
    match atom:
        case Symbol(at_most=Expr() as limit) if not rising:
            candidates.append(least_at(limit))
        case Call(function="min" | "max" as function, args=args):
            every_arg_bounds_it = rising == (function == "max")
            candidates.append((max if every_arg_bounds_it else min)(map(least_at, args)))
        case Call(function="broadcast" | "nonzero_or", args=args):
            candidates.append(min(map(least_at, args)))
        case Call(function="floordiv", args=(top, int(bottom))):
            slack = bottom - 1 if rising else 0
            scaled = _least(rest * bottom + slope * (top - slack), depth)
            candidates.append(-_divide(-scaled, bottom))
        case Call(function="mod", args=(top, bottom)) if not rising and lowest(bottom) > 0:
            candidates.append(least_at(bottom - 1))
            if lowest(top) >= 0:
                candidates.append(least_at(top))
    return None if max(candidates) == -inf else max(candidates)


def _has_parts(atom: Atom) -> bool:
    return isinstance(atom, Call) or atom.at_most is not None


def _size(atom: Atom) -> int:
    if isinstance(atom, Symbol):
        return int(atom.at_most is not None)
    return 2 + sum(arg.complexity for arg in atom.args if isinstance(arg, Expr))


def _interval(dim: Dim) -> Interval:
    if not isinstance(dim, Expr):
        return dim, dim
    low: Bound = 0
    high: Bound = 0
    for monomial, factor in dim.terms:
        term: Interval = (factor, factor)
        for atom in monomial:
            term = _product_interval(term, _atom_interval(atom))
        low, high = low + term[0], high + term[1]
    return low, high


def _product_interval(first: Interval, second: Interval) -> Interval:
    corners = [a * b if a and b else 0 for a in first for b in second]
    return min(corners), max(corners)


def _atom_interval(atom: Atom) -> Interval:
    if isinstance(atom, Symbol):
        return atom.low, atom.high
    lows, highs = [lowest(arg) for arg in atom.args], [highest(arg) for arg in atom.args]
    match atom.function:
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "product":
            return _product_interval((lows[0], highs[0]), (lows[1], highs[1]))
        case "broadcast":
            return max(0, min(lows)), max(highs)
        case "nonzero_or":
            return max(0, min(1, lows[1])), max(highs)
    if lows[1] < 0:
        return -inf, inf
    # Division by zero is undefined, so assume that the divisor is at least 1.
    divisors = max(lows[1], 1), max(highs[1], 1)
    if atom.function == "mod":
        return 0, min(divisors[1] - 1, highs[0] if lows[0] >= 0 else inf)
    return min(_divide(lows[0], d) for d in divisors), max(_divide(highs[0], d) for d in divisors)


def _divide(top: Bound, bottom: Bound) -> Bound:
    if isinf(top):
        return top
    return -(top < 0) if isinf(bottom) else top // bottom
