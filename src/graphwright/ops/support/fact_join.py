"""Joining facts where control flow merges: If outputs and loop-carried values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

from graphwright import dims
from graphwright.dims import Dim, Expr, Symbol, SymbolTable
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact

Merge: TypeAlias = Callable[[Dim, Dim], Dim]  # returns the dim that replaces two differing dims
Place: TypeAlias = tuple[int, int]  # a carried value's index, and an axis


def join(a: Fact, b: Fact, merge: Merge) -> Fact:
    """The join of two facts: one that holds for both `a` and `b`."""
    if a == b:
        return a
    if DType.dynamic in (a.dtype, b.dtype):
        known = b if a.dtype is DType.dynamic else a
        return Fact(known.dtype, None, None, tuple(i.with_shape(None) for i in known.items[:1]))
    if a.dtype is not b.dtype:
        raise InvalidModel(
            f"one value has the type {a.dtype} on one path, and {b.dtype} on another"
        )
    items = _join_items(a, b, merge) if a.items and b.items else ()
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(a.dtype, None, None, items)
    shape = [x if x == y else merge(x, y) for x, y in zip(a.shape, b.shape, strict=True)]
    return Fact(a.dtype, shape, None, items)


def _join_items(a: Fact, b: Fact, merge: Merge) -> tuple[Fact, ...]:
    if a.shape == b.shape == (len(a.items),) == (len(b.items),):
        return tuple(join(x, y, merge) for x, y in zip(a.items, b.items, strict=True))
    present = [item for fact in (a, b) if fact.shape != (0,) for item in fact.items] or a.items
    return (anonymous(reduce(lambda x, y: join(x, y, merge), present), lambda d: merge(d, d)),)


def anonymous(fact: Fact, rename: Callable[[Dim], Dim]) -> Fact:
    """The fact without values, and with `rename` applied to each symbolic dim."""
    shape = fact.shape and [dim if isinstance(dim, int) else rename(dim) for dim in fact.shape]
    return Fact(fact.dtype, shape, None, tuple(anonymous(item, rename) for item in fact.items))


def either(symbols: SymbolTable, a: Fact, b: Fact) -> Fact:
    """The fact of an If output, from the facts of its two branches."""

    def size(x: Dim, y: Dim) -> Dim:
        if a.items:
            return symbols.fresh("n")
        return symbols.fresh("n", max(0, min(dims.lowest(x), dims.lowest(y))), dims.maximum(x, y))

    def entry(x: Dim, y: Dim) -> Dim:
        low, high = min(map(dims.lowest, (x, y))), max(map(dims.highest, (x, y)))
        return x if x == y else symbols.fresh("v", low, high)

    fact = join(a, b, size)
    if a.entries and b.entries and a.shape == b.shape:
        return Fact(fact.dtype, fact.shape, tuple(map(entry, a.entries, b.entries)))
    return fact


def symbols_in(facts: Iterable[Fact]) -> Iterator[Symbol]:
    for fact in facts:
        yield from dims.symbols_of(*fact.shape or (), *fact.entries or ())
        yield from symbols_in(fact.items)


class Widening:
    """Fixed-point iteration that widens the facts of loop-carried values until they are invariant.

    Each attempt infers the whole body, nested loops included. To avoid exponential time in the
    nesting depth, `resume` starts from the dims that an earlier inference found to vary.
    """

    def __init__(self, symbols: SymbolTable, initial: Sequence[Fact]) -> None:
        self._initial = [fact.without_values() for fact in initial]
        self.facts = self._initial
        self._symbols = symbols
        self._varying: set[Dim] = set()

    def resume(self, inputs: Sequence[Fact], results: Sequence[Fact], taken: set[Symbol]) -> None:
        """Start from an earlier inference of the body. Symbols in `taken` are in use outside."""
        taken = set(taken)

        def stand_in(dim: Dim) -> Dim:
            symbol = dim.symbol if isinstance(dim, Expr) else None
            if not (symbol and symbol.derived and symbol not in taken and _is_unbounded(symbol)):
                return self._vary(dim, dim)
            taken.add(symbol)
            self._varying.add(dim)
            return dim

        def resumed(fact: Fact, before: Fact, after: Fact) -> Fact:
            shapes = fact.shape, before.shape, after.shape
            if fact.items or len({s and len(s) for s in shapes}) > 1 or fact.shape is None:
                return fact
            triples = zip(fact.dims, before.dims, after.dims, strict=True)
            return fact.with_shape([now if x == y else stand_in(x) for now, x, y in triples])

        self.facts = list(map(resumed, self._initial, inputs, results))

    def admits(self, results: Sequence[Fact]) -> bool:
        """Whether the facts also hold for the body's results. If not, widen them until they do."""
        before = self.facts
        if len(results) != len(before):
            raise InvalidModel(f"the loop carries {len(before)} values, but returns {len(results)}")
        pairs = zip(before, results, strict=True)
        self.facts = [join(fact, result.without_values(), self._vary) for fact, result in pairs]
        return self.facts == before

    def narrow(self, results: Sequence[Fact]) -> bool:
        """Restore widened dims that turn out to be loop-invariant. Returns whether any were."""
        steady: dict[Symbol, tuple[Dim, Dim]] = {}  # initial dim, and dim after an iteration
        for first, fact, result in zip(self._initial, self.facts, results, strict=True):
            for start, dim, end in zip(
                *(f.shape or () for f in (first, fact, result)), strict=False
            ):
                if dim in self._varying and isinstance(dim, Expr) and dim.symbol and not fact.items:
                    steady[dim.symbol] = start, end
        while steady:
            starts = {symbol: start for symbol, (start, _) in steady.items()}
            kept = {s: pair for s, pair in steady.items() if _becomes(pair[1], starts) == pair[0]}
            if len(kept) == len(steady):
                self.facts = [
                    Fact(f.dtype, f.shape and [_becomes(d, starts) for d in f.shape], None, f.items)
                    for f in self.facts
                ]
                return True
            steady = kept
        return False

    def _vary(self, carried: Dim, result: Dim) -> Dim:
        if carried not in self._varying:
            carried = self._symbols.fresh("n")
            self._varying.add(carried)
        return carried


def _is_unbounded(symbol: Symbol) -> bool:
    return symbol.low == 0 and symbol.high == float("inf") and symbol.at_most is None


def _becomes(dim: Dim, values: dict[Symbol, Dim]) -> Dim:
    try:
        return dims.substitute(dim, values)
    except ZeroDivisionError:
        return dim
