"""Interned polynomials with integer coefficients, over symbols and calls such as `min`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import count
from math import inf
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

Dim: TypeAlias = "int | Expr"
Bound: TypeAlias = float  # an int, or an infinity
Function: TypeAlias = Literal["floordiv", "mod", "min", "max", "broadcast", "nonzero_or", "product"]

_serials = count(1)
_EXPANSION_LIMIT = 1024  # in complexity; a product that would be larger stays a call


class Symbol:
    """An unknown integer.

    A `derived` symbol cannot be expressed in terms of the input dims: it is a data-dependent size,
    or an element of an integer tensor.
    """

    __slots__ = ("at_most", "derived", "high", "key", "label", "low", "name", "serial")

    def __init__(
        self,
        name: str,
        low: Bound = 0,
        high: Bound = inf,
        *,
        label: str | None = None,
        derived: bool = False,
        at_most: Expr | None = None,
        serial: int | None = None,
    ) -> None:
        self.name = name
        self.label = label  # the name as the source spelled it
        self.low, self.high = low, high
        self.at_most = at_most
        self.derived = derived
        self.serial = serial or next(_serials)
        self.key: tuple[Any, ...] = (0, self.serial, low, high)

    @property
    def dim(self) -> Dim:
        return int(self.low) if self.low == self.high else from_atom(self)

    def narrowed(self, low: Bound, high: Bound) -> Symbol:
        """The same symbol with tighter bounds."""
        return Symbol(
            self.name,
            low,
            high,
            label=self.label,
            derived=self.derived,
            at_most=self.at_most,
            serial=self.serial,
        )

    def __repr__(self) -> str:
        return self.name


class Call:
    """A non-polynomial function of dims, such as `min`. Create one through `algebra`."""

    __slots__ = ("__weakref__", "args", "function", "key")

    def __init__(self, function: Function, args: tuple[Dim, ...]) -> None:
        self.function, self.args = function, args
        self.key: tuple[Any, ...] = (1, function, tuple(map(sort_key, args)))

    def __repr__(self) -> str:
        listed = ", ".join(map(str, self.args))
        first, second = map(_operand, self.args[:2])
        match self.function:
            case "floordiv":
                return f"({first} // {second})"
            case "mod":
                return f"({first} % {second})"
            case "product":
                return f"({first} * {second})"
            case "broadcast":
                return f"(max({listed}) * min({listed}, 1))"
            case "nonzero_or":
                return f"({first} + {second} * (1 - min({self.args[0]}, 1)))"
        return f"{self.function}({listed})"


Atom: TypeAlias = Symbol | Call
Monomial: TypeAlias = tuple[Atom, ...]  # sorted; empty for the constant term
Terms: TypeAlias = tuple[tuple[Monomial, int], ...]


class Expr:
    """A non-constant dim. Interned, so equal formulas are the same object."""

    __slots__ = ("__weakref__", "_text", "bounds", "complexity", "key", "symbols", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._text = ""
        self.key = tuple((monomial_key(monomial), factor) for monomial, factor in terms)
        self.bounds: list[Bound | None] = [None, None]  # lower and upper, cached by `bounds.py`
        self.complexity: int = len(terms)
        symbols: set[Symbol] = set()
        for monomial, _ in terms:
            for atom in monomial:
                self.complexity += 1
                if isinstance(atom, Symbol):
                    symbols.add(atom)
                    continue
                for arg in atom.args:
                    if isinstance(arg, Expr):
                        symbols.update(arg.symbols)
                        self.complexity += arg.complexity
        self.symbols: tuple[Symbol, ...] = tuple(sorted(symbols, key=_atom_key))

    @property
    def atom(self) -> Atom | None:
        """The symbol or call that is this whole expression, if there is one."""
        match self.terms:
            case [((atom,), 1)]:
                return atom
        return None

    @property
    def symbol(self) -> Symbol | None:
        atom = self.atom
        return atom if isinstance(atom, Symbol) else None

    def __add__(self, other: Dim) -> Dim:
        if other == 0:
            return self
        total = dict(self.terms)
        for monomial, factor in terms_of(other):
            total[monomial] = total.get(monomial, 0) + factor
        return from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        if other == 1:
            return self
        if isinstance(other, Expr) and self._is_too_large_times(other):
            return from_call("product", *sorted((self, other), key=sort_key))
        product: dict[Monomial, int] = {}
        for right, right_factor in terms_of(other):
            for left, left_factor in self.terms:
                monomial = tuple(sorted(left + right, key=_atom_key)) if right else left
                product[monomial] = product.get(monomial, 0) + left_factor * right_factor
        return from_terms(product)

    def _is_too_large_times(self, other: Expr) -> bool:
        """Whether expanding the product would repeat terms into a huge formula."""
        ours, theirs = len(self.terms), len(other.terms)
        expanded = self.complexity * theirs + other.complexity * ours
        return ours * theirs > 1 and expanded > _EXPANSION_LIMIT

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return 0 if other is self else self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __bool__(self) -> bool:
        raise TypeError(f"{self} has no truth value; ask `equal` or `at_most`")

    def __repr__(self) -> str:
        self._text = self._text or self._formatted()
        return self._text

    def _formatted(self) -> str:
        if isinstance(self.atom, Call):
            return str(self.atom)[1:-1] if str(self.atom).startswith("(") else str(self.atom)
        text = ""
        for monomial, factor in sorted(self.terms, key=lambda term: (not term[0], term[1] < 0)):
            parts = [str(abs(factor))] * (abs(factor) != 1 or not monomial)
            product = " * ".join([*parts, *map(str, monomial)])
            sign = "-" if factor < 0 else "+"
            text += f" {sign} {product}" if text else f"{sign.strip('+')}{product}"
        return text


_expressions: WeakValueDictionary[Terms, Expr] = WeakValueDictionary()
_calls: WeakValueDictionary[tuple[Function, tuple[Dim, ...]], Call] = WeakValueDictionary()


def from_terms(factors: Mapping[Monomial, int]) -> Dim:
    terms = [term for term in factors.items() if term[1]]
    if len(terms) > 1:
        terms.sort(key=lambda term: monomial_key(term[0]))
    elif not terms or not terms[0][0]:
        return terms[0][1] if terms else 0
    key = tuple(terms)
    expr = _expressions.get(key)
    if expr is None:
        expr = _expressions[key] = Expr(key)
    return expr


def total(dims: Iterable[Dim]) -> Dim:
    """The sum of the dims. Adding them one by one would take quadratic time."""
    factors: dict[Monomial, int] = {}
    for dim in dims:
        for monomial, factor in terms_of(dim):
            factors[monomial] = factors.get(monomial, 0) + factor
    return from_terms(factors)


def from_atom(atom: Atom) -> Dim:
    return from_terms({(atom,): 1})


def from_call(function: Function, *args: Dim) -> Dim:
    call = _calls.get((function, args))
    if call is None:
        call = _calls[function, args] = Call(function, args)
    return from_atom(call)


def terms_of(dim: Dim) -> Terms:
    if isinstance(dim, Expr):
        return dim.terms
    return (((), int(dim)),) if dim else ()


def symbols_of(*dims: Dim) -> list[Symbol]:
    """Every symbol that the dims use, each once, in a stable order."""
    found = (symbol for dim in dims if isinstance(dim, Expr) for symbol in dim.symbols)
    return list(dict.fromkeys(found))


def args_of(dim: Dim, function: Function) -> tuple[Dim, ...]:
    """The arguments of `dim` if it is a call of `function`, else an empty tuple."""
    atom = dim.atom if isinstance(dim, Expr) else None
    return atom.args if isinstance(atom, Call) and atom.function == function else ()


def sort_key(dim: Dim) -> tuple[Any, ...]:
    return (0, dim.key) if isinstance(dim, Expr) else (1, dim)


def monomial_key(monomial: Monomial) -> tuple[Any, ...]:
    """Graded monomial order. Multiplication preserves it, which `exact_quotient` relies on."""
    return len(monomial), tuple([atom.key for atom in monomial])


def _atom_key(atom: Atom) -> tuple[Any, ...]:
    return atom.key


def _operand(dim: Dim) -> str:
    bare = dim.symbol is not None if isinstance(dim, Expr) else dim >= 0
    return str(dim) if bare else f"({dim})"
