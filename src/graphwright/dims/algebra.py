"""Division, modulo, min, max, broadcast and substitution on dims. Results are simplified."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import gcd, isinf, prod
from operator import mul

from graphwright.dims.bounds import at_most, highest, less, lowest
from graphwright.dims.expr import (
    Atom,
    Call,
    Dim,
    Expr,
    Function,
    Monomial,
    Symbol,
    args_of,
    from_call,
    from_terms,
    sort_key,
    terms_of,
    total,
)

_QUOTIENT_LIMIT = 256  # terms; long division can otherwise take exponential time

_cached = lru_cache(maxsize=1 << 12)


@_cached
def floordiv(a: Dim, b: Dim) -> Dim:
    """`a // b`, assuming that `b` is not 0."""
    if isinstance(b, int):
        if isinstance(a, int):
            return a // b
        return floordiv(-a, -b) if b < 0 else _divide_by_constant(a, b)
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    common = _common_factor(a, b)
    if common != 1:
        return floordiv(floordiv(a, common), floordiv(b, common))
    return 0 if lowest(a) >= 0 and less(a, b) else from_call("floordiv", a, b)


def ceildiv(a: Dim, b: Dim) -> Dim:
    return floordiv(a + b - 1, b) if lowest(b) >= 0 else -floordiv(-a, b)


@_cached
def mod(a: Dim, b: Dim) -> Dim:
    """`a % b` with the sign of `b`, assuming that `b` is not 0."""
    if isinstance(b, Expr):
        if exact_quotient(a, b) is not None:
            return 0
        return a if lowest(a) >= 0 and less(a, b) else from_call("mod", a, b)
    if isinstance(a, int):
        return a % b
    if b < 0:
        return -mod(-a, -b)
    for monomial, factor in a.terms:
        match monomial:
            case [Call(function="mod", args=(inner, int(period)))] if period * factor % b == 0:
                return mod(a - from_terms({monomial: factor}) + inner * factor, b)
    rest = from_terms({monomial: factor % b for monomial, factor in a.terms})
    if isinstance(quotient := floordiv(rest, b), int):
        return rest - quotient * b
    common = gcd(b, *(factor for _, factor in terms_of(rest)))
    if common > 1:
        return mod(floordiv(rest, common), b // common) * common
    return from_call("mod", rest, b)


@_cached
def minimum(*dims: Dim) -> Dim:
    return _extreme("min", dims, lambda kept, other: at_most(kept, other))


@_cached
def maximum(*dims: Dim) -> Dim:
    return _extreme("max", dims, lambda kept, other: at_most(other, kept))


@_cached
def broadcast(*sizes: Dim) -> Dim:
    """The broadcast size, assuming that the sizes are compatible."""
    for size in sorted(sizes, key=lambda size: isinstance(size, Expr)):
        if lowest(size) > 1 or highest(size) < 1:
            return size
    return _extreme("broadcast", [1, *sizes], _is_one_only_with)


def nonzero_or(size: Dim, fallback: Dim) -> Dim:
    """`size or fallback`: the output dim of a Reshape in which a 0 copies the input dim."""
    if isinstance(size, int):
        return size or fallback
    if lowest(size) > 0 or exact_quotient(fallback, size) is not None:
        return size
    return from_call("nonzero_or", size, fallback)


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b` as a polynomial, or None if the division is not exact."""
    if b == 0:
        return None
    lead, lead_factor = terms_of(b)[-1]
    quotient: Dim = 0
    for _ in range(_QUOTIENT_LIMIT):
        if a == 0:
            return quotient
        monomial, factor = terms_of(a)[-1]
        left = list(monomial)
        for atom in lead:
            if atom not in left:
                return None
            left.remove(atom)
        if factor % lead_factor:
            return None
        step = from_terms({tuple(left): factor // lead_factor})
        quotient, a = quotient + step, a - step * b
    return None


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """`dim` with symbols replaced. Raises ZeroDivisionError where a divisor becomes 0."""
    if not isinstance(dim, Expr) or not any(symbol in values for symbol in dim.symbols):
        return dim

    def value_of(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return values.get(atom, atom.dim)
        return _FUNCTIONS[atom.function](*(substitute(arg, values) for arg in atom.args))

    return total(prod(map(value_of, monomial), start=factor) for monomial, factor in dim.terms)


def _divide_by_constant(a: Expr, b: int) -> Dim:
    whole = from_terms({monomial: factor // b for monomial, factor in a.terms})
    rest = a - whole * b
    if isinstance(rest, int):
        return whole
    low, high = lowest(rest), highest(rest)
    if not isinf(low) and not isinf(high) and low // b == high // b:
        return whole + int(low // b)
    common = gcd(b, *(factor for monomial, factor in rest.terms if monomial))
    if common > 1:
        smaller = from_terms({monomial: factor // common for monomial, factor in rest.terms})
        return whole + floordiv(smaller, b // common)
    for monomial, factor in rest.terms:
        match monomial:
            case [Call(function="floordiv", args=(top, int(bottom)))] if factor == 1:
                others = rest - from_terms({monomial: 1})
                return whole + floordiv(top + others * bottom, bottom * b)
    return whole + from_call("floordiv", rest, b)


def _common_factor(a: Dim, b: Dim) -> Dim:
    terms = [*terms_of(a), *terms_of(b)]
    shared = Counter(terms[0][0])
    for monomial, _ in terms:
        shared &= Counter(monomial)
    atoms: Monomial = tuple(shared.elements())
    return from_terms({atoms: gcd(*(factor for _, factor in terms))})


def _extreme(
    function: Function, dims: Iterable[Dim], outranks: Callable[[Dim, Dim], bool | None]
) -> Dim:
    """A flattened min, max or broadcast call, without the arguments that another one dominates."""
    flat = {arg for dim in dims for arg in args_of(dim, function) or (dim,)}
    kept: list[Dim] = []
    for dim in sorted(flat, key=sort_key):
        if not any(outranks(other, dim) for other in kept):
            kept = [*(other for other in kept if not outranks(dim, other)), dim]
    return kept[0] if len(kept) == 1 else from_call(function, *kept)


def _is_one_only_with(size: Dim, other: Dim) -> bool:
    """Whether `size == 1` implies `other == 1`. If so, broadcasting the two gives `size`."""
    if other == 1 or args_of(other, "nonzero_or")[:1] == (size,):
        return True
    limits = args_of(other, "min")
    if size in limits and all(limit == size or lowest(limit) >= 1 for limit in limits):
        return True
    symbol = size.symbol if isinstance(size, Expr) else None
    try:
        return symbol is not None and substitute(other, {symbol: 1}) == 1
    except ZeroDivisionError:
        return False


_FUNCTIONS: dict[Function, Callable[..., Dim]] = {
    "floordiv": floordiv,
    "mod": mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
    "nonzero_or": nonzero_or,
    "product": mul,
}
