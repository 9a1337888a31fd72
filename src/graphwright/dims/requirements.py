"""Constraints on dims, and the substitutions and bounds that they imply for symbols."""

from __future__ import annotations

from bisect import bisect_left
from typing import Literal, TypeAlias

from graphwright.dims.algebra import exact_quotient, mod, substitute
from graphwright.dims.bounds import at_least, equal, lowest
from graphwright.dims.expr import Bound, Dim, Symbol, from_terms, symbols_of, terms_of
from graphwright.record import Record

Relation: TypeAlias = Literal["==", ">=", "is a multiple of"]

_LARGEST_SIZE = 2**31 - 1


class Requirement(Record):
    """A constraint between two dims that holds for every valid model input."""

    left: Dim
    relation: Relation
    right: Dim

    def holds(self) -> bool | None:
        if self.relation == "==":
            return equal(self.left, self.right)
        if self.relation == ">=":
            return at_least(self.left, self.right)
        return equal(self.left if self.right == 0 else mod(self.left, self.right), 0)

    def given(self, values: dict[Symbol, Dim]) -> Requirement:
        left, right = substitute(self.left, values), substitute(self.right, values)
        return Requirement(left, self.relation, right)

    def consequences(self) -> dict[Symbol, Dim]:
        """The implied substitutions for input symbols: a formula of others, or tighter bounds."""
        symbols = symbols_of(self.left, self.right)
        if self.relation == "is a multiple of" or any(symbol.derived for symbol in symbols):
            return {}
        if self.relation == "==":
            for symbol in sorted(symbols, key=lambda symbol: -symbol.serial):
                solution = self._solved_for(symbol)
                if solution is not None:
                    return {symbol: solution}
        narrowed = {symbol: self._narrowed(symbol) for symbol in symbols}
        return {old: new.dim for old, new in narrowed.items() if new.key != old.key}

    def _solved_for(self, symbol: Symbol) -> Dim | None:
        terms = dict(terms_of(self.left - self.right))
        factor = terms.pop((symbol,), 0)
        solution = exact_quotient(from_terms(terms), -factor)
        if solution is None or symbol in symbols_of(solution) or lowest(solution) < 0:
            return None
        return solution

    def _narrowed(self, symbol: Symbol) -> Symbol:
        def fails_within(low: Bound, high: Bound) -> bool:
            try:
                return self.given({symbol: symbol.narrowed(low, high).dim}).holds() is False
            except ZeroDivisionError:
                return False

        low, high = int(symbol.low), symbol.high
        top = int(min(high, _LARGEST_SIZE))
        step = 1
        while step and low < top:  # exponential search, since most bounds are small
            if fails_within(low, end := min(low + step, top) - 1):
                low, step = end + 1, step * 2
            else:
                step //= 2
        if fails_within(top, high):
            sizes = range(low + 1, top + 1)
            first = bisect_left(sizes, True, key=lambda size: fails_within(size, symbol.high))
            high = low + first
        return symbol.narrowed(low, high)

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"
